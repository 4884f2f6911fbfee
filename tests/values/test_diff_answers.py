"""What `diff` says of a cast, a quantized copy and a merge. torch, peft and llama.cpp make each of them."""

import json
import shutil

import gguf
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from support import llama_cpp
from support.command import weightlint
from weightlint import diff
from weightlint.ide.panels import diff as panel
from weightlint.records import UsageError


def written(path, tensors):
    save_file(tensors, path)
    return path


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_cast_is_told_with_what_it_lost(tmp_path, dtype):
    generator = torch.Generator().manual_seed(0)
    tensors = {name: torch.randn(40, 30, generator=generator) for name in "ab"}
    tensors["b"][0, :5] = torch.tensor([1e30, -1e30, 1e-30, 1e-30, 1e-30])
    cast = {name: tensor.to(dtype) for name, tensor in tensors.items()}
    result = diff(written(tmp_path / "a.safetensors", tensors), written(tmp_path / "b.safetensors", cast))

    assert result.summary.startswith("It is only a cast") and not result.identical
    assert sum(lost.count for lost in result.cast.overflows) == int((tensors["b"].abs() > torch.finfo(dtype).max).sum())
    assert sum(lost.count for lost in result.cast.underflows) == sum(int((t.float() == 0).sum()) for t in cast.values())


def test_one_moved_value_is_more_than_a_cast(tmp_path):
    tensors = {name: torch.randn(40, 30) for name in "ab"}
    cast = {name: tensor.bfloat16() for name, tensor in tensors.items()}
    cast["b"][39, 29] += 1
    result = diff(written(tmp_path / "a.safetensors", tensors), written(tmp_path / "b.safetensors", cast))
    assert (result.cast.tensors, result.cast.explains_all) == (("a",), False)


def test_the_cost_of_llama_cpp_s_quantizing():
    folder, quantized = llama_cpp.smollm2(), llama_cpp.smollm2_gguf("Q4_K_M")
    result = diff(folder, quantized)

    assert not (result.added or result.removed or result.unread or result.other_changes)
    assert "The tokenizer, the chat template and EOS agree." in result.summary
    # The converter's own F16 file has llama.cpp's layout, so gguf alone gives the right errors.
    plain, codes = (gguf.GGUFReader(path).tensors for path in (llama_cpp.smollm2_gguf("F16"), quantized))
    errors = {change.name: change.relative for change in result.changed}
    for own, name in ("blk.3.attn_k.weight", "self_attn.k_proj"), ("blk.3.ffn_down.weight", "mlp.down_proj"):
        before = torch.tensor(next(tensor.data for tensor in plain if tensor.name == own)).float()
        stored = next(tensor for tensor in codes if tensor.name == own)
        after = torch.tensor(gguf.dequantize(stored.data, stored.tensor_type))
        expected = float((after - before).norm() / before.norm())
        assert errors[f"model.layers.3.{name}.weight"] == pytest.approx(expected, rel=1e-3)
    assert result.quantization.worst_relative == max(errors.values()) < 0.1
    sides = panel.sides(folder, quantized, [], "model.layers.3.self_attn.k_proj.weight")
    assert [side.name for side in sides] == ["blk.3.attn_k.weight", "model.layers.3.self_attn.k_proj.weight"]


def test_another_template_or_eos_than_the_gguf_s_is_named(tmp_path):
    folder = shutil.copytree(llama_cpp.smollm2(), tmp_path / "model", copy_function=shutil.copyfile)
    config = json.loads((folder / "tokenizer_config.json").read_text())
    config |= {"eos_token": "<|endoftext|>", "chat_template": "{{ messages[0].content }}"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "special_tokens_map.json").unlink()
    changes = diff(folder, llama_cpp.smollm2_gguf("F16")).other_changes
    assert [change.name for change in changes] == ["chat template", "EOS"]


def llama(**changes):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=40, **sizes | changes))


def gpt2():
    config = transformers.GPT2Config(n_embd=16, n_layer=2, n_head=2, vocab_size=40, bos_token_id=0, eos_token_id=0)
    return transformers.GPT2LMHeadModel(config)


