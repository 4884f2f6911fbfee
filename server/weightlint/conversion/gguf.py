"""llama.cpp stores some tensors in another order or with another offset. A transformers name needs that undone."""

import re
from collections.abc import Callable, Iterator, Mapping

from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.writing import Computed
from weightlint.matching.key_templates import summary
from weightlint.records import WeightlintError
from weightlint.wording import quoted

#: Takes the tensor, its new name and the file's metadata. None leaves the tensor as it is.
Undo = Callable[[Tensor, str, Mapping[str, str]], Computed | None]

#: llama.cpp's name for a tensor, and in it the word for the layer.
_GGUF_NAME = re.compile(r"(?:^|\.)(?:blk\.\d+\.|(?=output_norm\.))(\w+)")
_LOAD_WITH_TRANSFORMERS = "Load it with transformers' `from_pretrained(gguf_file=…)`, and save it from there."


class _UnknownLayout(Exception):
    """The tensor's layout under its new name cannot be told."""


def _unpermute(heads_field: str) -> Undo:
    """In each head of a query or key projection, the rows of the two rotary halves alternate."""

    def undo(tensor: Tensor, name: str, metadata: Mapping[str, str]) -> Computed | None:
        parts = name.split(".")
        if "wq" in parts or "wk" in parts:  # Meta's own code has llama.cpp's order.
            return None
        count = metadata.get(heads_field) or metadata.get("llama.attention.head_count", "")
        heads = int(count) if count.isdecimal() else 0
        is_for_transformers = "q_proj" in parts or "k_proj" in parts
        if not (is_for_transformers and heads and tensor.shape) or tensor.shape[0] % (2 * heads):
            raise _UnknownLayout
        head_size = tensor.shape[0] // heads
        row, *others = data.strides_of(tensor)
        halves = tensor._replace(
            shape=(heads, 2, head_size // 2, *tensor.shape[1:]), strides=(head_size * row, row, 2 * row, *others)
        )
        return Computed(tensor.value_dtype, tensor.shape, lambda: _chunks(halves))

    return undo


def _transpose(tensor: Tensor, name: str, metadata: Mapping[str, str]) -> Computed | None:
    """transformers keeps GPT-2's projections as [in, out]."""
    if len(tensor.shape) != 2:
        return None
    transposed = tensor._replace(shape=tensor.shape[::-1], strides=data.strides_of(tensor)[::-1])
    return Computed(tensor.value_dtype, transposed.shape, lambda: _chunks(transposed))


def _subtract_one(tensor: Tensor, name: str, metadata: Mapping[str, str]) -> Computed | None:
    """These norms multiply by 1 + weight, and llama.cpp stores the sum."""
    if name.endswith(".bias"):
        return None
    if tensor.value_dtype != "float32":
        raise _UnknownLayout
    import numpy

    def chunks() -> Iterator[bytes]:
        for chunk in _chunks(tensor):
            yield (numpy.frombuffer(chunk, "<f4") - 1).tobytes()

    return Computed(tensor.value_dtype, tensor.shape, chunks)


def _chunks(tensor: Tensor) -> Iterator[memoryview]:
    with data.Reader() as reader:
        yield from reader.chunks(tensor)


#: By architecture: a pattern for the layers that llama.cpp changes, and how to undo it. Others are not known.
_CHANGES: dict[str, dict[str, Undo]] = {
    "llama": {
        "attn_q": _unpermute("llama.attention.head_count"),
        "attn_k": _unpermute("llama.attention.head_count_kv"),
    },
    "gpt2": {"attn_qkv|attn_output|ffn_up|ffn_down": _transpose},
    **{architecture: {r"\w*norm": _subtract_one} for architecture in ("gemma2", "gemma3", "nemotron")},
    **{architecture: {} for architecture in ("qwen2", "qwen3", "phi3", "starcoder2", "stablelm", "t5", "t5encoder")},
}


def restore_layouts(source: Checkpoint, tensors: Mapping[str, Tensor]) -> dict[str, Computed]:
    """The tensors whose values must change with their names. `tensors` are the source's, renamed."""
    architecture = source.metadata.get("general.architecture")
    if architecture is None:
        return {}
    old_names = {tensor: name for name, tensor in source.tensors.items()}
    restored, unknown = {}, []
    for name, tensor in tensors.items():
        old_name = old_names.get(tensor, "")
        match = _GGUF_NAME.search(old_name)
        # The writer refuses what is not dense, and a layer that keeps llama.cpp's word keeps its layout.
        if match is None or tensor.layout != "dense" or match[1] in name.split("."):
            continue
        try:
            if result := _restore(architecture, match[1], tensor, name, source.metadata):
                restored[name] = result
        except _UnknownLayout:
            unknown.append(old_name)
    if unknown:
        raise WeightlintError(
            f"llama.cpp reorders or offsets tensors, and for the architecture {quoted(architecture)} we cannot tell "
            f"what {summary(unknown)} should hold under the new names. {_LOAD_WITH_TRANSFORMERS}"
        )
    return restored


def _restore(architecture: str, layer: str, tensor: Tensor, name: str, metadata: Mapping[str, str]) -> Computed | None:
    if architecture not in _CHANGES:
        raise _UnknownLayout
    for pattern, undo in _CHANGES[architecture].items():
        if re.fullmatch(pattern, layer):
            return undo(tensor, name, metadata)
    return None
