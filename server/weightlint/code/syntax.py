"""Python text as syntax trees, also while someone is typing in it.

A file is parsed in blocks that begin at top-level statements, so a keystroke costs one block, and so does a mistake.
"""

import ast
import keyword
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from weightlint.code.notebook import CELL_BREAK, is_notebook
from weightlint.code.results import Span

Positioned = ast.expr | ast.stmt | ast.keyword

MAX_REPAIRS = 12
#: Enough for one script and its imports. A tree takes some sixty times the memory of its text.
MAX_FILES_KEPT = 96
_BLOCK_START = re.compile(r"\n\r?\n(?=def |class |async def |@|if __name__|\w+ = )")
_UNINDENTED = re.compile(r"\n([^\s#@)\]].*)")
_DEFINITION = re.compile(r"(?:def|class|async def) (\w+)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_ASSIGNMENT = re.compile(r"\s*([^\W\d]\w*)[^=(]*=(?!=)")


@dataclass(frozen=True, eq=False)
class Code:
    """A block's own text. It outlives an edit elsewhere in the file."""

    text: str

    @cached_property
    def body(self) -> list[ast.stmt]:
        return _statements(self.text)

    @cached_property
    def defines(self) -> str | None:
        """The name of the function or class, if it is that and no more. It need not be parsed to tell."""
        lines = _UNINDENTED.findall("\n" + "".join(self.text.split('"""')[::2]))
        found = _DEFINITION.match(lines[0]) if len(lines) == 1 else None
        return found[1] if found else None


@dataclass(frozen=True, eq=False)
class Block:
    """Some top-level statements. Their nodes count lines from the block's start."""

    path: str
    #: The whole file.
    text: str
    start: int
    end: int
    code: Code

    @property
    def body(self) -> list[ast.stmt]:
        return self.code.body

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate(map(len, _LINE.findall(self.text, self.start, self.end)), initial=self.start))

    def _offset(self, line: int, column: int) -> int:
        start, end = self._line_starts[line - 1 : line + 1]
        # `ast` counts UTF-8 bytes.
        return start + len(self.text[start:end].encode(errors="replace")[:column].decode(errors="ignore"))

    def span(self, node: Positioned) -> Span:
        end = self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Span(self.path, self._offset(node.lineno, node.col_offset), end)

    def source(self, node: Positioned) -> str:
        _, start, end = self.span(node)
        return self.text[start:end]


@lru_cache(maxsize=MAX_FILES_KEPT)
def _latest(path: str) -> list[Block]:
    """Only one parse of a file is kept, or each keystroke would leave a tree behind."""
    return []


def parse(path: str, text: str) -> list[Block]:
    blocks = _latest(path)
    if not blocks or blocks[0].text != text:
        kept = {block.code.text: block.code for block in blocks}
        parts = ((start, end, text[start:end]) for start, end in _bounds(path, text))
        blocks[:] = (Block(path, text, start, end, kept.pop(own, Code(own))) for start, end, own in parts)
    return list(blocks)


def _block_starts(text: str, start: int, end: int) -> Iterator[int]:
    yield start
    for found in _BLOCK_START.finditer(text, start, end):
        if not any(text.count(quotes, start, found.end()) % 2 for quotes in ('"""', "'''")):
            yield (start := found.end())


def _bounds(path: str, text: str) -> Iterable[tuple[int, int]]:
    breaks = [found.start() for found in re.finditer(CELL_BREAK, text)][1:] if is_notebook(path) else []
    starts = (start for cell in pairwise([0, *breaks, len(text)]) for start in _block_starts(text, *cell))
    return pairwise([*starts, len(text)])


def _statements(text: str) -> list[ast.stmt]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for _ in range(MAX_REPAIRS):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse("\n".join(lines)).body
        except SyntaxError as error:
            _repair(lines, error)
        except (ValueError, RecursionError, MemoryError):
            break
    return []


def _repair(lines: list[str], error: SyntaxError) -> None:
    """Finishes or blanks the line that the parser stopped at."""
    if header := re.match(r"expected an indented block.* on line (\d+)", error.msg):
        at = int(header[1]) - 1
        lines[at] = lines[at].partition("#")[0] + " _"
        return
    at = min(error.lineno or 1, len(lines)) - 1
    while at and not lines[at].strip():
        at -= 1
    line = lines[at]
    if error.msg == "expected ':'" and not line.endswith(":"):
        lines[at] += ":"
        return
    indent = line[: _depth(line)]
    following = next((later for later in lines[at + 1 :] if later.strip()), "")
    assigned = _ASSIGNMENT.match(line)
    if _depth(following) > len(indent) and keyword.iskeyword(re.split(r"\W", line.strip())[0]):
        stand_in = "def _():" if line.split()[0] in ("def", "class", "async") else "if _:"
    elif assigned and not keyword.iskeyword(assigned[1]):
        stand_in = f"{assigned[1]} = _"  # What the line meant to change is now unknown.
    else:
        stand_in = "_"
    lines[at] = "" if line == indent + stand_in else indent + stand_in


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
