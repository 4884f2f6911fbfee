"""What every reader yields."""

from typing import Any, NamedTuple

from weightlint.tokenizer.engine import MAX_CHARACTERS

#: A batch ends at whichever comes first.
BATCH_CHARACTERS = 2**17
BATCH_ROWS = 1024
#: A character may be written as a six-character escape.
MAX_ROW_CHARACTERS = 6 * MAX_CHARACTERS


class Position(NamedTuple):
    """Where a reader can start again."""

    #: In bytes, after decompression. A binary table needs none.
    offset: int = 0
    #: From 1. In a binary table, the row.
    line: int = 1


class Unreadable(NamedTuple):
    reason: str


#: JSON text that is yet to be parsed, a row's columns, or why there are none.
Content = str | dict[str, Any] | Unreadable


class Batch(NamedTuple):
    start: Position
    #: The line on which each row starts.
    lines: list[int]
    contents: list[Content]
    #: How much of the file has been read, from 0 to 1.
    share: float
