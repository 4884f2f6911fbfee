"""The folders of a project, nearest first, without what tools keep there."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from weightlint.runtime import files

_TOOL_FOLDERS = frozenset({"__pycache__", "__MACOSX", "node_modules", "site-packages", "dist-packages"})
#: Entries that mark a virtual environment or a cache, whatever it is called.
_TOOL_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})


class Folder(NamedTuple):
    #: Spelt as the top was.
    path: Path
    #: Sorted: every entry that is neither a folder nor hidden.
    names: list[str]
    #: Why it could not be listed.
    error: OSError | None = None


def walk(top: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[Folder]:
    """Each folder once. Links are followed, as weights often live elsewhere, but last and never upwards."""
    real_top = Path(os.path.realpath(top))
    seen = set(real_top.parents)
    direct, linked = deque([(top, real_top)]), deque[tuple[Path, Path]]()
    while direct or linked:
        path, real = (direct or linked).popleft()
        if real in seen:
            continue
        seen.add(real)
        files.stamp(path)
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Folder(path, [], error)
            continue
        if path != top and any(entry.name in _TOOL_MARKS for entry in entries):
            continue
        names = []
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _TOOL_FOLDERS:
                continue
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                names.append(entry.name)
            elif skip(path / entry.name):
                continue
            elif entry.is_symlink():
                linked.append((path / entry.name, Path(os.path.realpath(entry))))
            else:
                direct.append((path / entry.name, real / entry.name))
        yield Folder(path, names)
