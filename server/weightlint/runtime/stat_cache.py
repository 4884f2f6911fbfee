"""Fewer `stat` calls for work that repeats at each keystroke, since each costs milliseconds on a network disk."""

import os
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from weightlint.runtime import files

T = TypeVar("T")

#: So many of a folder's bulk files are looked at in every job.
_CHECKED_IN_A_FOLDER = 4
#: A folder that changed more recently may change again within one tick of the disk's clock, and so keep its stamp.
_SETTLE_NS = 100_000_000
_MAX_REMEMBERED = 100_000


class _Remembered(NamedTuple):
    stamp: files.Stamp | None
    folder_stamp: files.Stamp | None


class StatCache:
    """Looks at each path once in a job, and lets an unchanged folder speak for some entries from one job to the next.

    Those entries are absent files, and all but a few of its bulk files, such as shards. A bulk file that is rewritten
    in place does not change its folder, so whoever keeps a job's result must poll its stamps, and begin a new
    `generation` when one has changed.
    """

    def __init__(self) -> None:
        self._generation = 0
        self._remembered: dict[str, _Remembered] = {}
        self._bulk_suffixes: tuple[str, ...] = ()
        self._seen_in_job: files.Stamps = {}
        self._checked_in_job: Counter[str] = Counter()

    def run(self, job: Callable[[], T], generation: int, bulk_suffixes: tuple[str, ...]) -> T:
        if generation != self._generation or len(self._remembered) > _MAX_REMEMBERED:
            self._remembered.clear()
        self._generation = generation
        self._bulk_suffixes = bulk_suffixes
        self._seen_in_job.clear()
        self._checked_in_job.clear()
        with files.looking_through(self._look):
            return job()

    def _look(self, path: files.AnyPath) -> files.Stamp | None:
        name = os.fspath(path)
        if not os.path.isabs(name):
            return files.stat_now(name)
        if name not in self._seen_in_job:
            remembered = self._remembered.get(name)
            if remembered and self._still_holds(name, remembered):
                self._seen_in_job[name] = remembered.stamp
            else:
                self._seen_in_job[name] = self._look_afresh(name)
        return self._seen_in_job[name]

    def _still_holds(self, path: str, remembered: _Remembered) -> bool:
        folder = os.path.dirname(path)
        if remembered.stamp and self._checked_in_job[folder] < _CHECKED_IN_A_FOLDER:
            self._checked_in_job[folder] += 1
            return False
        return self._look(folder) == remembered.folder_stamp

    def _look_afresh(self, path: str) -> files.Stamp | None:
        stamp = files.stat_now(path)
        self._remembered.pop(path, None)
        folder = os.path.dirname(path)
        if folder != path and (stamp is None or path.lower().endswith(self._bulk_suffixes)):
            folder_stamp = self._look(folder)
            if folder_stamp is None or time.time_ns() - folder_stamp.modified_ns > _SETTLE_NS:
                self._remembered[path] = _Remembered(stamp, folder_stamp)
        return stamp


_in_this_process = StatCache()


def run(job: Callable[[], T], generation: int, bulk_suffixes: tuple[str, ...]) -> T:
    """For a worker, which keeps one cache for all of its jobs."""
    return _in_this_process.run(job, generation, bulk_suffixes)