QV = ["q_proj", "v_proj"]
ADAPTERS = {
    "plain": (llama, peft.LoraConfig(target_modules=QV, lora_alpha=16)),
    "patterns": (llama, peft.LoraConfig(target_modules=QV, rank_pattern={"q_proj": 2}, alpha_pattern={"v_proj": 3})),
    "rslora": (llama, peft.LoraConfig(target_modules=QV, use_rslora=True)),
    "dora": (llama, peft.LoraConfig(target_modules=["up_proj"], use_dora=True)),
    "embedding": (llama, peft.LoraConfig(target_modules=["embed_tokens"])),
    "saved head": (llama, peft.LoraConfig(target_modules=QV, modules_to_save=["lm_head"])),
    "tokens": (llama, peft.LoraConfig(target_modules=QV, trainable_token_indices=[3, 7])),
    "bias": (lambda: llama(attention_bias=True), peft.LoraConfig(target_modules=QV, lora_bias=True)),
    "conv1d": (gpt2, peft.LoraConfig(target_modules=["c_attn", "c_proj"], fan_in_fan_out=True)),
    "ia3": (llama, peft.IA3Config(target_modules=["v_proj", "down_proj"], feedforward_modules=["down_proj"])),
    "loha": (llama, peft.LoHaConfig(target_modules=QV)),
    "lokr": (llama, peft.LoKrConfig(target_modules=QV)),
}


def merge(folder, kind="plain", dtype=torch.float32, size=0.1):
    """Saves `base`, `adapter` and `merged`."""
    torch.manual_seed(0)
    build, config = ADAPTERS[kind]
    base = build().to(dtype)
    base.save_pretrained(folder / "base")
    model = peft.get_peft_model(base, config)
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += size * torch.randn(weight.shape)
    model.save_pretrained(folder / "adapter", save_embedding_layers=kind == "embedding")
    model.merge_and_unload().save_pretrained(folder / "merged")


def verdict(folder, merged="merged"):
    return diff(folder / "base", folder / merged, adapter=folder / "adapter").merge


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", ADAPTERS)
def test_peft_s_merge_is_right_and_its_absence_is_not(tmp_path, kind, dtype):
    merge(tmp_path, kind, dtype)
    right = verdict(tmp_path)
    assert (right.verdict, right.scale) == ("merged", pytest.approx(1, abs=0.01))
    assert verdict(tmp_path, "base").verdict == "not-merged"


@pytest.mark.parametrize("scale", [0.25, 2, -1])
def test_a_wrong_scale_is_measured(tmp_path, scale):
    merge(tmp_path)
    base, merged = (load_file(tmp_path / name / "model.safetensors") for name in ("base", "merged"))
    save_file(
        {key: base[key] + scale * (merged[key] - base[key]) for key in base}, tmp_path / "merged/model.safetensors"
    )
    result = verdict(tmp_path)
    assert (result.verdict, result.scale) == ("wrong-scale", pytest.approx(scale, rel=1e-3))


def test_a_merge_in_a_narrower_dtype_than_its_base_is_right(tmp_path):
    merge(tmp_path)
    base = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base", dtype=torch.bfloat16)
    peft.PeftModel.from_pretrained(base, tmp_path / "adapter").merge_and_unload().save_pretrained(tmp_path / "narrow")
    assert verdict(tmp_path, "narrow").verdict == "merged"


def test_a_small_update_is_lost_to_rounding_and_not_blamed_on_the_scale(tmp_path):
    merge(tmp_path, dtype=torch.bfloat16, size=2e-5)
    result = verdict(tmp_path)
    assert result.verdict == "lossy" and result.lost > 0.5


@pytest.mark.parametrize("key", ["model.layers.1.self_attn.q_proj.weight", "model.norm.weight"])
def test_any_other_change_fails_and_shows_in_its_layer(tmp_path, key):
    merge(tmp_path)
    merged = load_file(tmp_path / "merged/model.safetensors")
    save_file(
        merged | {key: merged[key] + 0.01 * torch.randn(merged[key].shape)}, tmp_path / "merged/model.safetensors"
    )

    outcome = weightlint("diff", "base", "merged", "--adapter", "adapter", "--json", cwd=tmp_path)
    assert (outcome.status, outcome.json["merge"]["verdict"]) == (1, "different")
    assert [tensor["name"] for tensor in outcome.json["merge"]["tensors"] if tensor["verdict"] != "merged"] == [key]
    assert "not the update" in panel.overview(tmp_path / "base", tmp_path / "merged", [], tmp_path / "adapter").marks


def test_an_update_that_is_not_worked_out_never_passes(tmp_path):
    merge(tmp_path)
    path = tmp_path / "adapter/adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"init_lora_weights": "pissa"}))
    outcome = weightlint("diff", "base", "merged", "--adapter", "adapter", cwd=tmp_path)
    assert outcome.status == 1 and "PiSSA" in outcome.out
    with pytest.raises(UsageError, match="not an adapter"):
        diff(tmp_path / "base", tmp_path / "merged", adapter=tmp_path / "base")
