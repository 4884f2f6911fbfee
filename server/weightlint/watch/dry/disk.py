"""Keeps a dry run from changing or removing a file that was there before it.

A write to such a file goes to a copy in the scratch folder. New files are really made, since programs read them back,
and are listed in a journal, from which `weightlint run` removes them at the end.
"""

from __future__ import annotations

import builtins
import io
import json
import os
import shutil
import stat
import tempfile
from functools import partial
from typing import Any, ClassVar

from ..patching import when_imported, wrap

#: In the scratch folder: a JSON string on each line, the path of a file or folder that the run made.
JOURNAL = "made.jsonl"
_WRITING = os.O_WRONLY | os.O_RDWR
_open = io.open


class Disk:
    installed: ClassVar[Disk]

    def __init__(self, scratch: str) -> None:
        self._scratch = os.path.realpath(scratch)
        self._journal = os.path.join(scratch, JOURNAL)
        #: For a file that was there, the copy that has taken the run's writes.
        self._copies: dict[str, str] = {}
        #: What the program believes to have removed.
        self._removed: set[str] = set()
        #: What it believes to have saved with torch or safetensors, by path.
        self.unsaved: dict[str, Any] = {}

    def install(self) -> None:
        Disk.installed = self
        # Not a function, which unlike a built-in would bind where a class keeps it.
        builtins.open = io.open = partial(self._open, _open)
        for name, around in {
            "open": self._open_descriptor,
            "mkdir": self._make_folder,
            "remove": self._remove,
            "unlink": self._remove,
            "rmdir": self._remove,
            "rename": self._rename,
            "replace": self._rename,
            "symlink": self._link,
            "link": self._link,
            "truncate": self._change,
            "chmod": self._change,
            "utime": self._change,
        }.items():
            _wrap_builtin(name, around)
        wrap(shutil, "rmtree", self._remove_tree)
        wrap(shutil, "copyfile", self._copy)
        when_imported("pathlib", _redirect_pathlib)
        when_imported("sqlite3", lambda sqlite3: wrap(sqlite3, "connect", self._connect))

    def pretend_to_save(self, path: Any, content: Any) -> None:
        self.unsaved[_real(path)] = content

    def saved_at(self, path: Any) -> Any:
        return self.unsaved.get(_real(path)) if is_path(path) else None

    def path_for(self, file: Any, mode: str) -> Any:
        """What to open in this mode, in place of the file."""
        if "x" in mode and os.path.lexists(file) and not self._is_removed(_real(file)):
            return file  # It fails, as it would in a real run.
        if set(mode) & set("wax+"):
            return self._for_writing(file, keeps_content=not set(mode) & set("wx"))
        return self._for_reading(file)

    def _was_there(self, path: str) -> bool:
        return os.path.lexists(path) and not path.startswith(self._scratch) and path not in self._made()

    def _made(self) -> set[str]:
        """Read each time, as the command's other processes add to it."""
        with _open(self._journal, encoding="utf-8") as journal:
            return set(map(json.loads, journal))

    def _note(self, path: str) -> None:
        if not path.startswith(self._scratch):
            with _open(self._journal, "a", encoding="utf-8") as journal:
                journal.write(json.dumps(path) + "\n")

    def _for_writing(self, file: Any, keeps_content: bool) -> Any:
        path = _real(file)
        if path in self._copies:
            return self._copies[path]
        if not os.path.lexists(path):
            self._note(path)
            return file
        if not stat.S_ISREG(os.stat(path).st_mode) or not self._was_there(path):
            return file
        copy = self._copies[path] = self._place_for(path)
        if keeps_content and not self._is_removed(path):
            with _open(path, "rb") as source, _open(copy, "wb") as target:
                shutil.copyfileobj(source, target)
        return copy

    def _place_for(self, path: str) -> str:
        return os.path.join(tempfile.mkdtemp(dir=self._scratch), os.path.basename(path))

    def _for_reading(self, file: Any) -> Any:
        return self._copies.get(_real(file), file) if self._copies else file

    def _is_removed(self, path: str) -> bool:
        return any(path == removed or path.startswith(removed + os.sep) for removed in self._removed)

    def _open(self, open_file: Any, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if is_path(file) and not options.get("opener"):  # An opener decides the path itself, and calls `os.open`.
            file = self.path_for(file, mode)
        return open_file(file, mode, *arguments, **options)

    def _open_descriptor(self, open_file: Any, path: Any, flags: int, *arguments: Any, **options: Any) -> Any:
        is_bound_to_fail = flags & os.O_EXCL and os.path.lexists(path)
        if flags & (_WRITING | os.O_TRUNC | os.O_CREAT) and not is_bound_to_fail:
            path = self._for_writing(path, keeps_content=not flags & os.O_TRUNC)
        return open_file(path, flags, *arguments, **options)

    def _connect(self, connect: Any, database: Any, *arguments: Any, **options: Any) -> Any:
        if database and not os.fsdecode(database).startswith((":memory:", "file:")):
            database = self._for_writing(database, keeps_content=True)
        return connect(database, *arguments, **options)

    def _make_folder(self, make: Any, path: Any, *arguments: Any, **options: Any) -> None:
        if os.path.isdir(path) and self._is_removed(_real(path)):
            return
        make(path, *arguments, **options)
        self._note(_entry(path))

    def _remove(self, remove: Any, path: Any, **options: Any) -> None:
        if options.get("dir_fd") is not None:  # Its whole path is unknown, so it may have been there.
            return
        if self._was_there(_entry(path)):
            self._removed.add(_entry(path))
        elif self.unsaved.pop(_real(path), None) is None:
            remove(path, **options)

    def _remove_tree(self, remove_tree: Any, path: Any, *arguments: Any, **options: Any) -> None:
        if os.path.isdir(path):
            self._removed.add(_real(path))  # Even a new folder may hold older files, moved there natively.
        else:
            remove_tree(path, *arguments, **options)

    def _rename(self, rename: Any, src: Any, dst: Any, **options: Any) -> None:
        source, target = _entry(src), _entry(dst)
        if any(value is not None for value in options.values()):
            return
        if source in self.unsaved:
            self.unsaved[target] = self.unsaved.pop(source)
        elif self._was_there(source):
            self._removed.add(source)
            self._copies.pop(target, None)
        elif self._was_there(target):
            if os.path.isfile(source):
                self._copies[target] = self._place_for(target)
                shutil.move(source, self._copies[target])
        else:
            made = [path for path in self._made() if path.startswith(source + os.sep)]
            rename(src, dst)
            for path in (source, *made):
                self._note(target + path[len(source) :])

    def _copy(self, copy: Any, src: Any, dst: Any, **options: Any) -> Any:
        if _real(src) not in self.unsaved:
            copy(src, self._for_writing(dst, keeps_content=False), **options)
        else:
            self.unsaved[_real(dst)] = self.unsaved[_real(src)]
        return dst

    def _link(self, link: Any, src: Any, dst: Any, *arguments: Any, **options: Any) -> None:
        if self._is_removed(_entry(dst)) and os.path.lexists(dst):
            return
        if link.__name__ == "link":  # A write through a hard link would change the older file.
            shutil.copyfile(src, dst)
            return
        link(src, dst, *arguments, **options)
        self._note(_entry(dst))

    def _change(self, change: Any, path: Any, *arguments: Any, **options: Any) -> None:
        if not is_path(path) or not (self._was_there(_real(path)) or _real(path) in self.unsaved):
            change(path, *arguments, **options)


def _wrap_builtin(name: str, around: Any) -> None:
    original = getattr(os, name)
    replacement = partial(around, original)
    setattr(os, name, replacement)
    # Code asks these sets whether a function takes an option.
    for functions in (os.supports_follow_symlinks, os.supports_fd):
        if original in functions:
            functions.add(replacement)


def _redirect_pathlib(pathlib: Any) -> None:
    """Up to Python 3.10 it keeps the functions that it found when it was imported."""
    accessor = getattr(pathlib, "_NormalAccessor", None)
    for name in ("open", "mkdir", "unlink", "rmdir", "rename", "replace", "chmod") if accessor else ():
        is_text = name == "open" and getattr(accessor, name) is _open
        setattr(accessor, name, staticmethod(io.open if is_text else getattr(os, name)))


def is_path(value: Any) -> bool:
    return isinstance(value, (str, bytes, os.PathLike))


def _real(path: Any) -> str:
    return os.path.realpath(os.fsdecode(path))


def _entry(path: Any) -> str:
    """The link itself, where the path is one."""
    folder, name = os.path.split(os.path.abspath(os.fsdecode(path)))
    return os.path.join(os.path.realpath(folder), name)
