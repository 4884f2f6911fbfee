"""A text file of rows, compressed or not, that can be entered at any byte."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from weightlint.datasets.reading.batch import MAX_ROW_CHARACTERS, Position
from weightlint.records import UsageError, WeightlintError
from weightlint.runtime import files
from weightlint.wording import quoted

_GZIP = b"\x1f\x8b"


class TextFile:
    """Bytes that are not UTF-8 become lone surrogates, so that they spoil only their own row."""

    def __init__(self, name: str, stored: BinaryIO, start: Position) -> None:
        self.name = name
        self._stored = stored
        self._size = os.fstat(stored.fileno()).st_size
        is_compressed = stored.read(len(_GZIP)) == _GZIP
        stored.seek(0)
        content = gzip.GzipFile(fileobj=stored) if is_compressed else stored
        offset = start.offset
        if offset == 0 and content.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
            offset = len(codecs.BOM_UTF8)
        content.seek(offset)
        self._text = io.TextIOWrapper(content, "utf-8", "surrogateescape", newline="")
        #: Of the first character that has not been passed.
        self.position = Position(offset, start.line)

    @property
    def share(self) -> float:
        return min(self._stored.tell() / max(self._size, 1), 1.0)

    def read(self, characters: int) -> str:
        return self._text.read(characters)

    def lines(self) -> Iterator[str]:
        """Each is passed as it is yielded."""
        while line := self._text.readline(MAX_ROW_CHARACTERS):
            if len(line) == MAX_ROW_CHARACTERS:
                raise self.row_too_long()
            self.advance(line, 1)
            yield line

    def advance(self, text: str, lines: int) -> None:
        """Passes text that has been read."""
        size = len(text) if text.isascii() else len(text.encode("utf-8", "surrogateescape"))
        self.position = Position(self.position.offset + size, self.position.line + lines)

    def row_too_long(self) -> UsageError:
        place = f"The row at line {self.position.line:,} of {quoted(self.name)}"
        return UsageError(f"{place} is past the limit of {MAX_ROW_CHARACTERS:,} characters.")


@contextmanager
def open_text(path: Path, start: Position) -> Iterator[TextFile]:
    with files.open_binary(path) as stored:
        try:
            yield TextFile(path.name, stored, start)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            message = f"{quoted(path.name)} is a cut or damaged gzip file ({error}). Download or compress it again."
            raise WeightlintError(message) from None
