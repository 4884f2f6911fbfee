"""What a file that was read holds, and what it is called."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import torch

from . import stacks
from .marks import Entry, Mark, Read, add_marks
from .models import shape_of

_SHARD = re.compile(r"-\d+-of-\d+\.\w+$|\.distcp$")
#: No one keeps weights under more levels of entries, or in a longer list.
_MAX_DEPTH = 6
_MAX_LIST = 2000
#: How far up the callers a stream's path is looked for.
_MAX_CALLERS = 4


def path_of(source: Any) -> str:
    """The file behind a path, an open file or bytes; empty where that cannot be told."""
    if isinstance(source, (str, os.PathLike)):
        return os.path.abspath(source)
    if isinstance(source, bytes):
        return _callers_file_of_size(len(source))
    if isinstance(source, io.BytesIO):
        return _callers_file_of_size(source.getbuffer().nbytes)
    stream = getattr(source, "base_stream", source)  # torch.distributed.checkpoint reads through a view.
    name = getattr(stream, "name", None)
    return os.path.abspath(name) if isinstance(name, str) else ""


def whole_of(path: str) -> str:
    """A shard stands for its folder."""
    return os.path.dirname(path) if _SHARD.search(path) else path


def mark_contents(read: Read, content: Any) -> None:
    for entry, key, tensor in _tensors_under((), {"": content} if isinstance(content, torch.Tensor) else content):
        read.entries.setdefault(entry, {})[key] = shape_of(tensor) or ()
        add_marks(tensor, frozenset({Mark(read, entry, key)}))


def keys_of(state: Mapping[Any, Any], depth: int = _MAX_DEPTH) -> dict[str, Any]:
    """For each key, its tensor's shape, the keys nested under it, or None."""
    keys: dict[str, Any] = {}
    for key, value in state.items():
        if isinstance(value, torch.Tensor):
            keys[str(key)] = shape_of(value)
        elif isinstance(value, Mapping) and depth:
            keys[str(key)] = keys_of(value, depth - 1)
        else:
            keys[str(key)] = None
    return keys


def tensors_under(container: Any) -> Iterator[Any]:
    for _entry, _key, tensor in _tensors_under((), container):
        yield tensor


def _tensors_under(entry: Entry, container: Any) -> Iterator[tuple[Entry, str, Any]]:
    if len(entry) > _MAX_DEPTH:
        return
    for key, value in _items(container):
        if isinstance(value, torch.Tensor):
            yield entry, str(key), value
        else:
            yield from _tensors_under((*entry, str(key)), value)


def _items(container: Any) -> list[tuple[Any, Any]]:
    if isinstance(container, torch.nn.Module):
        return [*container.named_parameters(), *container.named_buffers()]
    if isinstance(container, dict):
        return list(container.items())
    if isinstance(container, (list, tuple)) and len(container) <= _MAX_LIST:
        return list(enumerate(container))
    return []


def _callers_file_of_size(size: int) -> str:
    """Code that loads from memory has usually just read those bytes from a path that it still holds."""
    frame = stacks.caller()
    for _ in range(_MAX_CALLERS):
        for value in list(frame.f_locals.values()):
            if isinstance(value, (str, os.PathLike)):
                with suppress(OSError, ValueError):
                    if os.path.isfile(value) and os.path.getsize(value) == size:
                        return os.path.abspath(value)
        frame = frame.f_back or frame
    return ""
