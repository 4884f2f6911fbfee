"""How far the values of two tensors of one shape lie apart, whatever their dtypes and layouts."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.values import narrow, numbers, tiny
from weightlint.values.numbers import Array
from weightlint.values.sweep import Subject, sweep


class Distance(NamedTuple):
    #: The largest difference, and the norms of the difference and of the old values, where both sides are finite.
    largest: float = 0.0
    norm: float = 0.0
    old_norm: float = 0.0
    #: Elements that differ and are NaN or infinite on a side.
    non_finite: int = 0
    #: Bytes differ that cannot be read as numbers.
    opaque: bool = False
    #: What each side holds, whether or not it differs.
    old_nan: int = 0
    old_inf: int = 0
    new_nan: int = 0
    new_inf: int = 0

    @property
    def changed(self) -> bool:
        return bool(self.largest or self.non_finite or self.opaque)

    @property
    def non_finite_sides(self) -> str:
        """Which hold NaN or infinity: `the first`, `the second`, `both`, or nothing."""
        in_old, in_new = self.old_nan or self.old_inf, self.new_nan or self.new_inf
        if in_old:
            return "both" if in_new else "the first"
        return "the second" if in_new else ""


def compare(pairs: Collection[Subject]) -> dict[Subject, Distance | data.NoData]:
    found: dict[Subject, Distance | data.NoData] = {}
    for batch, (old, new) in tiny.stacked("Comparing values", pairs):
        figures = np.abs(new - old).max(axis=1), np.linalg.norm(new - old, axis=1), np.linalg.norm(old, axis=1)
        found.update(zip(batch, map(Distance, *(each.tolist() for each in figures)), strict=True))
    return found | _compare_each([pair for pair in pairs if pair not in found])


def _compare_each(pairs: Collection[Subject]) -> dict[Subject, Distance | data.NoData]:
    """Most pairs are identical or differ from their first bytes, so a pass over bytes alone comes first."""
    twins = {pair: tuple(map(data.as_bytes, pair)) for pair in pairs if _stored_alike(*pair)}
    swept = sweep(
        "Comparing bytes", [pair for pair in twins.values() if pair[0].shape == pair[1].shape], _same_and_finite
    )
    sameness = {pair: all(same) for pair, twin in twins.items() if isinstance(same := swept.get(twin), list)}
    found: dict[Subject, Distance | data.NoData] = {pair: Distance() for pair, same in sameness.items() if same}
    for pair, pieces in sweep("Comparing values", [pair for pair in pairs if pair not in found], _distance).items():
        if isinstance(pieces, list):
            found[pair] = _merged(pieces)
        else:
            found[pair] = Distance(opaque=True) if pair in sameness else pieces
    return found


def _stored_alike(old: Tensor, new: Tensor) -> bool:
    return (old.value_dtype, old.layout) == (new.value_dtype, new.layout)


def _same_and_finite(reader: data.Reader, old: Tensor, new: Tensor) -> bool:
    """Equal bytes that may hold a NaN are left to the pass over values, which counts those."""
    if old.layout not in ("dense", "packed"):
        numbers.require_numbers(old)
    if old.elements > numbers.BLOCK:
        # A first look spares a changed tensor a whole block's read.
        corner = next(data.boxes(old.shape, 256))
        if not _equal(reader.read(data.view(old, corner)), reader.read(data.view(new, corner))):
            return False
    for left, right in numbers.blocks(reader, old, new):
        if not _equal(left, right) or (old.layout == "dense" and not numbers.all_finite(left, old.value_dtype)):
            return False
    return True


def _equal(old: memoryview, new: memoryview) -> bool:
    if len(old) < 2**14 or len(old) % 8:
        return old.tobytes() == new.tobytes()
    return bool((np.frombuffer(old, np.uint64) == np.frombuffer(new, np.uint64)).all())


def _distance(reader: data.Reader, old: Tensor, new: Tensor) -> Distance:
    for tensor in old, new:
        if "complex" not in tensor.value_dtype or tensor.layout != "dense":
            numbers.require_numbers(tensor)
    if old.value_dtype != new.value_dtype and numbers.PACKED in (old.value_dtype, new.value_dtype):
        raise data.NoData("only one side packs two values in each element")
    quick = narrow.suits(old.value_dtype, old.elements) and narrow.suits(new.value_dtype, new.elements)
    rooms = np.empty((2, min(old.elements, numbers.BLOCK)), np.float32)
    parts = []
    for left, right in numbers.blocks(reader, old, new):
        found = None
        if quick:
            before = narrow.widened(left, old.value_dtype, rooms[0], shuffle=old.value_dtype == new.value_dtype)
            after = narrow.widened(right, new.value_dtype, rooms[1], shuffle=old.value_dtype == new.value_dtype)
            found = _in_float32(before, np.subtract(after, before, out=rooms[1, : after.size]))
        if found:
            parts.append(found)
        else:  # In smaller parts, since float64 needs many times the memory.
            sides = _decode(left, old.value_dtype), _decode(right, new.value_dtype)
            parts += map(_in_float64, *(np.array_split(side, 1 + 8 * side.size // numbers.BLOCK) for side in sides))
    return _merged(parts)


def _decode(content: memoryview, dtype: str) -> Array:
    if dtype == "complex32":
        return numbers.decode(content, "float16").view(np.complex64)
    return numbers.decode(content, dtype)


def _in_float32(old: Array, change: Array) -> Distance | None:
    """None where it would not be as right as float64."""
    largest, old_norm = float(max(change.max(), -change.min())), narrow.norm(old)
    if narrow.is_tame(largest or 1) and narrow.is_tame(old_norm):
        return Distance(abs(largest), narrow.norm(change), old_norm)
    return None


def _in_float64(before: Array, after: Array) -> Distance:
    if np.result_type(*(side.dtype if side.dtype.kind in "iu" else float for side in (before, after))).kind in "iu":
        # Integers past 2**53 that differ may be one float. Unsigned subtraction wraps to the right distance.
        gaps = np.maximum(before, after).astype(np.uint64) - np.minimum(before, after).astype(np.uint64)
        return Distance(*_extent(gaps.astype(np.float64)), _extent(np.abs(before.astype(np.float64)))[1])
    wide = np.complex128 if "c" in (before.dtype.kind, after.dtype.kind) else np.float64
    old, new = before.astype(wide), after.astype(wide)
    non_finite, held = 0, []
    if not (finite := np.isfinite(old) & np.isfinite(new)).all():
        non_finite = int(np.count_nonzero(~(finite | (old == new) | (np.isnan(old) & np.isnan(new)))))
        held = [int(np.count_nonzero(test(side))) for side in (old, new) for test in (np.isnan, np.isinf)]
        old, new = old[finite], new[finite]
    return Distance(*_extent(np.abs(new - old)), _extent(np.abs(old))[1], non_finite, False, *held)


def _extent(sizes: Array) -> tuple[float, float]:
    """The largest, and the norm. Overwrites `sizes`, scaled so that their squares stay in range."""
    largest = float(sizes.max(initial=0))
    if not 0 < largest < math.inf:
        return largest, largest
    sizes /= largest
    return largest, largest * math.sqrt(np.einsum("i,i", sizes, sizes))


def _merged(parts: Sequence[Distance]) -> Distance:
    largest, norms, old_norms, non_finite, _, *held = zip(*parts, strict=True)
    return Distance(max(largest), math.hypot(*norms), math.hypot(*old_norms), sum(non_finite), False, *map(sum, held))
