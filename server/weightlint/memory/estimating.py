"""Adds up the weights and the cache, and says what the sum assumes."""

from weightlint.formats.architecture import architecture
from weightlint.formats.checkpoint import Checkpoint
from weightlint.memory import Memory
from weightlint.memory.cache import Cache, UnknownCache
from weightlint.memory.llama_cpp_cache import llama_cpp_cache
from weightlint.memory.transformers_cache import language_config, transformers_cache
from weightlint.memory.weights import loaded_size, model_dtype
from weightlint.records import UsageError, has_error
from weightlint.wording import counted

_MOST_TOKENS = 10**9


def estimate(checkpoint: Checkpoint, context: int, batch: int = 1) -> Memory:
    """For `batch` sequences of `context` tokens each, prompt and answer together."""
    for name, number in (("context", context), ("batch", batch)):
        if type(number) is not int or not 0 < number <= _MOST_TOKENS:
            raise UsageError(f"The {name} must be a whole number from 1 to {_MOST_TOKENS:,}.")
    if reason := _why_weights_unknown(checkpoint):
        return Memory(context, batch, None, None, None, f"No figure: {reason}.")

    config = checkpoint.config or {}
    dtype = None
    if "model_type" in config and not checkpoint.is_gguf:
        dtype = model_dtype(checkpoint, config, language_config(config))
    weights = loaded_size(checkpoint, dtype)
    try:
        cache = _cache(checkpoint, dtype)
    except UnknownCache as unknown:
        return Memory(context, batch, weights, None, None, f"No figure for the KV cache: {unknown}.")
    kv_cache = batch * cache.size(context)
    assumes = _assumptions(cache, context)
    stated = architecture(checkpoint)
    if stated and stated.context_length and context > stated.context_length:
        assumes += f" The model states a context of {stated.context_length:,} tokens at most."
    return Memory(context, batch, weights, kv_cache, weights + kv_cache, assumes)


def _why_weights_unknown(checkpoint: Checkpoint) -> str | None:
    if has_error(checkpoint.findings):
        return "the model's files are damaged or incomplete"
    if checkpoint.adapter_config or checkpoint.metadata.get("general.type") == "adapter":
        return "an adapter runs inside its base model, so ask about that"
    if not checkpoint.tensors:
        return "it holds no tensors"
    if any(tensor.storage is None or tensor.layout == "sharded" for tensor in checkpoint.tensors.values()):
        return "the size of some of its tensors is not known"
    return None


def _cache(checkpoint: Checkpoint, dtype: str | None) -> Cache:
    if checkpoint.is_gguf:
        return llama_cpp_cache(checkpoint)
    if not (checkpoint.config and dtype):
        raise UnknownCache("there is no `config.json` of a language model with these weights")
    return transformers_cache(checkpoint.config, dtype)


def _assumptions(cache: Cache, context: int) -> str:
    clauses = [f"The cache is in {cache.dtype}, as {cache.engine} keeps it by default"]
    if context % cache.step:
        clauses.append(f"the context is rounded up to a multiple of {cache.step}")
    if cache.is_latent:
        clauses.append("it holds latents, and an engine that expands them needs more")
    sliding = [layer.window for layer in cache.layers if layer.window is not None and layer.window < context]
    if sliding:
        keep = counted(len(sliding), "sliding layer keeps", "sliding layers keep")
        clauses.append(f"{keep} only {counted(max(sliding), 'token')}")
    if linear := sum(layer.state_bytes > 0 for layer in cache.layers):
        clauses.append(f"{counted(linear, 'linear layer keeps', 'linear layers keep')} a state of fixed size")
    clauses.append("activations and the engine's own buffers come on top")
    return "; ".join(clauses) + "."
