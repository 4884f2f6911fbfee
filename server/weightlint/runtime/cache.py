"""Results that are kept for as long as the files behind them stay the same."""

import os
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from itertools import islice
from typing import Generic, ParamSpec, TypeVar

from weightlint.runtime import files

P = ParamSpec("P")
T = TypeVar("T")

#: How many entries a new one may outdate. A cache that has more holds small values.
_RECENT = 32


class Cache(Generic[T]):
    """Holds the `size` entries that were used last."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, tuple[T, files.Stamps]] = OrderedDict()

    def __getitem__(self, key: Hashable) -> T:
        """Raises KeyError also where one of the entry's files has changed."""
        value, stamps = self._entries.pop(key)
        if not files.unchanged(stamps):
            raise KeyError(key)
        self._entries[key] = value, stamps
        files.depend_on(stamps)
        return value

    def put(self, key: Hashable, value: T, stamps: files.Stamps) -> None:
        """Older entries that saw one of these files differently go, or each save of a checkpoint would stay alive."""
        for other, (_, seen) in list(islice(reversed(self._entries.items()), _RECENT)):
            if any(seen.get(path, found) != found for path, found in stamps.items()):
                del self._entries[other]
        self._entries[key] = value, stamps
        while len(self._entries) > self._size:
            self._entries.popitem(last=False)


def cached(size: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Like `lru_cache`, for a function that looks at the disk through `files`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        cache: Cache[T] = Cache(size)

        @wraps(function)
        def lookup(*args: P.args, **kwargs: P.kwargs) -> T:
            key = (os.getcwd(), args, tuple(kwargs.items()))  # Arguments may be relative paths.
            try:
                return cache[key]
            except KeyError:
                pass
            with files.recording() as stamps:
                value = function(*args, **kwargs)
            cache.put(key, value, stamps)
            return value

        return lookup

    return decorate
