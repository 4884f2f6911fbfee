"""A tensor's bytes, row-major and little-endian, whatever its strides, packing and byte order.

This is the one reader: it also puts a tensor's pieces together and runs its codec, so nothing above it knows of either.
"""

import array
import codecs
import io
import itertools
import math
import stat
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from weightlint.formats import archive, pieces
from weightlint.formats.boxes import Box as Box
from weightlint.formats.boxes import boxes as boxes
from weightlint.formats.boxes import is_row_major as is_row_major
from weightlint.formats.boxes import strides_of as strides_of
from weightlint.formats.boxes import view as view
from weightlint.formats.checkpoint import Codec, Pieces, Storage, Tensor
from weightlint.formats.coverage import why_unread
from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.records import WeightlintError
from weightlint.runtime import files
from weightlint.wording import quoted

CHUNK_BYTES = 4 * 2**20
#: One more read costs about as much as copying this many bytes.
_WORTH_A_SEEK = 16 * 2**10
_OPEN_FILES = 8
_KEPT_BANDS = 4
#: These can only be read from their start, so each Reader decodes all of one.
_STREAMED = ("zip-deflated", "text")
_CUT = "the file ends before its data does"
_ARRAY_CODES = {2: "H", 4: "I", 8: "Q"}
_STRUCT_CODES = {
    "float16": "e", "float32": "f", "float64": "d", "bool": "?",
    "int8": "b", "int16": "h", "int32": "i", "int64": "q",
    "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
}  # fmt: skip


class FileChanged(WeightlintError):
    def __str__(self) -> str:
        return f"{quoted(self.args[0])} changed while it was being read. Try again once it is fully written."


class NoData(WeightlintError):
    """One tensor's bytes cannot be had; those of others may."""


@contextmanager
def unchanging() -> Iterator[None]:
    """Raises FileChanged unless each file that the block reads stays as it was. Read the header inside it too."""
    with files.recording() as stamps:
        try:
            yield
        except (NoData, OSError):
            _check(stamps)
            raise
    _check(stamps)


def _check(stamps: files.Stamps) -> None:
    for path, found in stamps.items():
        # A folder may change: a training run adds files beside the one that we read.
        if found and stat.S_ISREG(found.mode) and not files.unchanged({path: found}):
            raise FileChanged(path)


def item_size(dtype: str) -> int:
    """The bytes in one element of a dense tensor."""
    return ITEM_SIZES.get(dtype, 1)


