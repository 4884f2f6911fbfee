"""Taking turns among more paths than can be polled at once."""

import os
import stat
from bisect import bisect_left, bisect_right
from itertools import zip_longest

from weightlint.runtime import files


class _Ring:
    """Sorted paths, and a place among them that outlasts changes to the list."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.last_taken = ""

    def upcoming(self, count: int) -> list[str]:
        start = bisect_right(self.paths, self.last_taken)
        to_the_end = self.paths[start : start + count]
        return to_the_end + self.paths[: min(start, count - len(to_the_end))]

    def between(self, low: str, high: str) -> list[str]:
        return self.paths[bisect_left(self.paths, low) : bisect_left(self.paths, high)]


class Rotation:
    """Files, folders and absent paths get equal shares, so that a crowd of one sort does not hold up the others."""

    def __init__(self) -> None:
        self._files, self._folders, self._absent = self._rings = _Ring(), _Ring(), _Ring()

    @property
    def file_count(self) -> int:
        return len(self._files.paths)

    def follow(self, stamps: files.Stamps) -> None:
        """Replaces the paths."""
        for ring in self._rings:
            ring.paths = []
        for path in sorted(stamps):
            if not os.path.isabs(path):  # An address on the Hub.
                continue
            stamp = stamps[path]
            if stamp is None:
                self._absent.paths.append(path)
            elif stat.S_ISDIR(stamp.mode):
                self._folders.paths.append(path)
            else:
                self._files.paths.append(path)

    def take(self, count: int) -> list[str]:
        """The next paths, each at most once."""
        taken: list[str] = []
        for row in zip_longest(*(ring.upcoming(count) for ring in self._rings)):
            for ring, path in zip(self._rings, row, strict=True):
                if path and len(taken) < count:
                    ring.last_taken = path
                    taken.append(path)
        return taken

    def __contains__(self, path: str) -> bool:
        return any(ring.between(path, path + "\0") for ring in self._rings)

    def under(self, folder: str) -> list[str]:
        after_separator = chr(ord(os.sep) + 1)
        return [path for ring in self._rings for path in ring.between(folder + os.sep, folder + after_separator)]
