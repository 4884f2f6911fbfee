"""One weight before and after a merge, beside the update: the sums of products that tell what happened to it."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from weightlint.comparing import rounding
from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.values import numbers
from weightlint.values.numbers import Array
from weightlint.values.sweep import Subject, sweep


class Sums(NamedTuple):
    """The change is what the weight gained. The right change is what a right merge adds, once it is rounded."""

    #: Squared norms.
    weight: float = 0.0
    update: float = 0.0
    change: float = 0.0
    right_change: float = 0.0
    #: Of the change less the right change, and of the update less the change.
    miss: float = 0.0
    absent: float = 0.0
    #: Dot products with the update.
    change_along_update: float = 0.0
    right_change_along_update: float = 0.0
    #: Of the narrowest dtype on the way.
    epsilon: float = 0.0


def measure(subjects: Collection[Subject], detours: tuple[str, ...]) -> dict[Subject, Sums | data.NoData]:
    """Each subject is a base weight, the merged one and the update. `detours` are dtypes that it may have been in."""
    results: dict[Subject, Sums | data.NoData] = {}
    for subject, pieces in sweep("Checking the merge", subjects, partial(_piece_sums, detours=detours)).items():
        if isinstance(pieces, list):
            results[subject] = min(_totals(pieces), key=lambda sums: (min(sums.miss, sums.change), sums.epsilon))
        else:
            results[subject] = pieces
    return results


def total(parts: Collection[Sums]) -> Sums:
    added = Sums(*map(sum, zip(*parts, strict=True)))
    return added._replace(epsilon=max((part.epsilon for part in parts), default=0.0))


def _totals(parts: list[list[Sums]]) -> list[Sums]:
    """For each dtype that was tried."""
    return [total(same_dtype) for same_dtype in zip(*parts, strict=True)]


def _piece_sums(
    reader: data.Reader, base: Tensor, merged: Tensor, update: Tensor, detours: tuple[str, ...]
) -> list[Sums]:
    for tensor in base, merged:
        numbers.require_numbers(tensor)
        if tensor.value_dtype not in rounding.EPSILON:
            raise data.NoData(f"stored as {tensor.value_dtype}")
    parts = []
    for contents in numbers.blocks(reader, base, merged, update):
        before, after, addition = map(numbers.decode, contents, (base.value_dtype, merged.value_dtype, "float32"))
        by_dtype = []
        for dtype in dict.fromkeys((merged.value_dtype, base.value_dtype, *detours)):
            loaded = before if dtype == base.value_dtype else rounding.rounded(before, dtype)
            by_dtype.append(_block_sums(loaded, after, addition, dtype, merged.value_dtype))
        parts.append(by_dtype)
    return _totals(parts)


def _block_sums(before: Array, after: Array, update: Array, merged_in: str, saved_in: str) -> Sums:
    """The files do not say in which dtype the merge was done, so this is called for each likely one."""
    right = rounding.rounded(before + update, merged_in)
    if saved_in != merged_in:
        before, right = rounding.rounded(before, saved_in), rounding.rounded(right, saved_in)
    change, right_change = after - before, right - before
    return Sums(
        weight=_square(before),
        update=_square(update),
        change=_square(change),
        right_change=_square(right_change),
        miss=_square(after - right),
        absent=_square(update - change),
        change_along_update=_dot(change, update),
        right_change_along_update=_dot(right_change, update),
        epsilon=max(rounding.EPSILON[dtype] for dtype in (merged_in, saved_in, "float32")),
    )


def _square(values: Array) -> float:
    return _dot(values, values)


def _dot(first: Array, second: Array) -> float:
    return float(np.einsum("i,i", first, second))
