"""One pass over a data set, which can be paused, and asked for what it has seen so far."""

import time
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from weightlint.datasets.faults import Fault, Kind
from weightlint.datasets.preparing import workers
from weightlint.datasets.preparing.drafts import Refused
from weightlint.datasets.preparing.labels import Labeler, PreparedRow
from weightlint.datasets.preparing.rows import labeler_for
from weightlint.datasets.reading.batch import Batch, Content, Position
from weightlint.datasets.reading.sources import data_files
from weightlint.datasets.settings import Form, Settings
from weightlint.datasets.table import Place, Table
from weightlint.formats.data import FileChanged
from weightlint.records import UsageError
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.wording import counted, quoted

#: Of each kind of fault. The rest are only counted.
MOST_LISTED = 10_000
#: After this many rows without one of a known form, the file is taken to have none.
_UNKNOWN_ROWS = 1000


class Landmark(NamedTuple):
    """Where a batch starts."""

    row: int
    file: int
    position: Position


class Scan:
    def __init__(self, labeler: Labeler, path: Path) -> None:
        self.path = path
        self.labeler = labeler
        self.files = data_files(path)
        self._stamps = [files.stamp(file.path) for file in self.files]
        self.table = Table()
        #: The rows so far, sound or not, and their share of the whole.
        self.rows_read = 0
        self.share = 0.0
        self.ended = False
        self.forms: Counter[Form] = Counter()
        #: How many rows went through the chat template.
        self.chats = 0
        self.obstacles: Counter[str] = Counter()
        #: Of the faults that no length changes.
        self.fault_counts: Counter[Kind] = Counter()
        self.faulty_rows: defaultdict[Kind, list[tuple[Place, str]]] = defaultdict(list)
        #: Why the template had to be stopped, if it had.
        self.runaway: tuple[Place, str] | None = None
        self._unknown_columns: dict[str, None] = {}
        self._unknown_rows = 0
        self._landmarks: list[Landmark] = []
        self._batches = self._read()
        self._pending: deque[tuple[int, Batch, Future[workers.Drafts]]] = deque()
        self._failure: Exception | None = None
        self._reread = lru_cache(maxsize=4)(self._batch_at)

    @property
    def unknown_columns(self) -> list[str] | None:
        """The columns' names, where no row is of a known form."""
        only_malformed = self.fault_counts[Kind.MALFORMED] == self.rows_read
        return list(self._unknown_columns) if self._unknown_rows and only_malformed else None

    def advance(self, seconds: float | None = None, on_batch: Callable[[], None] = lambda: None) -> None:
        """Reads on, for about this long or to the end. `on_batch` may raise, and the scan can still go on later."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while not self.ended:
            self._step()
            on_batch()
            if time.monotonic() >= deadline:
                break
        self._check_unchanged()

    def _step(self) -> None:
        if self._failure:
            raise self._failure
        try:
            self._fill_pipeline()
            if self._pending:
                file, batch, drafts = self._pending.popleft()
                self._take(file, batch, self.labeler.prepare(drafts.result()))
                self._fill_pipeline()
        except BaseException as error:
            # A batch may be lost, so no later call may pass for complete.
            self._failure = error if isinstance(error, Exception) else UsageError("The reading was interrupted.")
            self._check_unchanged()
            raise
        gives_up = self.runaway or (self.unknown_columns is not None and self._unknown_rows >= _UNKNOWN_ROWS)
        if gives_up or not self._pending:
            self.ended = True
            self.share = self.share if self._pending else 1.0
            self._batches = iter(())
            while self._pending:
                self._pending.pop()[2].cancel()

    def _check_unchanged(self) -> None:
        for file, stamp in zip(self.files, self._stamps, strict=True):
            if files.stat_now(file.path) != stamp:
                raise FileChanged(file.path.name)

    def _read(self) -> Iterator[tuple[int, Batch]]:
        for number, file in enumerate(self.files):
            for batch in file.read(file.path, Position()):
                if batch.lines:
                    yield number, batch

    def _fill_pipeline(self) -> None:
        while len(self._pending) <= workers.COUNT and (following := next(self._batches, None)):
            file, batch = following
            self._pending.append((file, batch, workers.submit(self.labeler.recipe, batch.contents)))

    def _take(self, file: int, batch: Batch, rows: list[PreparedRow | Refused]) -> None:
        self._landmarks.append(Landmark(self.rows_read + 1, file, batch.start))
        prepared = []
        for line, row in zip(batch.lines, rows, strict=False):
            self.rows_read += 1
            place = Place(file, self.rows_read, line)
            if isinstance(row, Refused):
                self._take_refusal(place, row)
                continue
            prepared.append((place, row))
            self.forms[row.draft.form] += 1
            self.chats += row.draft.is_chat
            if row.draft.obstacle:
                self.obstacles[row.draft.obstacle] += 1
            for fault in row.faults:
                self._note(place, fault)
        self.table.extend(prepared)
        sizes = [each.size for each in self.files]
        self.share = (sum(sizes[:file]) + sizes[file] * batch.share) / sum(sizes)

    def _take_refusal(self, place: Place, row: Refused) -> None:
        self._note(place, row.fault)
        if row.ran_away:
            self.runaway = place, row.fault.reason
        if row.columns is not None:
            self._unknown_rows += 1
            if self._unknown_rows <= _UNKNOWN_ROWS:
                self._unknown_columns.update(dict.fromkeys(row.columns))

    def _note(self, place: Place, fault: Fault) -> None:
        self.fault_counts[fault.kind] += 1
        if self.fault_counts[fault.kind] <= MOST_LISTED:
            self.faulty_rows[fault.kind].append((place, fault.reason))

    def content_of(self, number: int) -> tuple[Place, Content]:
        """Reads again one of the rows that have been read. They count from 1."""
        if not 1 <= number <= self.rows_read:
            verb = "has" if self.share == 1 else "was read for"
            rows = counted(self.rows_read, "row")
            raise UsageError(f"There is no row {number:,}: {quoted(self.path.name)} {verb} {rows}, counted from 1.")
        landmark = self._landmarks[bisect_right(self._landmarks, number, key=lambda mark: mark.row) - 1]
        line, content = self._reread(landmark)[number - landmark.row]
        return Place(landmark.file, number, line), content

    def refusal_at(self, place: Place) -> Refused | None:
        """For the row on which the template had to be stopped, which is not worth waiting for again."""
        if self.runaway and self.runaway[0] == place:
            return Refused(Fault(Kind.REJECTED, self.runaway[1]))
        return None

    def row_at_line(self, line: int) -> int:
        """The row of the first file that starts at this line, or the last one before it."""
        marks = [mark for mark in self._landmarks if mark.file == 0 and mark.position.line <= line]
        if not marks:
            return 1
        lines = [start for start, _ in self._reread(marks[-1])]
        return max(marks[-1].row + bisect_right(lines, line) - 1, 1)

    def _batch_at(self, landmark: Landmark) -> list[tuple[int, Content]]:
        later = (mark.row for mark in self._landmarks if mark.row > landmark.row)
        count = next(later, self.rows_read + 1) - landmark.row
        file = self.files[landmark.file]
        rows: list[tuple[int, Content]] = []
        for batch in file.read(file.path, landmark.position):
            rows += zip(batch.lines, batch.contents, strict=True)
            if len(rows) >= count:
                return rows[:count]
        raise FileChanged(file.path.name)


@cached(2)
def scan_of(folder: Path, path: Path, settings: Settings) -> Scan:
    """The same one for as long as the files stay the same, however far it has come."""
    return Scan(labeler_for(folder, settings), path)
