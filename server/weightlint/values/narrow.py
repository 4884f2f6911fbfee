"""Arithmetic in float32, which is two to three times as quick as float64, for blocks where it is as good.

It holds any narrower value exactly, and rounds a difference by at most 6e-8. Only long sums need more.
"""

import math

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
    """The values as float32, perhaps in `room`. Blocks of one dtype and size shuffle alike."""
    if dtype == "bfloat16" and shuffle and len(content) % 4 == 0:
        # Two at a time, with no change of width, is twice as quick.
        pairs = np.frombuffer(content, np.uint32)
        halves = room[: 2 * pairs.size].view(np.uint32).reshape(2, -1)
        np.left_shift(pairs, 16, out=halves[0])
        np.bitwise_and(pairs, 0xFFFF0000, out=halves[1])
        return room[: 2 * pairs.size]
    return numbers.decode(content, dtype, room).astype(np.float32, copy=False)


def norm(values: Array) -> float:
    whole = values.size - values.size % _RUN
    runs, rest = values[:whole].reshape(-1, 1, _RUN), values[whole:]
    return math.sqrt((runs @ runs.swapaxes(1, 2)).sum(dtype=np.float64) + (float(rest @ rest) if rest.size else 0))
