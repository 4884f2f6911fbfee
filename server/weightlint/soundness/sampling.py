"""A few of a tensor's values, with the standard library alone."""

import math
import struct
from collections.abc import Sequence
from typing import TypeVar

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.coverage import why_unread

T = TypeVar("T")

_STRUCT_CODES = {"float16": "e", "float32": "f", "float64": "d"}
#: How closely two copies of one value agree after a cast to the coarser of their types.
_PRECISION = {"bfloat16": 2**-7, "float16": 2**-10, "float32": 2**-23, "float64": 0.0}
#: A compressed tensor is inflated whole, however little of it is wanted.
_MOST_STREAMED_ELEMENTS = 2**20


def can_sample(tensor: Tensor) -> bool:
    """Whether it is of plain floats, on this machine. Decoding a quantized one would need numpy."""
    if tensor.dtype not in _PRECISION or tensor.quantization or not tensor.elements or why_unread(tensor):
        return False
    if any("://" in storage.file for storage in tensor.storages()):
        return False
    return tensor.elements <= _MOST_STREAMED_ELEMENTS or not data.is_streamed(tensor)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most so many, at even distances from the first to the last."""
    if len(items) <= count:
        return list(items)
    return [items[place * (len(items) - 1) // max(count - 1, 1)] for place in range(count)]


def row(tensor: Tensor, number: int, length: int) -> Tensor:
    """At most `length` values from the start of a row. Further axes are taken at their first position."""
    if not tensor.shape:
        return tensor
    if len(tensor.shape) == 1:
        return data.view(tensor, (range(number, min(number + length, tensor.shape[0])),))
    middle = [range(1)] * (len(tensor.shape) - 2)
    return data.view(tensor, (range(number, number + 1), *middle, range(min(length, tensor.shape[-1]))))


def rows(tensor: Tensor, count: int, length: int) -> list[Tensor]:
    """The same places in any two tensors of one shape."""
    if not tensor.shape:
        return [tensor]
    starts = range(0, tensor.shape[0], length if len(tensor.shape) == 1 else 1)
    return [row(tensor, start, length) for start in spread(starts, count)]


def values(reader: data.Reader, part: Tensor) -> tuple[float, ...]:
    return decoded(bytes(reader.read(part)), part.dtype)


def decoded(content: bytes, dtype: str) -> tuple[float, ...]:
    if dtype == "bfloat16":  # The top half of a float32.
        wide = bytearray(2 * len(content))
        wide[2::4], wide[3::4] = content[0::2], content[1::2]
        content, dtype = bytes(wide), "float32"
    return struct.unpack(f"<{len(content) // data.item_size(dtype)}{_STRUCT_CODES[dtype]}", content)


def differ(reader: data.Reader, first: Tensor, second: Tensor, row_count: int) -> bool:
    """Whether sampled rows of two tensors differ by more than a cast between their types would explain."""
    if first.shape != second.shape:
        return True
    if first == second or not (can_sample(first) and can_sample(second)):
        return False
    tolerance = max(_PRECISION[first.dtype], _PRECISION[second.dtype]) if first.dtype != second.dtype else 0.0
    smallest = 2**-24 if tolerance else 0.0
    for ours, theirs in zip(rows(first, row_count, 256), rows(second, row_count, 256), strict=True):
        if first.dtype == second.dtype and reader.read(ours) == reader.read(theirs):
            continue
        for one, other in zip(values(reader, ours), values(reader, theirs), strict=True):
            are_finite = math.isfinite(one) and math.isfinite(other)
            if are_finite and not math.isclose(one, other, rel_tol=tolerance, abs_tol=smallest):
                return True
    return False
