"""What `check` and the editor must agree on: which scripts there are, their roots, and which problems are shown."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from weightlint.project.settings import settings_for
from weightlint.runtime import files
from weightlint.runtime.walk import Folder, walk

#: How far we look around a file for its callers, or for weights to offer. A folder that `check` is given has no limit.
MAX_FOLDERS = 5000
MAX_SCRIPTS = 3000

_PROJECT_MARKS = ("pyproject.toml", "setup.py", ".git")


def roots_for(folder: Path, bases: Iterable[Path]) -> tuple[Path, ...]:
    """Where a folder's scripts may be run from: the `bases` that hold it, their project's top, and configured roots."""
    around = [base for base in bases if folder.is_relative_to(base)]
    known = [*around, *filter(None, [project_top(folder)])] or [folder]
    return tuple(dict.fromkeys([*known, *settings_for(folder).roots]))


def included(top: Path) -> Iterator[Folder]:
    """The walk, less what the project's settings exclude."""
    settings = settings_for(Path(os.path.abspath(top)))
    for folder in walk(top, settings.excludes):
        names = (name for name in folder.names if not settings.excludes(os.path.join(folder.path, name)))
        yield folder._replace(names=list(names)) if settings.exclude else folder


def is_script(name: str) -> bool:
    return name.lower().endswith((".py", ".ipynb"))


def scripts_in(folder: Folder) -> list[Path]:
    return [folder.path / name for name in folder.names if is_script(name)]


def scripts_under(top: Path) -> list[Path]:
    """The nearest first, within the limits."""
    folders = islice(included(top), MAX_FOLDERS)
    return list(islice((script for folder in folders for script in scripts_in(folder)), MAX_SCRIPTS))


def is_shown(code: str, path: str) -> bool:
    settings = settings_for(Path(os.path.abspath(path)).parent)
    return code not in settings.ignore and not settings.excludes(path)


def project_top(folder: Path) -> Path | None:
    for top in (folder, *folder.parents):
        # Only a peek: the stamp of `.git` changes with every commit, and nothing here depends on that.
        if any(files.peek(top / mark) for mark in _PROJECT_MARKS):
            return top
    return None
