"""The right answers here are what peft does."""

import json
import re
from functools import partial

import peft
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from peft.tuners.tuners_utils import _maybe_include_all_linear_layers, check_target_module_exists
from safetensors.torch import load_file, save_file

import weightlint
from support.inputs import generated
from weightlint import adapters, formats
from weightlint.matching.peft.fitting import fit_adapter
from weightlint.matching.peft.targeting import adaptable, targeted
from weightlint.matching.target import Target
from weightlint.matching.targets import models
from weightlint.serialize import plain

pytestmark = pytest.mark.filterwarnings("ignore")
WEIGHTS = "adapter_model.safetensors"


def llama(kind=transformers.LlamaForCausalLM, **changes):
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "vocab_size": 40}
    return kind(transformers.LlamaConfig(num_attention_heads=2, num_key_value_heads=1, **sizes | changes))


def gpt2(**changes):
    sizes = {"n_embd": 16, "n_layer": 2, "vocab_size": 40, "n_positions": 8}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(n_head=2, **sizes | changes))


def saved(folder, base, config):
    model = peft.get_peft_model(base, config)
    model.save_pretrained(folder)
    return model


def lora(*targets, **options):
    return peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": list(targets)} | options)


def peft_loads(folder, base):
    """The missing and the unexpected keys, or None where it raises."""
    try:
        model = peft.PeftModel(base, peft.PeftConfig.from_pretrained(folder))
        missing, unexpected = model.load_adapter(folder, "default")
    except (ValueError, RuntimeError, LookupError):
        return None
    return sorted(key.replace(".default", "") for key in missing), sorted(unexpected)


