"""A notebook's code cells as one Python text, in which each cell keeps its length."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

#: Goes before each cell, so that a mistake in one spoils no other.
CELL_BREAK = "\f\n"
#: Cell magics whose body is still Python that runs here.
_PYTHON_CELL = re.compile(r"\s*%%(time|timeit|capture|prun|debug)\b")
#: IPython's own lines: `%magic`, `!command`, either after `name =`, and `name?`. None lies within a long string.
_ESCAPE = re.compile(
    r"(?P<quotes>\"{3}|'{3})(?s:.*?)(?P=quotes)|"
    r"^(?P<indent>[ \t]*)(?:(?P<timer>%time )|(?P<target>\w[\w, ]*=[ \t]*)?"
    r"(?:%%?[a-zA-Z]|!(?!=))(?:\\\r?\n|[^\r\n])*|(?:\?\??[\w.]+|[\w.]+\?\??)(?=\s*$))",
    re.MULTILINE,
)
#: What such a line does to later loads, said in Python. It goes before the cell, where there is room.
_EFFECTS = {
    re.compile(r"(?m)^[ \t]*(%cd\b|%pushd\b|cd +[\w./~])"): "import os; os.chdir(_)\n",
    re.compile(r"(?m)^[ \t]*((\w+ *= *)?!(?!=)|%%(bash|sh|script)\b|%(run|cp|mv)\b)"): "import os; os.system(_)\n",
    re.compile(r"\A[\r\n]*[ \t]+[^\s#]"): "if True:\n",  # IPython strips a first line's indent from the whole cell.
}
_SOURCE_KEY = re.compile(r'"source"\s*:\s*')
_STRING_BODY = re.compile(r'"((?:[^"\\]|\\.)*)"')
_CHARACTER = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.IGNORECASE)


class Malformed(Exception):
    """The JSON is not laid out as a notebook."""


class Cell(NamedTuple):
    #: From 1, among cells of every kind.
    number: int
    text: str
    #: Where the value of its `source` stands in the `.ipynb` file.
    stored: slice


class Joined(NamedTuple):
    text: str
    starts: tuple[int, ...]

    def locate(self, offset: int) -> tuple[int, int]:
        """The index of a cell, and the offset within it."""
        index = max(bisect_right(self.starts, offset) - 1, 0)
        return index, max(offset - self.starts[index], 0)


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def source(stored: str) -> str:
    """The Python of an `.ipynb` file; none if it is malformed or in another language."""
    return join(cell.text for cell in cells(stored)).text


def join(texts: Iterable[str]) -> Joined:
    whole, starts = "", []
    for text in texts:
        whole += CELL_BREAK + "".join(effect for pattern, effect in _EFFECTS.items() if pattern.search(text))
        starts.append(len(whole))
        whole += _as_python(text) + "\n"
    return Joined(whole, tuple(starts))


def holds_python(stored: str) -> bool:
    """False for another language, and for an empty file. Raises JSONDecodeError or Malformed for the unreadable."""
    return bool(stored.strip()) and _python_cells(stored) is not None


def cells(stored: str) -> list[Cell]:
    """The code cells; none if the notebook is malformed or in another language."""
    try:
        return _python_cells(stored) or []
    except (json.JSONDecodeError, Malformed):
        return []


def _python_cells(stored: str) -> list[Cell] | None:
    code_cells, position = [], 0
    try:
        notebook = json.loads(stored)
        kernel = (notebook.get("metadata") or {}).get("kernelspec") or {}
        if not (kernel.get("language") or "python").lower().startswith("python"):
            return None
        for number, cell in enumerate(notebook["cells"], 1):
            span = _find_source(stored, position, cell["source"])
            position = span.stop
            if cell["cell_type"] == "code":
                code_cells.append(Cell(number, "".join(cell["source"]), span))
    except json.JSONDecodeError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Malformed from None
    return code_cells


def stored_offset(stored: str, cell: Cell, offset: int) -> int:
    """Where a cell's character stands in the `.ipynb` file, for tools that point at lines of files."""
    for piece in _STRING_BODY.finditer(stored, cell.stored.start, cell.stored.stop):
        for character in _CHARACTER.finditer(stored, *piece.span(1)):
            if (offset := offset - 1) < 0:
                return character.start()
    return int(cell.stored.start)


def _find_source(stored: str, position: int, wanted: object) -> slice:
    """Outputs and metadata may have a `source` too, so the value must agree."""
    for key in _SOURCE_KEY.finditer(stored, position):
        value, end = json.JSONDecoder().raw_decode(stored, key.end())
        if value == wanted:
            return slice(key.end(), end)
    return slice(position, position)


def _as_python(text: str) -> str:
    if text.lstrip().startswith("%%") and not _PYTHON_CELL.match(text):
        return " " * len(text)
    return _ESCAPE.sub(_stand_in, text)


def _stand_in(escape: re.Match[str]) -> str:
    """`_` is an unknown value, and keeps a block from being empty."""
    if escape["quotes"]:
        return escape[0]
    return f"{escape['indent']}{escape['target'] or ''}{'_;' if escape['timer'] else '_'}".ljust(len(escape[0]))
