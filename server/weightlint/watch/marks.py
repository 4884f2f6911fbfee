"""Where a tensor's values came from. A mark sits on the storage, so that views and parameters share it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from .facts import Shape, Stack

#: The keys that lead from the top of a file to a dict of tensors.
Entry = tuple[str, ...]

_ATTRIBUTE = "_weightlint_marks"
_numbers = itertools.count()


@dataclass(eq=False)
class Read:
    """A file, or a set of shards, that the program has read."""

    file: str
    stack: Stack
    entries: dict[Entry, dict[str, Shape]] = field(default_factory=dict)
    #: Whether another file's values were copied over its own.
    was_replaced: bool = False
    number: int = field(default_factory=_numbers.__next__)

    @property
    def looks_like_weights(self) -> bool:
        keys = itertools.chain.from_iterable(self.entries.values())
        return any(key.endswith(("weight", "bias")) for key in keys)


class Mark(NamedTuple):
    #: None for values from numpy or Python, which may or may not have been in a file.
    read: Read | None
    entry: Entry = ()
    key: str = ""
    #: Set once the values are gone.
    overwritten_at: Stack | None = None


Marks = frozenset[Mark]
NONE: Marks = frozenset()
OUTSIDE: Marks = frozenset({Mark(None)})


def marks_of(tensor: Any) -> Marks:
    marks = NONE
    for storage in _storages(tensor):
        marks |= getattr(storage, _ATTRIBUTE, NONE)
    return marks


def set_marks(tensor: Any, marks: Marks) -> None:
    for storage in _storages(tensor):
        setattr(storage, _ATTRIBUTE, marks)


def add_marks(tensor: Any, marks: Marks) -> None:
    set_marks(tensor, marks_of(tensor) | marks)


def intact(marks: Marks) -> Marks:
    return frozenset(mark for mark in marks if mark.overwritten_at is None)


def reads_of(marks: Marks) -> set[Read]:
    """The files whose values are still there."""
    return {mark.read for mark in marks if mark.read and mark.overwritten_at is None}


def storage_of(tensor: Any) -> Any:
    """None for a tensor without one, such as a sparse or a lazy one."""
    try:
        with torch._C.DisableTorchFunction():
            return torch.Tensor.untyped_storage(tensor)
    except RuntimeError:
        return None


def _storages(tensor: Any) -> Iterator[Any]:
    """A DTensor, a quantized weight or a ZeRO-3 parameter keeps its values in inner tensors."""
    if hasattr(tensor, "__tensor_flatten__"):
        for name in tensor.__tensor_flatten__()[0]:
            inner = getattr(tensor, name)
            if isinstance(inner, torch.Tensor):
                yield from _storages(inner)
        return
    if (partition := getattr(tensor, "ds_tensor", None)) is not None:
        yield from _storages(partition)
    if (storage := storage_of(tensor)) is not None:
        yield storage
