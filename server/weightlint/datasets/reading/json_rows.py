"""JSON Lines, and JSON whose rows span lines: one array, or indented objects one after another."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from weightlint.datasets.reading.batch import (
    BATCH_CHARACTERS,
    BATCH_ROWS,
    MAX_ROW_CHARACTERS,
    Batch,
    Content,
    Position,
    Unreadable,
)
from weightlint.datasets.reading.text_file import TextFile, open_text

_BETWEEN_ROWS = re.compile(r"[\s,]*")
_ARRAY_START = re.compile(r"\s*\[")
_OPEN_OBJECT = re.compile(r"\s*\{[ \t]*[\r\n]")
#: An error this near the end of what was read may only be a value that goes on, such as `-Infinit`.
_LONGEST_CUT_WORD = 16
_TOO_DEEP = "The row is nested too deeply, or has a number of thousands of digits."


def rows_span_lines(head: str) -> bool:
    """Whether a file that starts so is something else than JSON Lines."""
    if not _ARRAY_START.match(head):
        return bool(_OPEN_OBJECT.match(head))
    first_line, _, rest = head.strip().partition("\n")
    return not (rest and first_line.rstrip().endswith("]"))


def parsed(content: Content) -> dict[str, Any] | Unreadable:
    """A row's columns."""
    if not isinstance(content, str):
        return content
    try:
        value = json.loads(content.removeprefix("\ufeff").rstrip())
    except json.JSONDecodeError as error:
        return Unreadable(_not_json(error, error.colno))
    except (ValueError, RecursionError):
        return Unreadable(_TOO_DEEP)
    return _columns(value)


def _columns(value: object) -> dict[str, Any] | Unreadable:
    if isinstance(value, dict):
        return value
    return Unreadable('The row must be a JSON object, such as `{"messages": [...]}` or `{"text": "..."}`.')


def _not_json(error: json.JSONDecodeError, column: int | None = None) -> str:
    place = f" at column {column}" if column else ""
    return f"The row is not valid JSON: {error.msg.removesuffix(' at')}{place}."


def read_lines(path: Path, start: Position) -> Iterator[Batch]:
    with open_text(path, start) as file:
        batch = Batch(file.position, [], [], 0)
        for line in file.lines():
            if not line.isspace():
                batch.lines.append(file.position.line - 1)
                batch.contents.append(line)
            if len(batch.lines) == BATCH_ROWS or file.position.offset - batch.start.offset >= BATCH_CHARACTERS:
                yield batch._replace(share=file.share)
                batch = Batch(file.position, [], [], 0)
        yield batch._replace(share=1)


def read_values(path: Path, start: Position) -> Iterator[Batch]:
    """After a syntax error there is no telling where the next row starts, so the reading ends there."""
    with open_text(path, start) as file:
        values = _Values(file, at_top=start.offset == 0)
        while not values.ended:
            yield values.next_batch()


class _Values:
    def __init__(self, file: TextFile, at_top: bool) -> None:
        self._file = file
        self._decoder = json.JSONDecoder()
        #: What has been read and not yet passed.
        self._text = ""
        self._exhausted = False
        self.ended = False
        self._read_more()
        if at_top and (opening := _ARRAY_START.match(self._text)):
            self._pass(opening.end())

    def next_batch(self) -> Batch:
        if len(self._text) < BATCH_CHARACTERS:
            self._read_more()
        batch = Batch(self._file.position, [], [], self._file.share)
        passed, line = 0, batch.start.line
        counted_to = 0
        while not self.ended and len(batch.lines) < BATCH_ROWS and passed < BATCH_CHARACTERS:
            row_start = self._skip_gap(passed)
            if row_start == len(self._text):
                self.ended = True
                break
            line += self._text.count("\n", counted_to, row_start)
            counted_to = row_start
            if self._text[row_start] == "]":
                passed = row_start + 1
                continue
            content, passed = self._decode(row_start)
            batch.lines.append(line)
            batch.contents.append(content)
        self._pass(passed)
        return batch

    def _skip_gap(self, index: int) -> int:
        while True:
            gap = _BETWEEN_ROWS.match(self._text, index)
            index = gap.end() if gap else index
            if index < len(self._text) or self._exhausted:
                return index
            self._read_more()

    def _decode(self, index: int) -> tuple[Content, int]:
        """The row that starts here, and where it ends."""
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, index)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or len(self._text) - error.pos < _LONGEST_CUT_WORD
                if self._exhausted or not may_go_on:
                    return self._give_up(_not_json(error)), index
                self._read_more()
            except (ValueError, RecursionError):
                return self._give_up(_TOO_DEEP), index
            else:
                # datasets reads an array of strings as texts.
                return ({"text": value} if isinstance(value, str) else _columns(value)), end

    def _give_up(self, reason: str) -> Unreadable:
        self.ended = True
        return Unreadable(f"{reason} The rest of the file was not read.")

    def _read_more(self) -> None:
        """Doubles the text, so that a long row is parsed only a few times."""
        if len(self._text) > MAX_ROW_CHARACTERS:
            raise self._file.row_too_long()
        more = self._file.read(max(BATCH_CHARACTERS, len(self._text)))
        self._exhausted = not more
        self._text += more

    def _pass(self, characters: int) -> None:
        passed, self._text = self._text[:characters], self._text[characters:]
        self._file.advance(passed, passed.count("\n"))
