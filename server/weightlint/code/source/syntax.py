"""Python text as syntax trees, also while someone is typing in it.

A file is parsed in blocks that begin at top-level statements, so a keystroke costs one block, and so does a mistake.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from weightlint.code.results import Span
from weightlint.code.source import lexing, recovery
from weightlint.project.notebook import CELL_BREAK, is_notebook

Positioned = ast.expr | ast.stmt | ast.keyword

#: Enough for one script and its imports. A tree takes some sixty times the memory of its text.
MAX_FILES_KEPT = 96
_BLOCK_START = re.compile(r"\n\r?\n(?=def |class |async def |@|if __name__|\w+ = )")
_UNINDENTED = re.compile(r"\n([^\s#@)\]].*)")
_DEFINITION = re.compile(r"(?:def|class|async def) (\w+)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")


@dataclass(frozen=True, eq=False)
class Code:
    """A block's own text. It outlives an edit elsewhere in the file."""

    text: str

    @cached_property
    def body(self) -> list[ast.stmt]:
        return recovery.statements(self.text)

    @cached_property
    def defines(self) -> str | None:
        """The name of the function or class, if it is that and no more. It need not be parsed to tell."""
        lines = _UNINDENTED.findall("\n" + lexing.without_long_strings(self.text))
        if len(lines) == 1 and (match := _DEFINITION.match(lines[0])):
            return match[1]
        return None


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
    """A file's blocks. Those that an edit left alone keep their trees."""
    blocks = _latest(path)
    if not blocks or blocks[0].text != text:
        kept = {block.code.text: block.code for block in blocks}
        parsed = []
        for start, end in _bounds(path, text):
            own = text[start:end]
            parsed.append(Block(path, text, start, end, kept.pop(own, Code(own))))
        blocks[:] = parsed
    return list(blocks)


def _block_starts(text: str, start: int, end: int) -> Iterator[int]:
    yield start
    code_start = start
    strings = [(start + first, start + last) for first, last in lexing.long_strings(text[start:end])]
    for code_end, string_end in [*strings, (end, end)]:
        for gap in _BLOCK_START.finditer(text, code_start, code_end):
            yield gap.end()
        code_start = string_end


def _bounds(path: str, text: str) -> Iterable[tuple[int, int]]:
    breaks = []
    if is_notebook(path):
        breaks = [match.start() for match in re.finditer(CELL_BREAK, text)][1:]
    starts: list[int] = []
    for cell_start, cell_end in pairwise([0, *breaks, len(text)]):
        starts += _block_starts(text, cell_start, cell_end)
    return pairwise([*starts, len(text)])
