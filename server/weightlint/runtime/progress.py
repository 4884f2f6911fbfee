"""Long work says how far it is; whoever started it decides how that is shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Takes a title, the work done and the whole, in any one unit.
Listener = Callable[[str, int, int], None]

_listeners: list[Listener] = []


def report(title: str, done: int, total: int) -> None:
    """Cheap enough to call for each chunk. Raises Cancelled where the work is no longer wanted."""
    if _listeners:
        _listeners[-1](title, done, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
