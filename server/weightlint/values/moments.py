"""Each tensor's range, mean and spread, as float64 would give them."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.values import narrow, numbers, tiny
from weightlint.values.numbers import Array
from weightlint.values.sweep import sweep

_TITLE = "Reading values"
#: Between these, squares neither overflow nor vanish.
_TAME = 1e-100, 1e100


class Moments(NamedTuple):
    """The first four cover the finite values, and are NaN where there is none."""

    min: float = math.nan
    max: float = math.nan
    mean: float = math.nan
    std: float = math.nan
    finite: int = 0
    nan: int = 0
    inf: int = 0
    zeros: int = 0

    @property
    def total(self) -> int:
        return self.finite + self.nan + self.inf


def measure(tensors: Collection[Tensor]) -> dict[Tensor, Moments | data.NoData]:
    """Tied tensors are equal, and so are read once."""
    found: dict[Tensor, Moments | data.NoData] = {}
    for batch, (rows,) in tiny.stacked(_TITLE, ((tensor,) for tensor in tensors)):
        figures = rows.min(axis=1), rows.max(axis=1), rows.mean(axis=1), rows.std(axis=1), (rows == 0).sum(axis=1)
        for (tensor,), low, high, mean, std, zeros in zip(batch, *(each.tolist() for each in figures), strict=True):
            found[tensor] = Moments(low, high, mean, std, rows.shape[1], 0, 0, zeros)
    rest = [(tensor,) for tensor in tensors if tensor not in found]
    for (tensor,), pieces in sweep(_TITLE, rest, _measure_piece).items():
        found[tensor] = _whole(tensor, pieces) if isinstance(pieces, list) else pieces
    return found


def _measure_piece(reader: data.Reader, piece: Tensor) -> Moments:
    numbers.require_numbers(piece)
    quick = narrow.suits(piece.value_dtype, piece.elements)
    room = np.empty(min(piece.elements, numbers.BLOCK), np.float32)
    parts = []
    for (content,) in numbers.blocks(reader, piece):
        if quick:
            values = narrow.widened(content, piece.value_dtype, room, shuffle=True)
        else:
            values = numbers.decode(content, piece.value_dtype)
        parts.append((quick and _in_float32(values)) or _in_float64(values.astype(np.float64)))
    return merged(parts)


def _in_float32(values: Array) -> Moments | None:
    """None where it would not be as right as float64."""
    low, high = float(values.min()), float(values.max())
    if low == high and math.isfinite(low):
        return _constant(low, values.size)
    if not narrow.is_tame(max(-low, high)):
        return None
    mean = float(np.einsum("i->", values, dtype=np.float64)) / values.size
    variance = narrow.norm(values) ** 2 / values.size - mean**2
    if variance < mean**2:
        return None  # Too much has cancelled.
    return Moments(low, high, mean, math.sqrt(variance), values.size, 0, 0, int(np.count_nonzero(values == 0)))


def _in_float64(values: Array) -> Moments:
    """Overwrites `values`."""
    if not values.size:
        return Moments()
    low, high = float(values.min()), float(values.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        finite, nan = values[np.isfinite(values)], int(np.count_nonzero(np.isnan(values)))
        return _in_float64(finite)._replace(nan=nan, inf=values.size - finite.size - nan)
    if low == high:
        return _constant(low, values.size)
    zeros = int(np.count_nonzero(values == 0))
    if _TAME[0] < (unit := max(-low, high)) < _TAME[1]:
        unit = 1.0
    else:
        values /= unit
    mean = float(values.sum()) / values.size
    values -= mean
    std = math.sqrt(np.einsum("i,i", values, values) / values.size)
    return Moments(low, high, mean * unit, std * unit, values.size, 0, 0, zeros)


def _constant(value: float, count: int) -> Moments:
    return Moments(value, value, value, 0.0, count, 0, 0, 0 if value else count)


def merged(parts: Sequence[Moments]) -> Moments:
    if len(parts) == 1:
        return parts[0]
    finite, nan, inf, zeros = map(sum, zip(*(part[4:] for part in parts), strict=True))
    if not finite:
        return Moments(nan=nan, inf=inf)
    shares = [(part, part.finite / finite) for part in parts if part.finite]
    low, high = min(part.min for part, _ in shares), max(part.max for part, _ in shares)
    mean = min(max(sum(part.mean * share for part, share in shares), low), high)
    within = (part.std * share**0.5 for part, share in shares)
    # Halved, since the distance between two floats may not be one.
    between = ((part.mean / 2 - mean / 2) * share**0.5 * 2 for part, share in shares)
    return Moments(low, high, mean, math.hypot(*within, *between), finite, nan, inf, zeros)


def _whole(tensor: Tensor, pieces: list[Moments]) -> Moments:
    once = merged(pieces)
    if not once.total or 0 not in (tensor.strides or ()):
        return once
    repeats = tensor.elements // numbers.in_storage_order(tensor)[0].elements
    return Moments._make((*once[:4], *(count * repeats for count in once[4:])))
