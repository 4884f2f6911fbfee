"""Rounding to a narrower float as torch does it: to the nearest, and a tie to the even one."""

import numpy as np

from weightlint.values.numbers import Array

#: The gap between 1 and the next value.
EPSILON = {
    "float64": 2.0**-52,
    "float32": 2.0**-23,
    "float16": 2.0**-10,
    "bfloat16": 2.0**-7,
    "float8_e4m3fn": 2.0**-3,
    "float8_e4m3fnuz": 2.0**-3,
    "float8_e5m2": 2.0**-2,
    "float8_e5m2fnuz": 2.0**-2,
}


def rounded(values: Array, dtype: str) -> Array:
    """What the values become in one of `EPSILON`'s dtypes, as float32 or wider."""
    if dtype == "float64":
        return values
    values = values.astype(np.float32, copy=False)
    if dtype == "float32":
        return values
    if dtype == "bfloat16":
        return _to_bfloat16(values)
    if dtype == "float16":
        return values.astype(np.float16).astype(np.float32)
    import ml_dtypes

    return values.astype(getattr(ml_dtypes, dtype)).astype(np.float32)


def largest(dtype: str) -> float:
    """The largest finite value."""
    import ml_dtypes  # It takes longer to import than a gigabyte does to compare.

    return float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]


def _to_bfloat16(values: Array) -> Array:
    bits = values.view(np.uint32)
    nearest = bits >> 16
    nearest &= 1
    nearest += 0x7FFF
    nearest += bits
    nearest &= 0xFFFF0000
    return np.where(np.isnan(values), values, nearest.view(np.float32))
