"""`convert` writes all that a source holds, laid out as its new names promise, or writes nothing."""

import gguf
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from transformers.modeling_gguf_pytorch_utils import TENSOR_PROCESSORS, TensorProcessor

from weightlint import convert
from weightlint.records import WeightlintError

pytestmark = pytest.mark.filterwarnings("ignore")

SHAPES = {
    "blk.0.attn_q.weight": (24, 5),
    "blk.0.attn_q.bias": (24,),
    "blk.0.attn_k.weight": (12, 5),
    "blk.0.ffn_up.weight": (7, 5),
    "blk.0.attn_norm.weight": (5,),
    "output_norm.weight": (5,),
}
NEW_NAMES = {
    "blk.0.attn_q": "model.layers.0.self_attn.q_proj",
    "blk.0.attn_k": "model.layers.0.self_attn.k_proj",
    "blk.0.ffn_up": "model.layers.0.mlp.up_proj",
    "blk.0.attn_norm": "model.layers.0.input_layernorm",
    "output_norm": "model.norm",
}
RULES = [f"rename:{old}={new}" for old, new in NEW_NAMES.items()]


def write_model(path, architecture):
    chance = np.random.default_rng(0)
    tensors = {name: chance.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return tensors


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "gemma2", "gemma3", "nemotron", "gpt2"])
def test_a_gguf_under_transformers_names_holds_what_transformers_would_load(architecture, tmp_path):
    stored = write_model(tmp_path / "in.gguf", architecture)
    processor = TENSOR_PROCESSORS.get(architecture, TensorProcessor)(
        {"num_attention_heads": 4, "num_key_value_heads": 2}
    )
    copied = convert(tmp_path / "in.gguf", tmp_path / "copy.safetensors").path
    for number, source in enumerate([tmp_path / "in.gguf", copied]):
        written = load_file(convert(source, tmp_path / f"{number}.safetensors", RULES).path)
        for name, values in stored.items():
            layer, _, suffix = name.rpartition(".")
            np.testing.assert_array_equal(
                written[f"{NEW_NAMES[layer]}.{suffix}"], processor.process(values, name).weights
            )


@pytest.mark.parametrize("rule", ["prefix:model.", "rename:blk.0.attn_q=layers.0.attention.wq"])
def test_names_that_have_llama_cpps_order_keep_it(rule, tmp_path):
    stored = write_model(tmp_path / "in.gguf", "llama")
    written = load_file(convert(tmp_path / "in.gguf", tmp_path / "out.safetensors", [rule]).path)
    assert {values.tobytes() for values in written.values()} == {values.tobytes() for values in stored.values()}


@pytest.mark.parametrize(("architecture", "rules"), [("bloom", RULES), ("llama", ["rename:blk.0.attn_q=query"])])
def test_a_layout_that_cannot_be_told_is_refused(architecture, rules, tmp_path):
    write_model(tmp_path / "in.gguf", architecture)
    with pytest.raises(WeightlintError, match=r"cannot tell what .*attn_q"):
        convert(tmp_path / "in.gguf", tmp_path / "out.safetensors", rules)
    assert not (tmp_path / "out.safetensors").exists()


def test_numpy_weights_are_written(tmp_path):
    arrays = {"small": np.arange(6, dtype="f4").reshape(2, 3), "large": np.arange(9000.0).reshape(90, 100).T}
    torch.save(arrays | {"tensor": torch.ones(2)}, tmp_path / "in.pt")
    written = load_file(convert(tmp_path / "in.pt", tmp_path / "out.safetensors").path)
    for name, values in arrays.items():
        np.testing.assert_array_equal(written[name], values, strict=True)


def test_weights_inside_an_object_are_left_behind_only_by_a_rule(tmp_path):
    model = torch.nn.ModuleDict({"rnn": torch.nn.LSTM(4, 4), "norm": torch.nn.LayerNorm(4)})
    torch.save(torch.ao.quantization.quantize_dynamic(model).state_dict(), tmp_path / "in.pt")
    with pytest.raises(WeightlintError, match=r"without a name|cannot hold"):
        convert(tmp_path / "in.pt", tmp_path / "out.safetensors")
    done = convert(tmp_path / "in.pt", tmp_path / "out.safetensors", ["drop:rnn.*", "drop:(unnamed*"])
    assert load_file(done.path).keys() == {"norm.weight", "norm.bias"}
