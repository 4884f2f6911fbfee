"""Is it only a cast? Which changed tensors hold exactly the other side's values, rounded to another dtype."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from weightlint.comparing import rounding
from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.quantization import is_quantized
from weightlint.values import numbers
from weightlint.values.memory import remembered
from weightlint.values.numbers import Array
from weightlint.values.sweep import Subject, sweep
from weightlint.wording import counted, listed, quoted, short_dtype

Side = Literal["first", "second"]

#: A model is often loaded in one of these and saved in another dtype, which hides the cast.
_DETOURS = ("bfloat16", "float16")


@dataclass(frozen=True)
class LostValues:
    name: str
    count: int


@dataclass(frozen=True)
class Cast:
    #: The side whose values are the other's, rounded.
    side: Side
    #: What they were rounded to, which may be narrower than what they are stored as.
    dtypes: tuple[str, ...]
    tensors: tuple[str, ...]
    #: Whether it explains every changed tensor.
    explains_all: bool
    #: Values too large for the dtype, and values so small that they became zero. The most first.
    overflows: tuple[LostValues, ...]
    underflows: tuple[LostValues, ...]


class _Rounding(NamedTuple):
    is_exact: bool
    overflows: int = 0
    underflows: int = 0


def find_cast(changed: Mapping[str, tuple[Tensor, Tensor]], remember: bool) -> Cast | None:
    """The cast that explains the most of these pairs, if any explains one."""
    best = None
    sides: tuple[Side, ...] = ("second", "first")
    for detour in None, *_DETOURS:
        for side in sides:
            cast = _tried(changed, side, detour, remember)
            if cast and cast.explains_all:
                return cast
            if cast and (best is None or len(cast.tensors) > len(best.tensors)):
                best = cast
    return best


def sentences(cast: Cast) -> list[str]:
    other = "first" if cast.side == "second" else "second"
    dtypes = listed(map(short_dtype, cast.dtypes))
    if cast.explains_all:
        lead = f"It is only a cast: the {cast.side} is the {other} rounded to {dtypes}"
        lead += f", in {counted(len(cast.tensors), 'tensor')}."
    else:
        lead = f"In {counted(len(cast.tensors), 'tensor')}, the {cast.side} is only the {other} rounded to {dtypes}."
    losses = [_loss(cast.overflows, "overflowed"), _loss(cast.underflows, "underflowed to zero")]
    if not any(losses):
        return [lead, "No value overflowed or underflowed."]
    return [lead, *losses]


def _loss(lost: tuple[LostValues, ...], verb: str) -> str:
    if not lost:
        return ""
    total = sum(values.count for values in lost)
    return f"{counted(total, 'value')} {verb}, in {listed((quoted(values.name) for values in lost), 2)}."


def _tried(changed: Mapping[str, tuple[Tensor, Tensor]], side: Side, detour: str | None, remember: bool) -> Cast | None:
    candidates = {}
    for name, (old, new) in changed.items():
        source, result = (old, new) if side == "second" else (new, old)
        if _could_be_cast(source, result, detour):
            candidates[name] = source, result
    if not candidates:
        return None
    check = partial(_check, detour=detour)
    if detour:  # It would have rounded every tensor, so the smallest tells.
        smallest = min(candidates.values(), key=lambda pair: pair[0].elements)
        if not _is_exact(check([smallest])[smallest]):
            return None
    pairs: list[Subject] = list(candidates.values())
    results = remembered(_Rounding, pairs, check, detour) if remember else check(pairs)

    exact = {}
    for name, pair in candidates.items():
        outcome = results[pair]
        if isinstance(outcome, _Rounding) and outcome.is_exact:
            exact[name] = outcome
    if not exact:
        return None
    return Cast(
        side,
        tuple(dict.fromkeys(detour or candidates[name][1].value_dtype for name in exact)),
        tuple(exact),
        explains_all=len(exact) == len(changed),
        overflows=_most_first({name: result.overflows for name, result in exact.items()}),
        underflows=_most_first({name: result.underflows for name, result in exact.items()}),
    )


def _could_be_cast(source: Tensor, result: Tensor, detour: str | None) -> bool:
    dtypes = source.value_dtype, result.value_dtype
    if is_quantized(result) or not all(dtype in rounding.EPSILON for dtype in dtypes):
        return False
    if detour:
        return detour not in dtypes
    return dtypes[0] != dtypes[1] and data.item_size(dtypes[1]) <= data.item_size(dtypes[0])


def _is_exact(result: _Rounding | data.NoData) -> bool:
    return isinstance(result, _Rounding) and result.is_exact


def _most_first(counts: Mapping[str, int]) -> tuple[LostValues, ...]:
    lost = [LostValues(name, count) for name, count in counts.items() if count]
    return tuple(sorted(lost, key=lambda values: -values.count))


def _check(pairs: Collection[Subject], detour: str | None) -> dict[Subject, _Rounding | data.NoData]:
    results: dict[Subject, _Rounding | data.NoData] = {}
    for pair, pieces in sweep("Looking for a cast", pairs, partial(_check_piece, detour=detour)).items():
        results[pair] = _total(pieces) if isinstance(pieces, list) else pieces
    return results


def _total(parts: list[_Rounding]) -> _Rounding:
    is_exact = all(part.is_exact for part in parts)
    return _Rounding(is_exact, sum(part.overflows for part in parts), sum(part.underflows for part in parts))


def _check_piece(reader: data.Reader, source: Tensor, result: Tensor, detour: str | None) -> _Rounding:
    parts = []
    for source_bytes, result_bytes in numbers.blocks(reader, source, result):
        before = numbers.decode(source_bytes, source.value_dtype)
        after = numbers.decode(result_bytes, result.value_dtype)
        parts.append(_check_block(before, after, result.value_dtype, detour))
        if not parts[-1].is_exact:
            break
    return _total(parts)


def _check_block(before: Array, after: Array, dtype: str, detour: str | None) -> _Rounding:
    expected = rounding.rounded(rounding.rounded(before, detour) if detour else before, dtype)
    overflows = 0
    if not (np.array_equal(expected, after) and np.isfinite(after).all()):
        # Some libraries make an infinity or a NaN of what is too large, and others the largest value.
        overflowed = np.isfinite(before) & ~np.isfinite(expected)
        overflows = int(np.count_nonzero(overflowed))
        agrees = (expected == after) | (np.isnan(expected) & np.isnan(after))
        if overflows:
            agrees |= overflowed & (after == np.sign(before) * rounding.largest(detour or dtype))
        if not agrees.all():
            return _Rounding(False)
    underflows = int(np.count_nonzero(after == 0)) - int(np.count_nonzero(before == 0))
    return _Rounding(True, overflows, underflows)
