"""The small torch files that lie one after another in a `.distcp`: one for each chunk, and one for each other value."""

import io
from dataclasses import dataclass, field
from typing import Any

from weightlint.formats import torch_zip
from weightlint.formats.boxes import boxes_between, view
from weightlint.formats.checkpoint import Branch, Codec, Node, Plain, Read, Storage, Tensor
from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.formats.source import Fault, Source


@dataclass(frozen=True)
class SavedChunk(Codec):
    """A tensor in a torch file, which is the one part. That file is opened only once values are wanted."""

    stated_dtype: str
    _opened: list[Tensor] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def dtype(self) -> str:
        return self.stated_dtype

    @property
    def unit(self) -> int:
        return 1

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        if not self._opened:
            self._opened.append(self._open(read))
        for box in boxes_between(self.shape, start, stop):
            part = view(self._opened[0], box)
            read(part, into)
            into = into[part.elements * ITEM_SIZES[self.dtype] :]

    def _open(self, read: Read) -> Tensor:
        from weightlint.formats.data import NoData

        place = next(self.parts[0].storages())
        source = Source(place.file, io.BufferedReader(_Window(self.parts[0], read), 2**11))
        try:
            tensor = torch_zip.read(source).root
        except Fault:
            tensor = None
        if source.faults or not isinstance(tensor, Tensor):
            raise NoData("one of its chunks is damaged")
        if (tensor.dtype, tensor.shape) != (self.dtype, self.shape):
            raise NoData("one of its chunks is not what `.metadata` says")
        return _moved_tensor(tensor, place)


class _Window(io.RawIOBase):
    """A tensor of bytes as a file."""

    def __init__(self, content: Tensor, read: Read) -> None:
        self._content, self._read, self._position = content, read, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._content.elements)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        wanted = range(self._content.elements)[self._position :][: len(buffer)]
        self._read(view(self._content, (wanted,)), memoryview(buffer))
        self._position += len(wanted)
        return len(wanted)


def moved(node: Node, place: Storage) -> Node:
    """The tree of an embedded file, with its tensors' positions counted from the start of the file around it."""
    if isinstance(node, Tensor):
        return _moved_tensor(node, place)
    if isinstance(node, Plain):
        return node._replace(content=_moved_tensor(node.content, place)) if node.content else node
    children = {}
    for key, child in node.children.items():
        children[key] = moved(child, place)
    return Branch(node.kind, node.type_name, children)


def _moved_tensor(tensor: Tensor, place: Storage) -> Tensor:
    storage = tensor.storage
    if not isinstance(storage, Storage):
        return tensor._replace(storage=None)
    if storage.packing == "inline":
        return tensor._replace(storage=storage._replace(file=place.file))
    return tensor._replace(storage=storage._replace(file=place.file, start=place.start + storage.start))
