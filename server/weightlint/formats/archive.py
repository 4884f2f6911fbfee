"""The entries of a zip: from its directory, or from the entries' own headers where the end is cut off."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from weightlint.formats import limits
from weightlint.formats.source import Fault, Source, corrupt

_SIGNATURE = b"PK\x03\x04"
#: Signature, flags, method, packed size, size, length of the name, length of the padding.
_LOCAL_HEADER = struct.Struct("<4s2xHH8xIIHH")
_SIZES_COME_LATER = 0x08
_CHUNK = 2**20
#: How far to look for the next header in a cut file.
_SEARCHED_BYTES = 2**28


class Entry(NamedTuple):
    name: str
    #: Where its local header is.
    start: int
    #: Once inflated; None if only the lost directory said.
    size: int | None
    deflated: bool


def directory(source: Source) -> list[Entry] | None:
    """None where the file does not end in one."""
    try:
        with zipfile.ZipFile(_Bounded(source)) as archive:
            listed = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, struct.error):
        if b"PK\x05\x06" in source.read(max(source.size - 22, 0), 4):
            source.report(corrupt("its zip directory cannot be read"))
        return None
    if any(
        info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1 for info in listed
    ):
        raise Fault("not-a-model", "is a zip that is encrypted or packed in a way that torch cannot read. Unpack it.")
    return [Entry(info.filename, info.header_offset, info.file_size, bool(info.compress_type)) for info in listed]


def salvage(source: Source, size_of: Callable[[str], int]) -> Iterator[Entry]:
    """torch leaves the sizes out of the headers, so `size_of` says how much of an entry need not be searched."""
    start, searched = 0, 0
    while len(header := source.read(start, _LOCAL_HEADER.size)) == _LOCAL_HEADER.size:
        _, flags, method, packed, size, name_length, padding = _LOCAL_HEADER.unpack(header)
        name = source.read(start + len(header), name_length).decode(errors="replace")
        yield Entry(name, start, None if flags & _SIZES_COME_LATER or size == 0xFFFFFFFF else size, bool(method))
        start += len(header) + name_length + padding + (packed % 0xFFFFFFFF or (0 if method else size_of(name)))
        # Any entry's header has the top folder's name in it, which tensor data will not have by chance.
        folder, span = name.partition("/")[0].encode()[:100], 512
        while (found := _find_header(window := source.read(start, span), folder)) < 0:
            searched += span
            if len(window) < span or searched > _SEARCHED_BYTES:
                return
            start, span = start + span - 256, min(span * 4, _CHUNK)
        start, searched = start + found, searched + 1024


def _find_header(window: bytes, folder: bytes) -> int:
    at = window.find(_SIGNATURE)
    while at >= 0 and not window.startswith(folder, at + _LOCAL_HEADER.size):
        at = window.find(_SIGNATURE, at + 1)
    return at


def data_start(source: Source, entry: Entry) -> int:
    """The local header has padding that the directory does not show."""
    header = source.read(entry.start, _LOCAL_HEADER.size)
    if len(header) < _LOCAL_HEADER.size or not header.startswith(_SIGNATURE):
        raise corrupt("its zip directory points to an entry that is not there")
    name_length, padding = _LOCAL_HEADER.unpack(header)[-2:]
    return int(entry.start + len(header) + name_length + padding)


def open_entry(source: Source, entry: Entry) -> tuple[BinaryIO, int]:
    """A file at the entry's first byte, and the position at which the entry ends."""
    start = data_start(source, entry)
    if entry.deflated:
        return io.BufferedReader(
            _Inflated(source, start)
        ), limits.PICKLE_BYTES.most if entry.size is None else entry.size
    source.file.seek(start)
    return source.file, source.size if entry.size is None else min(start + entry.size, source.size)


class _Bounded(io.RawIOBase):
    """The file for `zipfile`, which would read a directory of any claimed size, from any claimed place."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._source.size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        size = self._source.size - self._position if size < 0 else size
        limits.ZIP_DIRECTORY_BYTES.check(size)
        data = self._source.read(self._position, size)
        self._position += len(data)
        return data


class _Inflated(io.RawIOBase):
    """`zipfile` cannot open an entry without the directory, and checks a sum that torch may leave out."""

    def __init__(self, source: Source, start: int) -> None:
        self._source, self._start = source, start
        self._rewind()

    def _rewind(self) -> None:
        self._inflater, self._next, self._position = zlib.decompressobj(-zlib.MAX_WBITS), self._start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._inflater.eof:
            if not (packed := self._inflater.unconsumed_tail):
                packed = self._source.read(self._next, 2**14)
                self._next += len(packed)
            try:
                data = self._inflater.decompress(packed, len(buffer))
            except zlib.error:
                raise corrupt("a compressed entry cannot be inflated") from None
            if not packed:
                break
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if target < self._position:
            self._rewind()
        while self._position < target and self.read(min(target - self._position, _CHUNK)):
            pass
        return self._position
