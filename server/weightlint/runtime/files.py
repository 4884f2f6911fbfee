"""Reading files so that each result knows which files it came from.

Every look at the disk goes through here and leaves a stamp with whoever is recording. A cache, an open
document or a long read can then ask whether anything that it saw has changed, without listing what that was.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from weightlint.records import UsageError
from weightlint.wording import quoted

AnyPath = str | os.PathLike[str]


class Stamp(NamedTuple):
    """A file's identity. A folder's changes when an entry comes or goes."""

    mode: int
    size: int
    inode: int
    modified_ns: int
    #: Catches a rewrite that restores the modification time, as `cp -p` and rsync do.
    changed_ns: int


#: By absolute path; None where nothing was there.
Stamps = dict[str, Stamp | None]

_recorder: ContextVar[Stamps | None] = ContextVar("recorder", default=None)


def stat_now(path: AnyPath) -> Stamp | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


_looker: ContextVar[Callable[[AnyPath], Stamp | None]] = ContextVar("looker", default=stat_now)


@contextmanager
def looking_through(looker: Callable[[AnyPath], Stamp | None]) -> Iterator[None]:
    """Within the block, stamps come from a function that may remember them."""
    token = _looker.set(looker)
    try:
        yield
    finally:
        _looker.reset(token)


def peek(path: AnyPath) -> Stamp | None:
    """The path's identity, on which nothing comes to depend."""
    return _looker.get()(path)


def stamp(path: AnyPath) -> Stamp | None:
    """The path's identity now, on which the running computation depends from here on."""
    found = peek(path)
    if (seen := _recorder.get()) is not None:
        # Not abspath, which would collapse `link/..`.
        seen.setdefault(os.fspath(path) if os.path.isabs(path) else os.path.join(os.getcwd(), path), found)
    return found


def depend_on(stamps: Mapping[str, Stamp | None]) -> None:
    if (seen := _recorder.get()) is not None:
        for path, found in stamps.items():
            seen.setdefault(path, found)


@contextmanager
def recording() -> Iterator[Stamps]:
    """Collect the stamps of all that the block looks at. An enclosing block gets them too."""
    stamps: Stamps = {}
    token = _recorder.set(stamps)
    try:
        yield stamps
    finally:
        _recorder.reset(token)
        depend_on(stamps)


def unchanged(stamps: Mapping[str, Stamp | None]) -> bool:
    return all(peek(path) == found for path, found in stamps.items())


def differences(before: Stamps, after: Stamps) -> set[str]:
    """The paths that both have, with different stamps."""
    return {path for path in before.keys() & after.keys() if before[path] != after[path]}


def identity(path: AnyPath) -> str:
    """One spelling for a path, whatever links lead to its folder."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.normcase(os.path.join(_real_folder(folder), name))


_real_folder = lru_cache(maxsize=4096)(os.path.realpath)


def exists(path: AnyPath) -> bool:
    return stamp(path) is not None


def is_file(path: AnyPath) -> bool:
    return (found := stamp(path)) is not None and stat.S_ISREG(found.mode)


def is_dir(path: AnyPath) -> bool:
    return (found := stamp(path)) is not None and stat.S_ISDIR(found.mode)


def existing(path: AnyPath) -> Path:
    """A path that a user named, or a UsageError. Links are kept: in the Hub cache only they have names."""
    named = Path(os.path.expanduser(path))
    if not os.fspath(path) or not exists(named):
        raise UsageError(f"{quoted(os.fspath(path))} {_why_absent(named)}.")
    return named


def _why_absent(path: Path) -> str:
    try:
        return (
            "is a link to something that does not exist" if stat.S_ISLNK(os.lstat(path).st_mode) else "does not exist"
        )
    except PermissionError:
        return "is in a folder that you have no permission to enter"
    except (OSError, ValueError):
        return "does not exist"


def entries(folder: AnyPath) -> list[str]:
    """The sorted names in a folder; none if it cannot be listed."""
    stamp(folder)
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def open_binary(path: AnyPath, buffering: int = -1) -> BinaryIO:
    """Raises OSError as `open` does, and for a pipe or device, which would block for ever."""
    if (identity := stamp(path)) and not stat.S_ISREG(identity.mode):
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    return open(path, "rb", buffering=buffering)


def read_bytes(path: AnyPath) -> bytes:
    with open_binary(path) as file:
        return file.read()


def read_text(path: AnyPath) -> str:
    """UTF-8 without its byte order mark; line ends stay as they are."""
    return read_bytes(path).decode("utf-8-sig", errors="replace")