class Reader:
    """Keeps files open between reads, for one thread. On leaving, raises FileChanged if one of them has changed."""

    def __init__(self, read_ahead: int = 0) -> None:
        """With `read_ahead` bytes, small tensors that lie side by side share one read."""
        self._read_ahead = read_ahead
        self._stamps: files.Stamps = {}
        self._open: dict[str | Storage, IO[bytes]] = {}
        self._gathered: dict[Tensor, memoryview] = {}

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for file in self._open.values():
            file.close()
        if kind in (None, NoData):
            _check(self._stamps)

    def chunks(self, tensor: Tensor, limit: int = CHUNK_BYTES) -> Iterator[memoryview]:
        for box in boxes(tensor.shape, max(limit // item_size(tensor.value_dtype), 1)):
            yield self.read(view(tensor, box))

    def scalar(self, tensor: Tensor) -> float:
        dtype = tensor.value_dtype
        if tensor.elements != 1 or not (dtype in _STRUCT_CODES or dtype.startswith(("bfloat", "float8"))):
            raise NoData("it is not one real number")
        if reason := why_unread(tensor):
            raise NoData(reason)
        content = self.read(tensor)
        if dtype in _STRUCT_CODES:
            return float(struct.unpack(f"<{_STRUCT_CODES[dtype]}", content)[0])
        if dtype == "bfloat16":
            return float(struct.unpack("<f", bytes(2) + content)[0])
        import ml_dtypes
        import numpy

        return float(numpy.frombuffer(content, getattr(ml_dtypes, dtype))[0])

    def read(self, tensor: Tensor, into: memoryview | None = None) -> memoryview:
        """A whole tensor, so a small one. It lands at the start of `into`, where a buffer is given to reuse."""
        width = item_size(tensor.value_dtype)
        size = tensor.elements * width
        if not size:
            return memoryview(b"")
        if tensor.storage is None or tensor.layout not in ("dense", "packed"):
            raise NoData("the file does not hold its values one by one")
        if not _fits(tensor, _size(tensor.storage) // width):
            raise NoData("it reaches past the end of its data")
        content = memoryview(bytearray(size)) if into is None else into[:size]
        if is_row_major(tensor):
            self._fill(content, tensor.storage, tensor.offset * width)
        else:
            self._gather(content, tensor, tensor.storage)
        if isinstance(tensor.storage, Storage) and tensor.storage.big_endian and width > 1:
            swapped = array.array(_ARRAY_CODES[width // 2 if "complex" in tensor.dtype else width])
            swapped.frombytes(content)
            swapped.byteswap()
            content[:] = memoryview(swapped).cast("B")
        return content

    def _gather(self, content: memoryview, tensor: Tensor, storage: Storage | Pieces | Codec) -> None:
        """Reads the runs of bytes that a strided tensor lies in, and picks its elements out of them."""
        import numpy

        width, strides = item_size(tensor.value_dtype), strides_of(tensor)
        element = numpy.dtype(f"u{width}" if width <= 8 else f"V{width}")
        # From the finest axis outwards, take all that one read of bounded size and with no wide gap can cover.
        extents, span = [1] * len(strides), 1
        for axis in sorted(range(len(strides)), key=strides.__getitem__):
            if (strides[axis] - span) * width <= _WORTH_A_SEEK:
                room = (CHUNK_BYTES // width - span) // strides[axis] if strides[axis] else tensor.shape[axis]
                extents[axis] = min(tensor.shape[axis], room + 1)
                span += (extents[axis] - 1) * strides[axis]
        run = memoryview(bytearray(span * width))
        source = numpy.ndarray(extents, element, run, strides=[stride * width for stride in strides])
        target = numpy.ndarray(tensor.shape, element, content)
        for corner in itertools.product(*map(range, itertools.repeat(0), tensor.shape, extents)):
            part = target[tuple(slice(at, at + extent) for at, extent in zip(corner, extents, strict=True))]
            first = tensor.offset + sum(at * stride for at, stride in zip(corner, strides, strict=True))
            self._fill(run[: _size(storage) - first * width], storage, first * width)
            part[...] = source[tuple(map(slice, part.shape))]

    def _fill(self, content: memoryview, storage: Storage | Pieces | Codec, position: int) -> None:
        if isinstance(storage, Storage):
            self._fill_from_file(content, storage, position)
            return
        start = position // item_size(storage.dtype)
        if isinstance(storage, Codec):
            self._decode(content, storage, start)
        elif not pieces.assemble(storage, self.read, start, content):
            raise NoData("a piece of it is missing")

    def _decode(self, content: memoryview, codec: Codec, start: int) -> None:
        """Asks the codec for whole units only, and for a bounded number at once."""
        width, unit, total = item_size(codec.dtype), codec.unit, math.prod(codec.shape)
        most = max(CHUNK_BYTES // width // unit, 1) * unit
        while content:
            skipped, wanted = start % unit, len(content) // width
            first = start - skipped
            count = min(-(-(skipped + wanted) // unit) * unit, most, total - first)
            taken = min(count - skipped, wanted)
            if taken == count:
                codec.decode(self._read_part, first, first + count, content[: count * width])
            else:
                units = memoryview(bytearray(count * width))
                codec.decode(self._read_part, first, first + count, units)
                content[: taken * width] = units[skipped * width :][: taken * width]
            content, start = content[taken * width :], start + taken

    def _read_part(self, tensor: Tensor, into: memoryview | None = None) -> memoryview:
        """For a codec, which comes back to one band of a transposed part for many rows. The last few are kept."""
        if into is not None or is_row_major(tensor):
            return self.read(tensor, into)
        content = self._gathered.pop(tensor, None) or self.read(tensor)
        if len(self._gathered) >= _KEPT_BANDS:
            del self._gathered[next(iter(self._gathered))]
        self._gathered[tensor] = content
        return content

    def _fill_from_file(self, content: memoryview, storage: Storage, position: int) -> None:
        file: IO[bytes]
        if storage.packing == "inline":
            file = io.BytesIO(storage.inline)
            file.seek(position)
        elif storage.packing in _STREAMED:
            file = self._open.get(storage) or self._keep(storage, self._decoded(storage))
            file.seek(position)
        else:
            file = self._at(storage, position)
        while content:
            if not (count := file.readinto(content)):  # type: ignore[attr-defined]
                _check(self._stamps)
                raise NoData(_CUT)
            content = content[count:]

    def _at(self, storage: Storage, position: int) -> IO[bytes]:
        if not (file := self._open.get(storage.file)):
            if "://" in storage.file:
                raise NoData("only the header of a remote file is fetched")
            self._stamps.setdefault(storage.file, files.stamp(storage.file))
            file = self._keep(storage.file, files.open_binary(storage.file, buffering=self._read_ahead))
        # A damaged header may name an offset that the system refuses to seek to.
        if (stamp := self._stamps[storage.file]) and storage.start + position >= stamp.size:
            raise NoData(_CUT)
        start = storage.start if storage.packing in ("raw", "text") else archive.data_start(file, storage.start)
        if start is None:
            raise NoData("its zip entry is damaged")
        file.seek(start + position)
        return file

    def _decoded(self, storage: Storage) -> IO[bytes]:
        """A copy that can be read at any offset: in memory if it is small, else in a temporary file."""
        import tempfile

        source = self._at(storage, 0)
        copy = io.BytesIO() if storage.size <= CHUNK_BYTES else tempfile.TemporaryFile()  # noqa: SIM115
        try:
            if storage.packing == "text":
                _copy_latin1(source, copy, storage.size)
            else:
                _copy_inflated(source, copy, storage.size)
        except (zlib.error, UnicodeError):
            copy.close()
            raise NoData(f"its {'encoded' if storage.packing == 'text' else 'compressed'} data is damaged") from None
        return copy

    def _keep(self, key: str | Storage, file: IO[bytes]) -> IO[bytes]:
        if len(self._open) >= _OPEN_FILES:
            self._open.pop(next(iter(self._open))).close()
        self._open[key] = file
        return file


def is_streamed(tensor: Tensor) -> bool:
    """Whether it is best left to one Reader, since each would inflate it anew."""
    return any(storage.packing in _STREAMED for storage in tensor.storages())


def files_of(tensors: Iterable[Tensor]) -> list[str]:
    """The files that hold these tensors' bytes."""
    return list(dict.fromkeys(storage.file for tensor in tensors for storage in tensor.storages()))


def as_bytes(tensor: Tensor) -> Tensor:
    """A type that torch lacks, such as a GGUF block, has all that it means in its bytes. torch's keep scales apart."""
    if tensor.dtype in ITEM_SIZES or not isinstance(tensor.storage, Storage) or not tensor.storage.size:
        return tensor
    return Tensor("uint8", (tensor.storage.size,), tensor.storage)


def run_of(tensor: Tensor, start: int, count: int) -> Tensor:
    """So many elements of a row-major tensor, as a flat one."""
    return Tensor(tensor.dtype, (count,), tensor.storage, tensor.offset + start)


def _size(storage: Storage | Pieces | Codec) -> int:
    if isinstance(storage, Storage):
        return storage.size
    return math.prod(storage.shape) * item_size(storage.dtype)


def _copy_inflated(source: IO[bytes], copy: IO[bytes], size: int) -> None:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while copy.tell() < size and not inflater.eof:
        packed = inflater.unconsumed_tail or source.read(min(size, 2**18))
        if not copy.write(inflater.decompress(packed, CHUNK_BYTES)) and not packed:
            break


def _copy_latin1(source: IO[bytes], copy: IO[bytes], size: int) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    while encoded := source.read(min(size - copy.tell(), CHUNK_BYTES)):
        copy.write(decoder.decode(encoded).encode("latin1"))


def _fits(tensor: Tensor, elements: int) -> bool:
    """Whether it lies within a storage of so many elements."""
    if not tensor.strides:
        return 0 <= tensor.offset <= elements - tensor.elements
    last = tensor.offset + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.strides, strict=True))
    return min(tensor.offset, *tensor.strides) >= 0 and last < elements
