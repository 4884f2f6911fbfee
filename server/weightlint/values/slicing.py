"""What is typed into a slice box, such as `[0, :8]`, as the positions that it takes."""

import re
from collections.abc import Sequence

from weightlint.formats.data import Box
from weightlint.records import UsageError
from weightlint.wording import counted, quoted

_NUMBER = r"\s*([-+]?\d{1,18})?\s*"
_SLICE = re.compile(f"{_NUMBER}:{_NUMBER}(?::{_NUMBER})?")


def parse(text: str, shape: Sequence[int]) -> Box:
    """As numpy reads it, except that steps go forwards. An index is a range of one position."""
    return tuple(_taken(item, size) for item, size in zip(_items(text, shape), shape, strict=True))


def sliced_shape(text: str, shape: Sequence[int]) -> tuple[int, ...]:
    """As numpy gives it: an index drops its axis."""
    return tuple(len(_taken(item, size)) for item, size in zip(_items(text, shape), shape, strict=True) if ":" in item)


def _items(text: str, shape: Sequence[int]) -> list[str]:
    """An index or a range for each axis."""
    items = [item.strip() for item in text.strip().removeprefix("[").removesuffix("]").replace("…", "...").split(",")]
    if not items[-1]:
        items.pop()
    if items.count("...") > 1:
        raise UsageError("A slice can have only one `...`.")
    at = items.index("...") if "..." in items else len(items)
    before, after = items[:at], items[at + 1 :]
    if (spare := len(shape) - len(before) - len(after)) < 0:
        raise UsageError(f"This tensor has {counted(len(shape), 'axis', 'axes')}, and the slice has more.")
    return [*before, *[":"] * spare, *after]


def spelled(taken: range) -> str:
    """The text that takes these positions, of which there is at least one, along an axis."""
    if len(taken) == 1:
        return str(taken[0])
    return f"{taken.start}:{taken[-1] + 1}" + f":{taken.step}" * (taken.step > 1)


def _taken(item: str, size: int) -> range:
    if found := _SLICE.fullmatch(item):
        start, stop, step = (int(number) if number else None for number in found.groups())
        if step is not None and step < 1:
            raise UsageError("A step must be 1 or more.")
        return range(size)[start:stop:step]
    if not item or not re.fullmatch(_NUMBER, item):
        raise UsageError(f"{quoted(item)} is neither an index nor a range. A slice looks like `[0, :8]`.")
    if not -size <= (index := int(item)) < size:
        raise UsageError(f"Index {index} is outside an axis of {size:,}.")
    return range(index % size, index % size + 1)
