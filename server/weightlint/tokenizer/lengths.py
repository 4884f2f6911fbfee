"""A report on a data set's token lengths."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weightlint.code_names import FindingCode
from weightlint.records import Finding
from weightlint.tokenizer.dataset import BadRow, Scan
from weightlint.wording import counted

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_MAX_BINS = 32


@dataclass(frozen=True)
class Bin:
    """The rows with at least `start` tokens, and fewer than `end`."""

    start: int
    end: int
    rows: int


@dataclass(frozen=True)
class LongRow:
    line: int
    tokens: int


@dataclass(frozen=True)
class DatasetReport:
    path: str
    #: Of the rows that could be measured.
    rows: int
    tokens: int
    #: By nearest rank, so each is some row's length. Empty without rows.
    percentiles: dict[str, int]
    histogram: list[Bin]
    max_length: int | None
    #: The rows over `max_length`, by line.
    too_long: list[LongRow]
    #: The rows that the template rejects, and those that hold no text or chat.
    rejected: list[BadRow]
    malformed: list[BadRow]


def report(path: Path, scan: Scan, max_length: int | None) -> DatasetReport:
    ordered = sorted(scan.lengths)
    ranks = {name: max(math.ceil(len(ordered) * share / 100) - 1, 0) for name, share in _PERCENTILES.items()}
    rows = zip(scan.lines, scan.lengths, strict=True)
    return DatasetReport(
        path=str(path),
        rows=len(ordered),
        tokens=sum(ordered),
        percentiles={name: ordered[rank] for name, rank in ranks.items() if ordered},
        histogram=_histogram(ordered) if ordered else [],
        max_length=max_length,
        too_long=[LongRow(line, length) for line, length in rows if max_length and length > max_length],
        rejected=scan.rejected,
        malformed=scan.malformed,
    )


def row_findings(path: Path, scan: Scan) -> list[Finding]:
    """One for each kind of bad row, at the first of them."""
    kinds: list[tuple[FindingCode, str, list[Any]]] = [
        ("template-error", "cannot be rendered", scan.rejected),
        ("corrupt", "cannot be read", scan.malformed),
    ]
    return scan.stopped or [
        Finding(code, "error", f"{counted(len(rows), 'row')} {fault}. {rows[0].reason}", str(path), rows[0].line, 1)
        for code, fault, rows in kinds
        if rows
    ]


def _histogram(ordered: list[int]) -> list[Bin]:
    """A bin's width is a power of two, so that the usual context lengths fall on edges."""
    bins = min(_MAX_BINS, 3 * math.isqrt(len(ordered)))
    width = 1 << ((ordered[-1] - ordered[0]) // bins).bit_length()
    starts = range(ordered[0] // width * width, ordered[-1] + 1, width)
    return [Bin(at, at + width, bisect_left(ordered, at + width) - bisect_left(ordered, at)) for at in starts]
