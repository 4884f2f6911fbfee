"""The model types whose cache in transformers is known. A test holds each row to the real cache."""

from collections.abc import Mapping
from typing import Any, NamedTuple

SLIDING, CHUNKED, LINEAR, FULL = "sliding_attention", "chunked_attention", "linear_attention", "full_attention"


class ModelType(NamedTuple):
    #: What its config class assumes for a key that `config.json` leaves out.
    defaults: Mapping[str, Any] = {}
    #: Where `layer_types` is left out: every so many layers, one has full attention, and the rest are of `other`.
    period: int | None = None
    other: str = SLIDING
    #: The key that overrules `period`.
    period_key: str = ""
    #: Whether it keeps a latent in place of keys and values.
    is_latent: bool = False


def _heads(key_value_heads: int | None = None, head_dim: int | None = None, **others: Any) -> dict[str, Any]:
    return {"num_key_value_heads": key_value_heads, "head_dim": head_dim, **others}


_QWEN_HYBRID = ModelType(period=4, other=LINEAR, period_key="full_attention_interval")
_ROWS = {
    "llama phi phi3 olmo olmo2 olmoe granite granitemoe cohere apertus arcee": ModelType(),
    "gpt2 gptj gpt_neox opt bloom hunyuan_v1_dense hunyuan_v1_moe": ModelType(),
    "gpt_bigcode falcon": ModelType({"multi_query": True}),
    "mistral ministral": ModelType(_heads(8, sliding_window=4096)),
    "mixtral phimoe glm4_moe": ModelType(_heads(8)),
    "ministral3 seed_oss minimax_m2": ModelType(_heads(8, 128)),
    "starcoder2": ModelType(_heads(2)),
    "stablelm": ModelType(_heads(32)),
    "glm glm4 ernie4_5": ModelType(_heads(2, 128)),
    "ernie4_5_moe": ModelType(_heads(4)),
    "smollm3": ModelType(_heads(4, use_sliding_window=False)),
    "qwen2": ModelType(_heads(32, use_sliding_window=False)),
    "qwen2_moe": ModelType(_heads(16, use_sliding_window=False)),
    "qwen2_vl_text qwen2_5_vl_text": ModelType(_heads(8, use_sliding_window=False)),
    "qwen3 qwen3_vl_text": ModelType(_heads(32, 128, use_sliding_window=False)),
    "qwen3_moe": ModelType(_heads(4, use_sliding_window=False)),
    "qwen3_vl_moe_text": ModelType(_heads(16, use_sliding_window=False)),
    "qwen3_next qwen3_5_moe_text": _QWEN_HYBRID._replace(defaults=_heads(2, 256)),
    "qwen3_5_text": _QWEN_HYBRID._replace(defaults=_heads(4, 256)),
    "gemma": ModelType(_heads(16, 256)),
    "gemma2": ModelType(_heads(4, 256, sliding_window=4096), period=2),
    "gemma3_text": ModelType(_heads(4, 256, sliding_window=4096), period=6, period_key="sliding_window_pattern"),
    "gemma3n_text": ModelType(_heads(2, 256, sliding_window=512, num_kv_shared_layers=15), period=5),
    "gemma4_text": ModelType(_heads(4, 256, sliding_window=512, global_head_dim=512), period=6),
    "gpt_oss": ModelType(_heads(8, 64, sliding_window=128), period=2),
    "olmo3": ModelType({"sliding_window": 4096}, period=4),
    "cohere2": ModelType({"sliding_window": 4096}, period=4, period_key="sliding_window_pattern"),
    "llama4_text": ModelType(
        _heads(8, 128, attention_chunk_size=8192), period=4, other=CHUNKED, period_key="no_rope_layer_interval"
    ),
    "deepseek_v2 deepseek_v3 glm4_moe_lite mistral4": ModelType(is_latent=True),
}
MODEL_TYPES = {name: model_type for names, model_type in _ROWS.items() for name in names.split()}

#: Models that read images too, and whose only cache is that of their language model.
WITH_LANGUAGE_MODEL = {
    *("llava", "llava_next", "llava_onevision", "idefics3", "smolvlm", "internvl", "mistral3", "llama4"),
    *("gemma3", "gemma3n", "gemma4", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"),
}
