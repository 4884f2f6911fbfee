"""The estimate for a folder, against the cache that transformers really builds."""

import json

import pytest
import torch
from transformers import CONFIG_MAPPING, AutoConfig, AutoModel, AutoModelForCausalLM

import weightlint
from weightlint.memory.cache import UnknownCache
from weightlint.memory.model_types import MODEL_TYPES, WITH_LANGUAGE_MODEL
from weightlint.memory.transformers_cache import transformers_cache

#: Each goes to the types whose config has it. No two sizes are equal, so that a mix-up shows.
TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 6,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "vocab_size": 64,
    "intermediate_size": 16,
    "ffn_dim": 16,
    "word_embed_proj_dim": 32,
    "rotary_dim": 4,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "sliding_window": 7,
    "attention_chunk_size": 9,
    "num_experts": 2,
    "num_local_experts": 2,
    "n_routed_experts": 2,
    "moe_num_experts": 2,
    "num_experts_per_tok": 2,
    "moe_k": 2,
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
    "intermediate_size_mlp": 16,
    "n_group": 1,
    "topk_group": 1,
    "kv_lora_rank": 24,
    "q_lora_rank": 12,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 8,
    "v_head_dim": 12,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 12,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_conv_kernel_dim": 3,
    "vocab_size_per_layer_input": 64,
    "hidden_size_per_layer_input": 4,
}
PARTICULAR = {
    "gemma3n_text": {"num_hidden_layers": 10, "num_kv_shared_layers": 3},
    "gemma4_text": {
        "num_hidden_layers": 12,
        "num_kv_shared_layers": 3,
        "global_head_dim": 24,
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 1,
    },
    **{name: {"head_dim": 128} for name in ("qwen3_vl_text", "qwen3_vl_moe_text")},
    **{name: {"hidden_size": 512, "num_hidden_layers": 2} for name in ("qwen2_vl_text", "qwen2_5_vl_text")},
}


def tiny_settings(name):
    config_class = CONFIG_MAPPING[name]
    settings = {}
    for key, value in TINY.items():
        key = config_class.attribute_map.get(key, key)
        if key in config_class.__dataclass_fields__:
            settings[key] = value
    if MODEL_TYPES[name].is_latent:
        settings["num_key_value_heads"] = 4
        settings.pop("head_dim", None)
    return settings | PARTICULAR.get(name, {})


def real_cache(model, context, batch=1):
    with torch.no_grad():
        cache = model.eval()(torch.randint(3, 64, (batch, context)), use_cache=True).past_key_values
    size = 0
    for layer in cache.layers:
        tensors = [getattr(layer, "keys", None), getattr(layer, "values", None)]
        for states in ("conv_states", "recurrent_states"):
            tensors += getattr(layer, states, {}).values()
        size += sum(tensor.nbytes for tensor in tensors if tensor is not None)
    return size


def estimated(config, context):
    return transformers_cache(json.loads(config.to_json_string()), "bfloat16").size(context)


VARIANTS = [
    ("qwen2", {"use_sliding_window": True, "max_window_layers": 2}),
    ("mistral", {"sliding_window": None}),
    ("falcon", {"multi_query": False}),
    ("falcon", {"new_decoder_architecture": True, "num_kv_heads": 2}),
    ("gpt_bigcode", {"multi_query": False}),
]


@pytest.mark.parametrize(("name", "changes"), [*((name, {}) for name in MODEL_TYPES), *VARIANTS])
def test_each_known_type_against_its_real_cache(name, changes):
    config = AutoConfig.for_model(name, **tiny_settings(name) | changes)
    model = AutoModel.from_config(config, dtype=torch.bfloat16)
    assert estimated(config, 13) == real_cache(model, 13)


@pytest.mark.parametrize("name", MODEL_TYPES)
def test_what_a_config_leaves_out_is_what_its_class_assumes(name):
    """The Hub's configs are older than `layer_types`, and some state only what differs from the defaults."""
    unstated = ("num_key_value_heads", "head_dim", "sliding_window", "attention_chunk_size")
    sparse = {key: value for key, value in tiny_settings(name).items() if key not in unstated}
    sparse.pop("num_kv_shared_layers", None)
    sparse |= {"num_attention_heads": 64, "hidden_size": 640, "num_hidden_layers": 30}
    for alias, key in CONFIG_MAPPING[name].attribute_map.items():
        if alias in sparse:
            sparse[key] = sparse.pop(alias)
    whole = AutoConfig.for_model(name, **sparse)
    assert transformers_cache({"model_type": name, **sparse}, "bfloat16").size(20_000) == estimated(whole, 20_000)


@pytest.mark.parametrize("name", sorted(WITH_LANGUAGE_MODEL))
def test_a_vision_model_has_its_language_models_cache(name):
    config = AutoConfig.for_model(name)
    assert estimated(config, 20_000) == estimated(config.get_text_config(), 20_000)


def save_llama(folder, dtype=torch.bfloat16, **changes):
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model("llama", **tiny_settings("llama")), dtype=dtype)
    model.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


@pytest.mark.parametrize(
    ("saved", "stated"), [(torch.bfloat16, "bfloat16"), (torch.float32, "float16"), (torch.half, None)]
)
def test_weights_and_cache_have_the_dtype_that_loads(tmp_path, saved, stated):
    save_llama(tmp_path, saved)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"dtype": stated}))
    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    memory = weightlint.inspect(tmp_path, context=20, batch=3).memory
    assert memory.weights == sum(parameter.nbytes for parameter in model.parameters())
    assert memory.kv_cache == real_cache(model, 20, batch=3)
    assert memory.total == memory.weights + memory.kv_cache


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model_type": "mamba"}, "`mamba`"),
        ({"model_type": ["llama"]}, "does not know"),
        ({"num_hidden_layers": None}, "does not state `num_hidden_layers`"),
        ({"num_hidden_layers": 10**9}, "1,000,000,000 layers"),
        ({"head_dim": "16"}, "`head_dim` is not"),
        ({"layer_types": ["compressed_sparse_attention"] * 6}, "`compressed_sparse_attention`"),
    ],
)
def test_an_unknown_cache_gets_no_figure(tmp_path, changes, reason):
    save_llama(tmp_path, **changes)
    memory = weightlint.inspect(tmp_path, context=20).memory
    assert (memory.kv_cache, memory.total) == (None, None)
    assert reason in memory.assumes


def test_cross_attention_is_not_known():
    with pytest.raises(UnknownCache):
        estimated(AutoConfig.for_model("mllama"), 20)


def test_a_cut_file_gets_no_figure(tmp_path):
    save_llama(tmp_path)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    memory = weightlint.inspect(tmp_path, context=20).memory
    assert (memory.weights, memory.total) == (None, None)
