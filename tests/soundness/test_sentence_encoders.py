"""Published sentence encoders, such as all-mpnet-base-v2, name a class whose head they never had."""

import json

import transformers

from weightlint import check


def test_a_head_is_wanted_only_without_a_pooling_layer(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.MPNetModel(transformers.MPNetConfig(vocab_size=16, **sizes)).save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text()) | {"architectures": ["MPNetForMaskedLM"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert [finding.code for finding in check(tmp_path).findings if finding.severity == "error"] == ["key-mismatch"]

    modules = [{"type": f"sentence_transformers.models.{name}"} for name in ("Transformer", "Pooling")]
    (tmp_path / "modules.json").write_text(json.dumps(modules))
    assert not check(tmp_path).findings
