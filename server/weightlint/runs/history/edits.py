"""How a source file has changed since a run. It works on lines, so the file need not parse now."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

#: Where Python ends a line.
LINE_END = re.compile(r"\r\n|\r|\n")
_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\s*#.*""")
_OUTPUT = re.compile(r"\s*(print|log(ger|ging)?\.\w+)\(.*\)$")
#: New code of these kinds does nothing until other code is changed to use it.
_DECLARATION = re.compile(r"\s*(def |class |@|import |from |[\w.]+\.add_argument\()")


@dataclass(frozen=True)
class Region:
    """The part of one file that something depends on. Lines count from 1."""

    lines: frozenset[int] = frozenset()
    #: New code matters if it follows one of these lines,
    gaps: frozenset[int] = frozenset()
    #: or if it comes before the line `end` and assigns to one of these variables, or hands it to a call.
    variables: frozenset[str] = frozenset()
    end: int = 0


class _Line(NamedTuple):
    number: int
    code: str


class _Change(NamedTuple):
    #: The number of the old line before it.
    after: int
    old: list[_Line]
    new: list[_Line]


class Edits:
    """The difference between two texts, less comments, empty lines and printing."""

    def __init__(self, old_text: str, new_text: str) -> None:
        old, new = list(_code_lines(old_text)), list(_code_lines(new_text))
        self._old_lines = LINE_END.split(old_text)
        self._new_numbers: dict[int, int] = {}
        self._changes: list[_Change] = []
        matcher = difflib.SequenceMatcher(None, [line.code for line in old], [line.code for line in new])
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            before, now = old[old_start:old_end], new[new_start:new_end]
            if kind == "equal":
                self._new_numbers.update((was.number, line.number) for was, line in zip(before, now, strict=True))
            else:
                after = old[old_start - 1].number if old_start else 0
                self._changes.append(_Change(after, before, now))

    def old_line(self, number: int) -> str:
        return "".join(self._old_lines[number - 1 : number])

    def new_number(self, old_number: int) -> int | None:
        """Where a line is now. One that was edited is known by its likeness."""
        if old_number in self._new_numbers:
            return self._new_numbers[old_number]
        for change in self._changes:
            for line in change.old:
                if line.number == old_number:
                    numbers = {new.code: new.number for new in change.new}
                    alike = difflib.get_close_matches(line.code, numbers, n=1)
                    return numbers[alike[0]] if alike else None
        return None

    def touch(self, region: Region) -> bool:
        return any(_touches(change, region) for change in self._changes)


#: Each keystroke asks several times.
edits_between = lru_cache(maxsize=32)(Edits)


def _code_lines(text: str) -> Iterator[_Line]:
    for number, line in enumerate(LINE_END.split(text), 1):
        code = _COMMENT.sub(r"\1", line) if "#" in line else line
        code = code.rstrip()
        if code and not _OUTPUT.match(code):
            yield _Line(number, code)


def _touches(change: _Change, region: Region) -> bool:
    if any(line.number in region.lines for line in change.old):
        return True
    if not change.new:
        return False
    if not change.old and change.after in region.gaps:
        return not _DECLARATION.match(change.new[0].code)
    if change.after >= region.end:
        return False
    return any(_may_change(line.code, region.variables) for line in change.new)


def _may_change(code: str, variables: frozenset[str]) -> bool:
    if ".load_state_dict(" in code or _DECLARATION.match(code):
        return False
    subject = re.match(r"\s*(?:del )?(\w+)[\w.]*(?:\((\w+))?", code)
    return subject is not None and not variables.isdisjoint(subject.groups())
