"""The disk as the running code would see it: where a path leads, and what the code has done to it so far."""

import os
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from weightlint.code.domain.abstract import Const, List, Pattern, Value
from weightlint.project.notebook import is_notebook
from weightlint.project.sources import Project
from weightlint.runtime import files

MAX_PATH_LENGTH = 4096
ANY_PATH = Pattern("*")


class Located(NamedTuple):
    """An existing file or folder."""

    path: str
    #: Another root has a different file of this name.
    ambiguous: bool


def path_text(value: Value | None) -> str | None:
    """The path that a value spells, if it is known and could be one."""
    if not (isinstance(value, Const) and isinstance(value.value, str | PurePath)):
        return None
    text = os.fspath(value.value)
    if not 0 < len(text) < MAX_PATH_LENGTH or "\0" in text:
        return None
    return text


class Disk:
    """Resolves the code's paths. Its records hold paths and globs; `note` adds to one, and `has` asks one."""

    def __init__(self, script: str, project: Project, note: Callable[[set[str], Iterable[str]], None]) -> None:
        self._note = note
        folder = os.path.dirname(script)
        #: The folders that the script may be run from.
        self.bases = list(dict.fromkeys([*map(os.fspath, project.roots), folder]))
        self.root = self.bases[0]
        self.cwd = folder if is_notebook(script) else self.root
        #: The paths whose contents the code has replaced.
        self.written: set[str] = set()
        #: Those that it may have created.
        self.created: set[str] = set()
        #: Those that it has asked about.
        self.examined: set[str] = set()
        #: The folders that it has changed into. After that, nobody knows where a relative path leads.
        self.entered: set[str] = set()

    def start_in(self, folder: str) -> None:
        """The working directory is known."""
        self.bases = [folder]
        self.cwd = folder

    def candidates(self, text: str) -> list[str]:
        """The absolute paths that a path may mean, likeliest first."""
        if os.path.isabs(text):
            return [os.path.normpath(text)]
        if self.entered:
            return []
        return [os.path.normpath(os.path.join(base, text)) for base in self.bases]

    def locate(self, text: str) -> Located | None:
        """The first of the candidates that exists."""
        by_stamp: dict[object, str] = {}
        for path in self.candidates(text):
            if stamp := files.stamp(path):
                by_stamp.setdefault(stamp, path)
        existing = list(by_stamp.values())
        if not existing:
            return None
        return Located(existing[0], ambiguous=len(existing) > 1)

    def name(self, path: str) -> str:
        """What a message calls the path."""
        if path == self.root or not PurePath(path).is_relative_to(self.root):
            return path
        return PurePath(path).relative_to(self.root).as_posix()

    def note(self, record: set[str], *values: Value) -> None:
        """Adds the paths among the values to a record."""
        for value in values:
            self._note(record, map(os.path.normpath, _globs(value)))

    def has(self, record: set[str], text: str) -> bool:
        """Whether the record covers the path or a folder that holds it."""
        if not record:
            return False
        spellings = self._spellings(text)
        if not spellings.isdisjoint(record):
            return True
        globs = [entry for entry in record if "*" in entry]
        return any(fnmatchcase(spelling, glob) for glob in globs for spelling in spellings)

    def _spellings(self, text: str) -> set[str]:
        """The path and the folders around it, both absolute and relative to each base."""
        spellings: set[str] = set()
        for path in map(PurePath, (text, *self.candidates(text))):
            spellings.update(map(os.fspath, (path, *path.parents)))
        for spelling in list(spellings):
            for base in self.bases:
                if spelling.startswith(base):
                    spellings.add(os.path.relpath(spelling, base))
        return spellings - {os.curdir}


def _globs(value: Value) -> Iterator[str]:
    if isinstance(value, Pattern):
        yield value.glob
    elif text := path_text(value):
        yield text
    elif isinstance(value, List):
        yield from filter(None, map(path_text, value.slots.values()))