QV = ["q_proj", "v_proj"]
CONFIGS = {
    "plain": lambda: lora(*QV),
    "patterns": lambda: lora(*QV, rank_pattern={"1.self_attn.v_proj": 2}, alpha_pattern={r"0\..*q_proj": 3}),
    "rslora": lambda: lora(*QV, use_rslora=True, rank_pattern={"v_proj": 9}),
    "all-linear": lambda: lora(target_modules="all-linear"),
    "regex": lambda: lora(target_modules=r".*\.mlp\.(up|down)_proj", exclude_modules=["1.mlp.up_proj"]),
    "one-layer": lambda: lora(*QV, layers_to_transform=[1]),
    "embedding": lambda: lora("embed_tokens", "lm_head"),
    "saved": lambda: lora("q_proj", modules_to_save=["lm_head", "input_layernorm"]),
    "dora": lambda: lora(*QV, use_dora=True),
    "bias": lambda: lora(*QV, lora_bias=True),
    "tokens": lambda: lora(*QV, trainable_token_indices=[1, 2]),
    "tokens-by-layer": lambda: lora(*QV, trainable_token_indices={"embed_tokens": [39], "lm_head": [1, 2]}),
    "parameters": lambda: lora("q_proj", target_parameters=["up_proj.weight"]),
    "replicated": lambda: lora(*QV, layer_replication=[(0, 2), (1, 2)]),
    "loha": lambda: peft.LoHaConfig(r=2, alpha=3, target_modules=QV),
    "lokr": lambda: peft.LoKrConfig(r=1, alpha=3, target_modules=QV),
    "whole-lokr": lambda: peft.LoKrConfig(r=8, alpha=4, target_modules=QV),
    "ia3": lambda: peft.IA3Config(target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"]),
    "oft": lambda: peft.OFTConfig(oft_block_size=4, target_modules=QV),
    "vera": lambda: peft.VeraConfig(r=4, target_modules=QV),
    "adalora": lambda: peft.AdaLoraConfig(init_r=4, target_r=2, lora_alpha=6, total_step=9, target_modules=QV),
}
#: peft words the missing keys of these in its own way.
OTHER_MISSING = ("adalora", "saved", "tokens", "tokens-by-layer", "dora")
BASES = {
    "same": llama,
    "wider": lambda: llama(hidden_size=32, intermediate_size=48),
    "deeper": lambda: llama(num_hidden_layers=3),
    "shallower": lambda: llama(num_hidden_layers=1),
    "more-tokens": lambda: llama(vocab_size=44),
    "fewer-tokens": lambda: llama(vocab_size=30),
    "headless": lambda: llama(transformers.LlamaModel),
    "foreign": gpt2,
}


@pytest.mark.parametrize("name", CONFIGS)
def test_fit_is_what_peft_does_on_each_base(name, tmp_path):
    saved(tmp_path, llama(), CONFIGS[name]())
    checkpoint = formats.read(tmp_path)
    for kind, build in BASES.items():
        target = models.describe(build())
        truth = peft_loads(tmp_path, build())
        for known in [target] if kind == "headless" else [target, Target(target.shapes)]:
            report = fit_adapter(checkpoint, known)
            assert report.fits == (truth == ([], [])), (kind, report.findings, truth)
            assert report.fits != bool(report.findings)
            if truth:
                assert not report.shape_mismatches, kind
                assert len(report.unexpected) == len(truth[1]), kind
                if isinstance(CONFIGS[name](), peft.LoraConfig) and name not in OTHER_MISSING:
                    assert report.missing == truth[0], kind


RARER = {
    "boft": lambda: peft.BOFTConfig(target_modules=QV),
    "hra": lambda: peft.HRAConfig(r=2, target_modules=QV, modules_to_save=["lm_head"]),
    "vblora": lambda: peft.VBLoRAConfig(vector_length=4, num_vectors=4, target_modules=QV),
    "ln_tuning": peft.LNTuningConfig,
}


@pytest.mark.parametrize("name", RARER)
def test_a_rarer_method_is_named_and_its_layers_are_looked_for(name, tmp_path):
    saved(tmp_path, llama(), RARER[name]())
    assert weightlint.inspect(tmp_path).adapter.algorithm == name
    for kind in ("same", "deeper", "shallower", "foreign"):
        report = fit_adapter(formats.read(tmp_path), models.describe(BASES[kind]()))
        assert report.fits == (peft_loads(tmp_path, BASES[kind]()) == ([], [])) == (kind == "same")
        assert report.fits == ([one.code for one in report.findings] == ["sizes-unchecked"])


@pytest.mark.parametrize("change", [{"r": "4"}, {"lora_alpha": "6"}, {"alpha_pattern": {"q_proj": "3"}}])
def test_text_for_a_number_is_refused_as_peft_refuses_it(change, tmp_path):
    saved(tmp_path, llama(), lora(*QV))
    config = tmp_path / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(TypeError):
        peft.PeftModel.from_pretrained(llama(), tmp_path)
    (finding,) = weightlint.inspect(tmp_path).findings
    assert finding.code == "adapter-config-mismatch" and f"`{next(iter(change))}`" in finding.message


def test_an_adapter_with_all_biases_and_a_head_fits_its_own_base(tmp_path):
    config = transformers.BertConfig(vocab_size=40, hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
    saved(tmp_path, transformers.BertForSequenceClassification(config), lora("query", bias="all", task_type="SEQ_CLS"))
    base = transformers.BertForSequenceClassification(config)
    assert fit_adapter(formats.read(tmp_path), models.describe(base)).fits
    assert peft_loads(tmp_path, base)[0] == []


def test_a_merged_model_beside_a_stale_config_is_compared_as_weights(tmp_path):
    llama().save_pretrained(tmp_path / "merged")
    lora(*QV).save_pretrained(tmp_path / "merged")
    torch.save(gpt2().state_dict(), tmp_path / "other.pt")
    assert not weightlint.fit(tmp_path / "merged", tmp_path / "other.pt").fits


@pytest.mark.parametrize("name", ["plain", "patterns", "rslora", "dora", "embedding", "loha", "lokr", "whole-lokr"])
def test_each_scale_is_pefts(name, tmp_path):
    model = saved(tmp_path, llama(), CONFIGS[name]())
    checkpoint = formats.read(tmp_path)
    assert adapters.modules(checkpoint) and not adapters.findings(checkpoint)
    for module in adapters.modules(checkpoint):
        assert module.scale == pytest.approx(model.get_submodule(module.name).scaling["default"])


def test_pruning_leaves_adaloras_scale_as_it_was(tmp_path):
    model = peft.get_peft_model(llama(), CONFIGS["adalora"]())
    masks = {name: [True, False, True, False] for name, _ in model.base_model.model.named_parameters() if "_E" in name}
    model.peft_config["default"].rank_pattern = masks
    model.save_pretrained(tmp_path)
    loaded, checkpoint = peft.PeftModel.from_pretrained(llama(), tmp_path), formats.read(tmp_path)
    assert adapters.detect(checkpoint).ranks == [2] and not adapters.findings(checkpoint)
    for module in adapters.modules(checkpoint):
        layer = loaded.get_submodule(module.name)
        assert module.scale == pytest.approx(layer.scaling["default"] / layer.ranknum["default"].item())


def mixtral(**changes):
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_local_experts": 3} | changes
    config = transformers.MixtralConfig(num_attention_heads=2, num_key_value_heads=1, vocab_size=40, **sizes)
    return transformers.MixtralForCausalLM(config)


def gpt_oss(**changes):
    """Its experts are stored the other way round."""
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_local_experts": 4} | changes
    config = transformers.GptOssConfig(num_attention_heads=2, num_key_value_heads=1, head_dim=8, vocab_size=40, **sizes)
    return transformers.GptOssForCausalLM(config)


def assert_agrees_with_peft(folder, build):
    """With the model itself and with its headers alone. Returns whether it loads."""
    target = models.describe(build())
    loads = peft_loads(folder, build()) == ([], [])
    for known in [target, Target(dict(sorted(target.shapes.items())))]:
        report = fit_adapter(formats.read(folder), known)
        assert report.fits == loads and bool(report.findings) != loads, report.findings
    return loads


@pytest.mark.parametrize("build", [mixtral, gpt_oss])
def test_the_sizes_of_stacked_experts_are_compared(build, tmp_path):
    saved(tmp_path, build(), lora(target_parameters=["experts.gate_up_proj", "experts.down_proj"]))
    assert assert_agrees_with_peft(tmp_path, build)
    for change in ({"num_local_experts": 6}, {"intermediate_size": 32}, {"num_hidden_layers": 2}):
        assert not assert_agrees_with_peft(tmp_path, partial(build, **change))


def test_experts_that_were_named_as_modules_fit(tmp_path):
    saved(tmp_path, mixtral(), lora("w1", "w2", "w3", "gate", "q_proj"))
    assert assert_agrees_with_peft(tmp_path, mixtral)


def test_experts_that_are_stored_apart_are_unchecked(tmp_path):
    saved(tmp_path / "adapter", gpt_oss(), lora(target_parameters=["experts.down_proj"]))
    stored = Target({f"model.layers.0.mlp.experts.{number}.down_proj.weight": (16, 24) for number in range(4)})
    report = fit_adapter(formats.read(tmp_path / "adapter"), stored)
    assert [finding.code for finding in report.findings] == ["sizes-unchecked"]


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("config", [lambda: lora(*QV, trainable_token_indices=[40, 41]), None])
def test_trainable_tokens_need_their_rows(config, tied, tmp_path):
    model = peft.get_peft_model(
        llama(vocab_size=42, tie_word_embeddings=tied),
        config() if config else peft.TrainableTokensConfig(token_indices=[40, 41]),
    )
    model.save_pretrained(tmp_path, save_embedding_layers=True)
    for tokens in (40, 42):
        base = llama(vocab_size=tokens, tie_word_embeddings=tied)
        report = fit_adapter(formats.read(tmp_path), models.describe(base))
        assert report.fits == (peft_loads(tmp_path, base) is not None) == (tokens == 42), report.findings
        assert report.fits or "resize_token_embeddings" in report.findings[0].message


EDITS = [
    {"task_type": "CASUAL_LM"},
    {"task_type": "CAUSAL_LM"},
    {"peft_type": "lora"},
    {"peft_type": "LOHA"},
    {"lora_dropout": 1.5},
    {"lora_dropout": 1},
    {"lora_dropout": None},
    {"lora_alpha": None},
    {"r": 4.0},
    {"bias": "some"},
    {"use_dora": True},
    {"lora_bias": True},
    {"layers_pattern": "layers"},
    {"layers_pattern": "layers", "layers_to_transform": [0, 1]},
    {"target_modules": ".*[qv]_proj", "layers_to_transform": [0, 1]},
    {"target_modules": "*_proj"},
    {"target_modules": [*QV, "mlp"]},
    {"target_modules": [*QV, "norm"]},
    {"target_parameters": "up_proj.weight"},
    {"trainable_token_indices": [1]},
    {"a_field_of_a_later_version": 1},
]


@pytest.mark.parametrize(
    ("trained", "edits"), [("plain", EDITS), ("dora", [{"use_dora": False}]), ("bias", [{"lora_bias": False}])]
)
def test_an_edited_config_fits_only_if_peft_takes_it(trained, edits, tmp_path):
    saved(tmp_path, llama(), CONFIGS[trained]())
    path = tmp_path / "adapter_config.json"
    fields = json.loads(path.read_text())
    for edit in edits:
        path.write_text(json.dumps(fields | edit))
        try:
            loads = peft_loads(tmp_path, llama()) == ([], [])
        except (TypeError, re.error):
            loads = False
        report = fit_adapter(formats.read(tmp_path), models.describe(llama()))
        assert report.fits == loads, edit
        assert loads or {finding.code for finding in report.findings} == {"adapter-config-mismatch"}, edit


@pytest.mark.parametrize("edit", [{"target_modules": r"(\w+\.)+[qkv]_proj"}, {"rank_pattern": {r"(\w+\.)+q_proj": 2}}])
def test_a_pattern_that_is_not_run_is_named(edit, tmp_path):
    saved(tmp_path, llama(), lora(*QV))
    path = tmp_path / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    report = fit_adapter(formats.read(tmp_path), models.describe(llama()))
    assert report.sizes_unchecked
    assert "repeats a group" in report.findings[0].message


def test_a_lora_fits_a_torchao_base_by_its_true_sizes(tmp_path):
    from torchao.quantization import Int8WeightOnlyConfig

    llama().save_pretrained(tmp_path / "plain")
    quantization = transformers.TorchAoConfig(Int8WeightOnlyConfig(version=2))
    base = transformers.LlamaForCausalLM.from_pretrained(tmp_path / "plain", quantization_config=quantization)
    base.save_pretrained(tmp_path / "base")
    saved(tmp_path / "adapter", llama(), lora(*QV))
    saved(tmp_path / "wider", llama(hidden_size=32), lora(*QV))
    report = weightlint.fit(tmp_path / "adapter", tmp_path / "base")
    assert report.fits and not report.findings
    assert not weightlint.fit(tmp_path / "wider", tmp_path / "base").fits
    by_headers = weightlint.fit(tmp_path / "adapter", tmp_path / "base" / "model.safetensors")
    assert by_headers.fits and by_headers.sizes_unchecked


def test_an_adapter_on_fused_experts_has_no_fault_and_fits(tmp_path):
    saved(tmp_path, mixtral(), lora("q_proj", target_parameters=["experts.gate_up_proj", "experts.down_proj"]))
    checkpoint = formats.read(tmp_path)
    assert peft_loads(tmp_path, mixtral()) == ([], [])
    assert fit_adapter(checkpoint, models.describe(mixtral())).fits
    assert (adapters.detect(checkpoint).scales, adapters.detect(checkpoint).families) == ([1.5], ["llama"])


@pytest.mark.parametrize("kind", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_a_prompt_fits_only_a_base_of_its_width(kind, tmp_path):
    saved(tmp_path, llama(), kind(task_type="CAUSAL_LM", num_virtual_tokens=3))
    checkpoint = formats.read(tmp_path)
    assert fit_adapter(checkpoint, models.describe(llama())).fits
    report = fit_adapter(checkpoint, models.describe(llama(hidden_size=32)))
    assert not report.fits and report.findings[0].code == "shape-mismatch"


def test_an_adapter_on_torchs_own_attention_fits_only_its_sizes(tmp_path):
    def encoder(width=8, depth=1):
        return torch.nn.Sequential(*(torch.nn.TransformerEncoderLayer(width, 2, 12) for _ in range(depth)))

    saved(tmp_path, encoder(), lora("self_attn"))
    assert assert_agrees_with_peft(tmp_path, encoder)
    assert not assert_agrees_with_peft(tmp_path, partial(encoder, width=16))
    assert not assert_agrees_with_peft(tmp_path, partial(encoder, depth=2))


@pytest.mark.parametrize("options", [{"modules_to_save": ["embed_tokens"]}, {"target_modules": ["embed_tokens"]}])
def test_an_adapter_with_tied_weights_fits(options, tmp_path):
    saved(tmp_path, llama(tie_word_embeddings=True), lora(*QV, ensure_weight_tying=True, **options))
    assert peft_loads(tmp_path, llama(tie_word_embeddings=True)) == ([], [])
    assert fit_adapter(formats.read(tmp_path), models.describe(llama(tie_word_embeddings=True))).findings == []


def test_a_changed_prefix_is_named_and_fixed(tmp_path):
    saved(tmp_path / "adapter", llama(transformers.LlamaModel), lora(*QV))
    save_file(llama().state_dict(), tmp_path / "base.safetensors")
    report = weightlint.fit(tmp_path / "adapter", tmp_path / "base.safetensors")
    assert not report.fits and "another prefix" in report.findings[0].message
    assert weightlint.fit(tmp_path / "adapter", tmp_path / "base.safetensors", report.suggested_rules).fits


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda key: key.replace(".weight", ".default.weight"),
        lambda key: key.replace(".weight", ".other.weight"),
        lambda key: key.removeprefix("base_model.model."),
        lambda key: f"module.{key}",
        lambda key: key.replace("base_model.model.", "base_model.model._orig_mod."),
    ],
)
def test_keys_saved_by_hand_fit_only_if_peft_loads_them(rewrite, tmp_path):
    saved(tmp_path, llama(), lora(*QV))
    save_file({rewrite(key): value.clone() for key, value in load_file(tmp_path / WEIGHTS).items()}, tmp_path / "new")
    (tmp_path / "new").replace(tmp_path / WEIGHTS)
    report = fit_adapter(formats.read(tmp_path), models.describe(llama()))
    assert report.fits == (peft_loads(tmp_path, llama()) == ([], []))


def test_weights_without_their_base_prefix_fit_as_they_do_after_from_pretrained(tmp_path):
    saved(tmp_path / "adapter", gpt2(), lora("c_attn"))
    gpt2().transformer.save_pretrained(tmp_path / "base")
    assert peft_loads(tmp_path / "adapter", transformers.GPT2LMHeadModel.from_pretrained(tmp_path / "base")) == ([], [])
    assert weightlint.fit(tmp_path / "adapter", tmp_path / "base" / "model.safetensors").fits


def test_a_classifiers_adapter_names_the_class_to_load(tmp_path):
    saved(tmp_path, llama(transformers.LlamaForSequenceClassification), lora(*QV, task_type="SEQ_CLS"))
    report = fit_adapter(formats.read(tmp_path), models.describe(llama()))
    assert report.unexpected == peft_loads(tmp_path, llama())[1]
    assert ["AutoModelForSequenceClassification" in finding.message for finding in report.findings] == [True]


@pytest.mark.parametrize("targets", [QV, [*QV, "lm_head"]])
def test_code_is_told_of_a_foreign_base_as_peft_would_tell_it(tmp_path, monkeypatch, targets):
    monkeypatch.chdir(tmp_path)
    saved("adapter", llama(), lora(*targets))
    gpt2(bos_token_id=0, eos_token_id=0).save_pretrained("base")
    (tmp_path / "run.py").write_text(
        "import peft, transformers\n"
        'peft.PeftModel.from_pretrained(transformers.AutoModelForCausalLM.from_pretrained("base"), "adapter")\n'
    )
    raises = peft_loads("adapter", gpt2()) is None
    assert raises == (targets == QV)
    codes = [finding.code for finding in weightlint.check(["run.py"]).findings]
    assert codes == ["unknown-target-module" if raises else "key-mismatch"]


def test_a_bin_adapter_is_read_with_its_config(tmp_path):
    peft.get_peft_model(gpt2(), lora("c_attn")).save_pretrained(tmp_path, safe_serialization=False)
    checkpoint = formats.read(tmp_path / "adapter_model.bin")
    assert adapters.detect(checkpoint) == adapters.Adapter("lora", [4], [6], [1.5], "peft", ["gpt2"])
    assert fit_adapter(checkpoint, Target(models.describe(gpt2()).shapes)).fits


def test_the_shared_pairs():
    folder = generated("loading")
    pairs = [pair for pair in json.loads((folder / "expected.json").read_text())["fit"] if "lora" in pair["name"]]
    assert len(pairs) == 8
    for pair in pairs:
        source, target = (folder / "fit" / pair[side] for side in ("source", "target"))
        config = transformers.AutoConfig.from_pretrained(target)
        report = fit_adapter(
            formats.read(source), models.describe(transformers.AutoModelForCausalLM.from_config(config))
        )
        ours = plain(report)
        fields = pair.keys() & {"fits", "matched", "missing", "unexpected", "shape_mismatches"}
        assert {field: ours[field] for field in fields} == {field: pair[field] for field in fields}, pair["name"]


with torch.device("meta"):
    MODEL = llama(num_hidden_layers=3)
LAYERS = {name: module.layer for name, module in models.describe(MODEL).modules.items()}
ENTRIES = st.lists(
    st.sampled_from(["q_proj", "proj", "mlp", "1.mlp.up_proj", "model.layers.2.self_attn.v_proj", "lm_head", "0"]),
    min_size=1,
)
REGEXES = st.sampled_from(["q_proj", ".*q_proj", r".*\.(1|2)\.mlp\..*", "lm_head"])


@given(
    st.fixed_dictionaries(
        {"target_modules": ENTRIES},
        optional={
            "layers_to_transform": st.sampled_from([0, [], [1, 2]]),
            "layers_pattern": st.sampled_from(["layers", ["h"]]),
        },
    )
    | st.fixed_dictionaries({"target_modules": REGEXES | st.just("All-Linear")}),
    st.fixed_dictionaries({}, optional={"exclude_modules": ENTRIES | REGEXES, "modules_to_save": ENTRIES}),
)
def test_target_modules_match_as_in_peft(chosen, narrowed):
    config = peft.LoraConfig()
    vars(config).update(chosen | narrowed)
    config = _maybe_include_all_linear_layers(config, MODEL)
    assert targeted(chosen | narrowed, LAYERS, "lm_head") == [
        name for name in LAYERS if check_target_module_exists(config, name)
    ]


@pytest.mark.parametrize("targets", [None, "(", "(.*)*x", [3], 3])
def test_what_cannot_be_told_is_unknown(targets):
    assert targeted({"target_modules": targets}, LAYERS) is None


def test_the_adaptable_names_are_short():
    layers = {"a.0.attn": "", "a.0.attn.to_q": "Linear", "a.1.attn.to_q": "Linear", "a.0.attn.to_out.0": "Linear"}
    assert adaptable(layers) == ["to_q", "to_out.0"]
