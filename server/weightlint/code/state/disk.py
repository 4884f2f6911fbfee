"""The disk as the running code would see it: where a path leads, and what the code has done to it so far."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from weightlint.code.domain.abstract import Const, List, Pattern, Value
from weightlint.project.notebook import is_notebook
from weightlint.project.sources import Project
from weightlint.runtime import files


class Located(NamedTuple):
    path: str
    #: Another root has a different file of this name.
    ambiguous: bool


def path_text(value: Value | None) -> str | None:
    """The path that a value spells, if it is known and could be one."""
    if isinstance(value, Const) and isinstance(value.value, str | PurePath):
        text = os.fspath(value.value)
        return text if 0 < len(text) < 4096 and "\0" not in text else None
    return None


class Disk:
    def __init__(self, script: str, project: Project) -> None:
        roots, folder = [os.fspath(root) for root in project.roots], os.path.dirname(script)
        #: The folders that the script may be run from.
        self.bases = list(dict.fromkeys([*roots, folder]))
        self.root = self.bases[0]
        self.cwd = folder if is_notebook(script) else self.root
        #: After `os.chdir`, nobody knows where a relative path leads.
        self.moved = False
        #: Globs of paths whose contents the code has replaced, may have created, and has asked about.
        self.written: set[str] = set()
        self.created: set[str] = set()
        self.examined: set[str] = set()

    def candidates(self, text: str) -> list[str]:
        if os.path.isabs(text):
            return [os.path.normpath(text)]
        return [] if self.moved else [os.path.normpath(os.path.join(base, text)) for base in self.bases]

    def locate(self, text: str) -> Located | None:
        found = {stamp: path for path in reversed(self.candidates(text)) if (stamp := files.stamp(path))}
        if not found:
            return None
        return Located(next(path for path in self.candidates(text) if files.exists(path)), len(found) > 1)

    def name(self, path: str) -> str:
        """For a message."""
        inside = PurePath(path).is_relative_to(self.root) and path != self.root
        return PurePath(path).relative_to(self.root).as_posix() if inside else path

    def note(self, record: set[str], *values: Value) -> None:
        record.update(glob for value in values for glob in _globs(value))

    def has(self, record: set[str], text: str) -> bool:
        """Whether the record covers the path or a folder that holds it."""
        places = {
            os.fspath(place)
            for path in (text, *self.candidates(text))
            for place in (PurePath(path), *PurePath(path).parents)
        }
        relative = {os.path.relpath(place, base) for place in places for base in self.bases if place.startswith(base)}
        places = (places | relative) - {os.curdir}
        return bool(places & record) or any(fnmatchcase(one, glob) for glob in record if "*" in glob for one in places)


def _globs(value: Value) -> Iterator[str]:
    if text := value.glob if isinstance(value, Pattern) else path_text(value):
        yield os.path.normpath(text)
    elif isinstance(value, List):
        yield from (os.path.normpath(text) for item in value.slots.values() if (text := path_text(item)))
