"""A few numbers for each row, from which any length's outcome follows without tokenizing again."""

import io
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy

from weightlint.datasets.preparing.labels import PreparedRow
from weightlint.datasets.truncation import NEVER, Extent, extent_of

_COLUMNS = numpy.dtype(
    [
        ("file", "u4"),
        ("row", "u8"),
        ("line", "u8"),
        ("tokens", "u4"),
        ("first_loss", "u4"),
        ("answer_end", "u4"),
        ("is_text", "?"),
    ]
)
#: A table of more than about a million rows moves to a temporary file.
_MEMORY_BYTES = 2**25
_CHUNK_ROWS = 2**16

#: Takes a chunk of the table, and says of each of its rows whether it is meant.
Test = Callable[[Any], Any]


class Place(NamedTuple):
    #: Among the data set's files, from 0.
    file: int
    #: Among all its rows, and in its file. Both count from 1.
    row: int
    line: int


class Table:
    def __init__(self) -> None:
        self._store = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._store.close)
        self.tokens = 0
        #: How many rows have each length, and how many need each length for their answer.
        self.lengths: Counter[int] = Counter()
        self.answer_ends: Counter[int] = Counter()
        #: How many runs of tokens with loss start at each place, and how many end there.
        self._loss_starts: Counter[int] = Counter()
        self._loss_ends: Counter[int] = Counter()

    def extend(self, rows: list[tuple[Place, PreparedRow]]) -> None:
        entries = []
        for place, row in rows:
            entries.append(place + extent_of(row))
            self.tokens += len(row.ids)
            self.lengths[len(row.ids)] += 1
            self.answer_ends[row.answer_end] += 1
            for start, end in row.loss:
                self._loss_starts[start] += 1
                self._loss_ends[end] += 1
        self._store.seek(0, io.SEEK_END)
        self._store.write(numpy.array(entries, _COLUMNS).tobytes())

    def loss_tokens(self, max_length: int | None) -> int:
        limit = max_length or NEVER
        ends = sum(min(place, limit) * runs for place, runs in self._loss_ends.items())
        starts = sum(min(place, limit) * runs for place, runs in self._loss_starts.items())
        return ends - starts

    def count(self, test: Test) -> int:
        return sum(int(numpy.count_nonzero(test(chunk))) for chunk in self._chunks())

    def rows(self, test: Test, most: int, skip: int = 0) -> Iterator[tuple[Place, Extent]]:
        for chunk in self._chunks():
            meant = numpy.flatnonzero(test(chunk))
            chosen = meant[skip : skip + most]
            for entry in chunk[chosen].tolist():
                yield Place(*entry[:3]), Extent(*entry[3:])
            skip = max(skip - len(meant), 0)
            most -= len(chosen)
            if not most:
                return

    def _chunks(self) -> Iterator[Any]:
        size = _CHUNK_ROWS * _COLUMNS.itemsize
        for offset in range(0, self._store.seek(0, io.SEEK_END), size):
            self._store.seek(offset)  # Another walk may have moved it.
            yield numpy.frombuffer(self._store.read(size), _COLUMNS)


def longer_than(length: int) -> Test:
    return lambda rows: rows["tokens"] > min(length, NEVER)


def without_loss(max_length: int | None) -> Test:
    return lambda rows: rows["first_loss"] >= min(max_length or NEVER, NEVER)


def cut_short(max_length: int | None, is_text: bool) -> Test:
    limit = min(max_length or NEVER, NEVER)
    return lambda rows: (rows["first_loss"] < limit) & (rows["answer_end"] > limit) & (rows["is_text"] == is_text)
