"""The cache that `generate` builds for a `config.json`."""

from collections.abc import Mapping
from typing import Any

from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.memory.cache import Cache, Layer, Sizes, UnknownCache
from weightlint.memory.model_types import CHUNKED, FULL, LINEAR, MODEL_TYPES, SLIDING, WITH_LANGUAGE_MODEL, ModelType
from weightlint.wording import quoted

_WINDOW_KEYS = {SLIDING: "sliding_window", CHUNKED: "attention_chunk_size"}


def language_config(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """The part that describes the language model."""
    name = config.get("model_type")
    if not isinstance(name, str) or name not in WITH_LANGUAGE_MODEL:
        return config
    inner = config.get("text_config")
    # Older configs of Qwen's vision models have the language model's sizes at the top.
    return inner if isinstance(inner, dict) else {**config, "model_type": f"{name}_text"}


def transformers_cache(config: Mapping[str, Any], dtype: str) -> Cache:
    config = language_config(config)
    name = str(config.get("model_type"))
    if name not in MODEL_TYPES:
        raise UnknownCache(f"weightlint does not know what a model of the type {quoted(name)} keeps")
    if config.get("use_bidirectional_attention") in (True, "all"):
        raise UnknownCache("it attends both ways, as an embedding model does")
    model_type = MODEL_TYPES[name]
    sizes = Sizes({**model_type.defaults, **config})

    kinds = _layer_kinds(sizes, model_type)
    sharing_layers = sizes.get("num_kv_shared_layers") or 0
    layers = []
    for number, kind in enumerate(kinds[: max(len(kinds) - sharing_layers, 0)]):
        layers.append(_layer(_sizes_of_layer(sizes, number, kind), kind, model_type, ITEM_SIZES[dtype]))
    return Cache("transformers", dtype, layers, model_type.is_latent)


def _layer_kinds(sizes: Sizes, model_type: ModelType) -> list[Any]:
    count = sizes.layer_count("num_hidden_layers", "n_layer")
    stated = sizes.settings.get("layer_types")
    if stated is not None:
        if not isinstance(stated, list) or len(stated) != count:
            raise UnknownCache("its `layer_types` does not have an entry for each layer")
        return stated
    if period := sizes.get(model_type.period_key) or model_type.period:
        return [model_type.other if (number + 1) % period else FULL for number in range(count)]
    if "use_sliding_window" in model_type.defaults:
        if sizes.settings["use_sliding_window"]:
            raise UnknownCache("it has `use_sliding_window`, and no `layer_types` to say which layers slide")
        return [FULL] * count
    return [SLIDING if sizes.get("sliding_window") else FULL] * count


def _sizes_of_layer(sizes: Sizes, number: int, kind: object) -> Sizes:
    settings = sizes.settings
    by_layer = settings.get("per_layer_config")
    if isinstance(by_layer, dict):
        for key, own in by_layer.items():
            if (key.lstrip("0") or "0") == str(number) and isinstance(own, dict):
                return Sizes({**settings, **own})
    elif kind == FULL and "global_head_dim" in settings:  # How Gemma 4's first configs say the same.
        own = {"head_dim": settings["global_head_dim"]}
        if settings.get("attention_k_eq_v") and settings.get("num_global_key_value_heads"):
            own["num_key_value_heads"] = settings["num_global_key_value_heads"]
        return Sizes({**settings, **own})
    return sizes


def _layer(sizes: Sizes, kind: object, model_type: ModelType, item_size: int) -> Layer:
    if kind == LINEAR:
        return Layer(state_bytes=_linear_state(sizes, item_size))
    if model_type.is_latent:
        values = sizes.require("kv_lora_rank") + sizes.require("qk_rope_head_dim")
    else:
        values = 2 * _key_value_heads(sizes) * _head_size(sizes)
    if kind == FULL:
        return Layer(values * item_size)
    if kind in (SLIDING, CHUNKED):
        window = sizes.require(_WINDOW_KEYS[str(kind)])
        return Layer(values * item_size, window - 1)  # The window's last token is the one being generated.
    raise UnknownCache(f"weightlint does not know what a layer of the type {quoted(str(kind))} keeps")


def _attention_heads(sizes: Sizes) -> int:
    return sizes.require("num_attention_heads", "n_head")


def _key_value_heads(sizes: Sizes) -> int:
    if sizes.settings.get("new_decoder_architecture"):
        return sizes.get("num_kv_heads") or _attention_heads(sizes)
    if "multi_query" in sizes.settings:
        return 1 if sizes.settings["multi_query"] else _attention_heads(sizes)
    return sizes.get("num_key_value_heads") or _attention_heads(sizes)


def _head_size(sizes: Sizes) -> int:
    return sizes.get("head_dim") or sizes.require("hidden_size", "n_embd", "n_embed") // _attention_heads(sizes)


def _linear_state(sizes: Sizes, item_size: int) -> int:
    """A gated delta layer keeps its convolution's last inputs, and a matrix in float32 for each head."""
    key_size = sizes.require("linear_key_head_dim")
    keys = sizes.require("linear_num_key_heads") * key_size
    values = sizes.require("linear_num_value_heads") * sizes.require("linear_value_head_dim")
    convolution = (2 * keys + values) * sizes.require("linear_conv_kernel_dim")
    return convolution * item_size + values * key_size * ITEM_SIZES["float32"]
