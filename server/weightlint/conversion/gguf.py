"""llama.cpp stores some tensors in another order or with another offset. A transformers name needs that undone."""

from collections.abc import Iterator, Mapping

from weightlint.conversion.gguf_layouts import CHANGES, change_of, head_count, layer_word
from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.writing import Computed
from weightlint.matching.key_templates import summary
from weightlint.records import WeightlintError
from weightlint.wording import quoted

_LOAD_WITH_TRANSFORMERS = "Load it with transformers' `from_pretrained(gguf_file=…)`, and save it from there."


class _UnknownLayout(Exception):
    """The tensor's layout under its new name cannot be told."""


def restore_layouts(source: Checkpoint, tensors: Mapping[str, Tensor]) -> dict[str, Computed]:
    """The tensors whose values must change with their names. `tensors` are the source's, renamed."""
    architecture = source.metadata.get("general.architecture")
    if architecture is None:
        return {}
    old_names = {tensor: name for name, tensor in source.tensors.items()}
    restored, unknown = {}, []
    for name, tensor in tensors.items():
        old_name = old_names.get(tensor, "")
        word = layer_word(old_name)
        # The writer refuses what is not dense, and a layer that keeps llama.cpp's word keeps its layout.
        if word is None or tensor.layout != "dense" or word in name.split("."):
            continue
        try:
            if result := _restore(tensor, old_name, name, source.metadata):
                restored[name] = result
        except _UnknownLayout:
            unknown.append(old_name)
    if unknown:
        raise WeightlintError(
            f"llama.cpp reorders or offsets tensors, and for the architecture {quoted(architecture)} we cannot tell "
            f"what {summary(unknown)} should hold under the new names. {_LOAD_WITH_TRANSFORMERS}"
        )
    return restored


def _restore(tensor: Tensor, old_name: str, name: str, metadata: Mapping[str, str]) -> Computed | None:
    architecture = metadata["general.architecture"]
    if architecture not in CHANGES:
        raise _UnknownLayout
    change = change_of(architecture, old_name)
    if change is None:
        return None
    if change == "transposed":
        return _transpose(tensor)
    if change == "plus one":
        return _subtract_one(tensor)
    return _unpermute(tensor, name, head_count(metadata, change))


def _unpermute(tensor: Tensor, name: str, heads: int) -> Computed | None:
    parts = name.split(".")
    if "wq" in parts or "wk" in parts:  # Meta's own code has llama.cpp's order.
        return None
    is_for_transformers = "q_proj" in parts or "k_proj" in parts
    if not (is_for_transformers and heads and tensor.shape) or tensor.shape[0] % (2 * heads):
        raise _UnknownLayout
    head_size = tensor.shape[0] // heads
    row, *others = data.strides_of(tensor)
    halves = tensor._replace(
        shape=(heads, 2, head_size // 2, *tensor.shape[1:]), strides=(head_size * row, row, 2 * row, *others)
    )
    return Computed(tensor.value_dtype, tensor.shape, lambda: _chunks(halves))


def _transpose(tensor: Tensor) -> Computed | None:
    if len(tensor.shape) != 2:
        return None
    transposed = tensor._replace(shape=tensor.shape[::-1], strides=data.strides_of(tensor)[::-1])
    return Computed(tensor.value_dtype, transposed.shape, lambda: _chunks(transposed))


def _subtract_one(tensor: Tensor) -> Computed:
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
