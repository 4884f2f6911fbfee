"""Between the client's lines and columns and our offsets, which count code points."""

import re
from bisect import bisect_right

from lsprotocol import types

# Not `splitlines`, for which a form feed or U+2028 ends a line too.
_LINE_END = re.compile(r"\r\n?|\n")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, text: str, encoding: str) -> None:
        self._text = text
        self._codec, self._unit = _CODECS[encoding]
        self._starts = [0, *(end.end() for end in _LINE_END.finditer(text))]

    def offset(self, position: types.Position) -> int:
        """A position past the end of its line, or of the text, stands for that end."""
        if position.line >= len(self._starts):
            return len(self._text)
        start = self._starts[position.line]
        # No character is shorter than one unit, so this much of the line is enough.
        head = _LINE_END.split(self._text[start : start + position.character], maxsplit=1)[0]
        units = head.encode(self._codec, "replace")[: position.character * self._unit]
        return start + len(units.decode(self._codec, "ignore"))

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        head = self._text[self._starts[line] : offset]
        return types.Position(line, len(head.encode(self._codec, "replace")) // self._unit)

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))
