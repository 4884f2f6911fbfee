"""The cache that llama.cpp allocates for a GGUF, with its default settings."""

from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.gguf_metadata import setting
from weightlint.memory.cache import Cache, Layer, Sizes, UnknownCache, round_up
from weightlint.wording import quoted

#: It keeps every token in these, even where the file states a window.
_FULL = {
    *("llama", "mistral3", "gemma", "phi2", "phi3", "gpt2", "gptneox", "starcoder2", "olmo", "olmoe", "granite"),
    *("granitemoe", "command-r", "smollm3", "seed_oss", "glm4", "glm4moe", "deepseek2"),
    *("qwen2", "qwen2moe", "qwen2vl", "qwen3", "qwen3moe", "qwen3vl", "qwen3vlmoe"),
}
#: Every so many layers, one has full attention. The others slide, if the file states a window.
_SLIDING_PERIODS = {"gemma2": 2, "gemma3": 6, "gemma4": 6, "gpt-oss": 2, "cohere2": 4, "olmo2": 4}
#: The same, where the others have linear attention.
_LINEAR_PERIODS = {"qwen3next": 4, "qwen35": 4, "qwen35moe": 4}

_STEP = 256
#: A sliding layer has room for one batch of the prompt beside its window.
_PROMPT_BATCH = 512
_FLOAT16, _FLOAT32 = 2, 4


def llama_cpp_cache(checkpoint: Checkpoint) -> Cache:
    name = checkpoint.metadata.get("general.architecture", "")
    if name not in {*_FULL, *_SLIDING_PERIODS, *_LINEAR_PERIODS}:
        raise UnknownCache(f"weightlint does not know what the architecture {quoted(name)} keeps")
    settings = {}
    for key, text in checkpoint.metadata.items():
        if key.startswith(f"{name}."):
            value = setting(checkpoint, key)
            settings[key.removeprefix(f"{name}.")] = text if value is None else value

    sizes = Sizes(settings)
    count = sizes.layer_count("block_count")
    without_cache = (sizes.get("nextn_predict_layers") or 0) + (sizes.get("attention.shared_kv_layers") or 0)
    layers = [_layer(_sizes_of_layer(sizes, number, count), name, number) for number in range(count - without_cache)]
    return Cache("llama.cpp", "float16", layers, _is_latent(sizes), _STEP)


def _sizes_of_layer(sizes: Sizes, number: int, count: int) -> Sizes:
    """A setting may be an array with an item for each layer."""
    own = dict(sizes.settings)
    for key, value in sizes.settings.items():
        if isinstance(value, list) and len(value) == count:
            own[key] = value[number]
    return Sizes(own)


def _is_latent(sizes: Sizes) -> bool:
    """Older conversions of such a model have the expanded keys and values."""
    return "attention.key_length_mla" in sizes.settings


def _layer(sizes: Sizes, name: str, number: int) -> Layer:
    if name in _LINEAR_PERIODS and (number + 1) % (sizes.get("full_attention_interval") or _LINEAR_PERIODS[name]):
        return Layer(state_bytes=_linear_state(sizes))
    window = _window(sizes, name, number)
    suffix = "_swa" if window else ""
    head_size = sizes.require("embedding_length") // sizes.require("attention.head_count")
    values = sizes.get(f"attention.key_length{suffix}", "attention.key_length") or head_size
    if not _is_latent(sizes):
        values += sizes.get(f"attention.value_length{suffix}", "attention.value_length") or head_size
    heads = sizes.require("attention.head_count_kv", "attention.head_count")
    return Layer(heads * values * _FLOAT16, window and round_up(window + _PROMPT_BATCH, _STEP))


def _window(sizes: Sizes, name: str, number: int) -> int | None:
    if name not in _SLIDING_PERIODS:
        return None
    slides = sizes.settings.get("attention.sliding_window_pattern")
    if not isinstance(slides, bool):
        period = sizes.get("attention.sliding_window_pattern") or _SLIDING_PERIODS[name]
        slides = (number + 1) % period != 0
    if not slides:
        return None
    return sizes.get("attention.sliding_window") or (4096 if name == "gemma2" else None)


def _linear_state(sizes: Sizes) -> int:
    inner, state = sizes.require("ssm.inner_size"), sizes.require("ssm.state_size")
    channels = inner + 2 * sizes.require("ssm.group_count") * state
    convolution = (sizes.require("ssm.conv_kernel") - 1) * channels
    return (convolution + state * inner) * _FLOAT32
