"""The nested entries of a checkpoint, whether it is a tree read from a file or a dict of real tensors."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from weightlint.formats.checkpoint import Branch


def entries_of(value: object) -> Mapping[Any, Any] | None:
    """What a container holds; None for a leaf."""
    if isinstance(value, Branch):
        return value.children
    if isinstance(value, tuple):  # A shape or a tensor. They are the most common, and the test for a Mapping is slow.
        return None
    if isinstance(value, list):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return value
    return None


def top_entries(state: object) -> Mapping[Any, Any]:
    """What a checkpoint holds. A file of one bare tensor has it under the empty name."""
    entries = entries_of(state)
    if entries is None:
        return {"": state}
    return entries


def leaves(entries: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at any depth, under its dotted name."""
    for key, value in entries.items():
        inner = entries_of(value)
        if inner is None:
            yield f"{prefix}{key}", value
        else:
            yield from leaves(inner, f"{prefix}{key}.")


def ancestors(name: str) -> Iterator[str]:
    """`a`, `a.b` and `a.b.c`."""
    return itertools.accumulate(name.split("."), "{}.{}".format)


def parent(name: str) -> str:
    """`a.b` for `a.b.c`. It is empty for a name without a dot."""
    return name.rpartition(".")[0]
