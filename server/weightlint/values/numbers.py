"""Tensors as numpy arrays, a block at a time."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from weightlint.formats import data
from weightlint.formats.checkpoint import Codec, Tensor
from weightlint.formats.coverage import why_unread
from weightlint.formats.floats import PACKED as PACKED
from weightlint.formats.floats import Array as Array
from weightlint.formats.floats import decode as decode

#: The most elements worked on at once. More leave the processor's cache; fewer make threads queue for the GIL.
BLOCK = 2**19

_REAL = re.compile(r"bool|u?int(8|16|32|64)|b?float.*")
#: From these bit patterns up, sign aside, a float is infinite or NaN.
_FIRST_NON_FINITE = {"bfloat16": 0x7F80, "float16": 0x7C00, "float8_e4m3fn": 0x7F, "float8_e5m2": 0x7C}


def require_numbers(tensor: Tensor) -> None:
    """Raises NoData, with the reason, for a tensor whose elements are not real numbers."""
    if reason := why_unread(tensor):
        raise data.NoData(reason)
    if not _REAL.fullmatch(tensor.value_dtype):
        raise data.NoData("complex" if "complex" in tensor.value_dtype else f"stored as {tensor.value_dtype}")


def all_finite(content: memoryview, dtype: str) -> bool:
    """From the bit patterns where it can, which is many times quicker than decoding."""
    if not content or not dtype.startswith(("float", "bfloat", "complex")):
        return True
    if first := _FIRST_NON_FINITE.get(dtype):
        width = data.item_size(dtype)
        positive, negative = np.frombuffer(content, f"i{width}").max(), np.frombuffer(content, f"u{width}").max()
        return int(positive) < first and int(negative) < first + 2 ** (8 * width - 1)
    return bool(np.isfinite(decode(content, "float16" if dtype == "complex32" else dtype)).all())


def load(reader: data.Reader, tensor: Tensor, dtype: DTypeLike = np.float64) -> Array:
    """A whole tensor, so a small one."""
    require_numbers(tensor)
    if tensor.value_dtype == PACKED:
        raise data.NoData("two values are packed in each element")
    with np.errstate(invalid="ignore"):
        return decode(reader.read(tensor), tensor.value_dtype).astype(dtype, copy=False).reshape(tensor.shape)


def blocks(reader: data.Reader, *tensors: Tensor) -> Iterator[list[memoryview]]:
    """The bytes of the same elements from tensors of one shape. Each block overwrites the last."""
    widths = [data.item_size(tensor.value_dtype) for tensor in tensors]
    elements, size = tensors[0].elements, 2 * BLOCK // max(2, *widths)
    if elements <= size:
        yield [reader.read(tensor) for tensor in tensors]
        return
    if not all(map(data.is_row_major, tensors)):
        # Gathering pays for the gaps too, so it is done seldom and in bulk.
        for box in data.boxes(tensors[0].shape, data.CHUNK_BYTES // max(widths)):
            chunks = [reader.read(data.view(tensor, box)) for tensor in tensors]
            for at in range(0, len(chunks[0]) // widths[0], size):
                yield [chunk[at * width : (at + size) * width] for chunk, width in zip(chunks, widths, strict=True)]
        return
    buffers = [np.empty(size * width, np.uint8).data for width in widths]
    for at in range(0, elements, size):
        runs = (data.run_of(tensor, at, min(size, elements - at)) for tensor in tensors)
        yield list(map(reader.read, runs, buffers))


def in_storage_order(*tensors: Tensor) -> tuple[Tensor, ...]:
    """For work that ignores order: the axes as the first tensor lies on disk, less those that only repeat.

    A tensor with a codec leads, since reading across its rows would decode each many times.
    """
    if tensors[0].elements == 0 or all(map(data.is_row_major, tensors)):
        return tensors
    strides = list(map(data.strides_of, tensors))
    axes = [axis for axis in range(len(tensors[0].shape)) if any(own[axis] for own in strides)]
    leader = next((tensor for tensor in tensors if isinstance(tensor.storage, Codec)), tensors[0])
    axes.sort(key=data.strides_of(leader).__getitem__, reverse=True)
    return tuple(permuted(tensor, axes) for tensor in tensors)


def permuted(tensor: Tensor, axes: list[int]) -> Tensor:
    """An axis that is left out stays at its first position."""
    strides = data.strides_of(tensor)
    return tensor._replace(shape=tuple(tensor.shape[at] for at in axes), strides=tuple(strides[at] for at in axes))
