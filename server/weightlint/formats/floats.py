"""Stored elements as numpy arrays, for the floats that numpy lacks too. Listing never imports this."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightlint.formats.dtypes import ITEM_SIZES

Array = NDArray[Any]

#: Two values to a byte, the first in the low half.
PACKED = "float4_e2m1fn_x2"


def decode(content: memoryview, dtype: str, room: Array | None = None) -> Array:
    """Flat. Floats narrower than float32 become that, in `room` if there is one; all else is not copied."""
    if not dtype.startswith(("bfloat16", "float16", "float8", "float4")):
        return np.frombuffer(content, dtype)
    patterns = np.frombuffer(content, f"u{ITEM_SIZES[dtype]}")
    if dtype == PACKED:
        patterns = np.stack([patterns & 15, patterns >> 4], axis=1).ravel()
    wide = np.empty(patterns.size, np.float32) if room is None else room[: patterns.size]
    if dtype == "bfloat16":  # The top half of a float32.
        np.left_shift(patterns, 16, out=wide.view(np.uint32), dtype=np.uint32)
    else:  # Looking up takes a third of the time of converting.
        meanings(dtype).take(patterns, out=wide, mode="wrap")
    return wide


@cache
def meanings(dtype: str) -> Array:
    """The value of each bit pattern."""
    if dtype == "float16":
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    import ml_dtypes  # Only here: importing it takes longer than reading a gigabyte.

    with np.errstate(invalid="ignore"):
        return np.frombuffer(bytes(range(256)), getattr(ml_dtypes, dtype.removesuffix("_x2"))).astype(np.float32)
