"""Percentiles and a histogram, from how many rows have each length."""

import math
from collections import Counter
from dataclasses import dataclass

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_MAX_BINS = 32


@dataclass(frozen=True)
class Bin:
    """The rows with at least `start` tokens, and fewer than `end`."""

    start: int
    end: int
    rows: int


def percentile(lengths: Counter[int], percent: int) -> int:
    """By nearest rank, so that it is some row's length. 0 without rows."""
    rank = math.ceil(lengths.total() * percent / 100)
    passed = 0
    for length in sorted(lengths):
        passed += lengths[length]
        if passed >= rank:
            return length
    return 0


def percentiles(lengths: Counter[int]) -> dict[str, int]:
    if not lengths:
        return {}
    return {name: percentile(lengths, percent) for name, percent in _PERCENTILES.items()}


def histogram(lengths: Counter[int]) -> list[Bin]:
    """A bin's width is a power of two, so that the usual context lengths fall on edges."""
    if not lengths:
        return []
    shortest, longest = min(lengths), max(lengths)
    bins = min(_MAX_BINS, 3 * math.isqrt(lengths.total()))
    width = 1 << ((longest - shortest) // bins).bit_length()
    rows: Counter[int] = Counter()
    for length, count in lengths.items():
        rows[length // width * width] += count
    return [Bin(start, start + width, rows[start]) for start in range(min(rows), longest + 1, width)]
