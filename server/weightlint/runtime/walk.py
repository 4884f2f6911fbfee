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
    #: Spelled as the top was.
    path: Path
    #: Sorted: every entry that is neither a folder nor hidden.
    names: list[str]
    #: Why it could not be listed.
    error: OSError | None = None


class Listing(NamedTuple):
    """A folder's sorted entries, without hidden ones and those of tools."""

    #: Every entry that is not a folder.
    names: list[str]
    folders: list[str]
    #: Those of `folders` that are links.
    links: set[str]
    #: Whether it is a virtual environment or a cache.
    belongs_to_tool: bool


def is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _TOOL_FOLDERS


def list_folder(path: Path) -> Listing:
    """Raises OSError where the folder cannot be listed."""
    files.stamp(path)
    with os.scandir(path) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    listing = Listing([], [], set(), any(entry.name in _TOOL_MARKS for entry in entries))
    for entry in entries:
        if is_ignored(entry.name):
            continue
        if entry.is_symlink() and os.path.isdir(entry):
            listing.folders.append(entry.name)
            listing.links.add(entry.name)
        elif entry.is_dir(follow_symlinks=False):
            listing.folders.append(entry.name)
        else:
            listing.names.append(entry.name)
    return listing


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
        try:
            listing = list_folder(path)
        except OSError as error:
            yield Folder(path, [], error)
            continue
        if path != top and listing.belongs_to_tool:
            continue
        for name in listing.folders:
            if skip(path / name):
                continue
            if name in listing.links:
                linked.append((path / name, Path(os.path.realpath(path / name))))
            else:
                direct.append((path / name, real / name))
        yield Folder(path, listing.names)
