"""Arithmetic in float32, which is two to three times as quick as float64, for blocks where it is as good.

It holds any narrower value exactly, and rounds a difference by at most 6e-8. Only long sums need more.
"""

import math
from functools import cache

import numpy as np

from weightlint.formats import data
from weightlint.values import numbers
from weightlint.values.numbers import Array

#: Squares are added in float32 over runs this short, and in float64 beyond.
_RUN = 256
#: Between these, float32 squares have neither overflowed nor vanished.
_TAME = 1e-12, 1e15
#: Fewer elements are not worth a second try in float64, should the first fail.
_FEWEST = 2**12


def suits(dtype: str, elements: int) -> bool:
    return elements >= _FEWEST and dtype != numbers.PACKED and (dtype == "float32" or data.item_size(dtype) <= 2)


def is_tame(size: float) -> bool:
    """False for NaN too."""
    return _TAME[0] < size < _TAME[1]


def widened(content: memoryview, dtype: str, room: Array, *, shuffle: bool) -> Array:
    """The values as float32, in `room` unless they are that already. Blocks of one dtype and size shuffle alike."""
    values = numbers.decode(content, dtype)
    wide = room[: values.size]
    if dtype == "float32":
        return values
    if dtype == "bfloat16" and shuffle and values.size % 2 == 0:
        # A bfloat16 is the top half of a float32.
        pairs, halves = values.view(np.uint32), wide.view(np.uint32).reshape(2, -1)
        np.left_shift(pairs, 16, out=halves[0])
        np.bitwise_and(pairs, 0xFFFF0000, out=halves[1])
    elif dtype.startswith(("float16", "float8")):
        # numpy converts these one at a time, which is slower than looking them up.
        _meanings(dtype).take(values.view(f"u{values.itemsize}"), out=wide, mode="wrap")
    else:
        wide[:] = values
    return wide


def norm(values: Array) -> float:
    whole = values.size - values.size % _RUN
    runs, rest = values[:whole].reshape(-1, 1, _RUN), values[whole:]
    return math.sqrt((runs @ runs.swapaxes(1, 2)).sum(dtype=np.float64) + (float(rest @ rest) if rest.size else 0))


@cache
def _meanings(dtype: str) -> Array:
    """The value of each bit pattern."""
    width = data.item_size(dtype)
    return numbers.decode(np.arange(256**width, dtype=f"u{width}").tobytes(), dtype).astype(np.float32)
