"""The entries of a zip: from its directory, or from the entries' own headers where the end is cut off."""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, BinaryIO, NamedTuple

from weightlint.formats import limits
from weightlint.formats.source import Fault, Source, corrupt

_SIGNATURE = b"PK\x03\x04"
#: Signature, flags, method, packed size, size, length of the name, length of the padding.
_LOCAL_HEADER = struct.Struct("<4s2xHH8xIIHH")
#: The directory's: flags, method, packed size, size, the lengths of name, extra fields and comment, start.
_RECORD = struct.Struct("<8xHH8xIIHHH8xI")
#: The last record has the directory's size and start. In Zip64, a pointer just before it leads to wider ones.
_END, _POINTER, _END_64 = struct.Struct("<12xII2x"), struct.Struct("<8xQ4x"), struct.Struct("<40xQQ")
_LONGEST_COMMENT = 2**16 - 1
_TOO_LARGE, _ZIP_64_FIELD = 0xFFFFFFFF, 1
#: Stored and deflated.
_METHODS = (0, 8)
_ENCRYPTED, _SIZES_COME_LATER = 0x01, 0x08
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
    """None where the file does not end in one.

    `zipfile` takes three times as long, and of two zips in one file it reads the last, where torch reads the first.
    """
    tail_start = max(source.size - _END.size - _LONGEST_COMMENT, 0)
    tail = source.read(tail_start, source.size)
    if (at := tail.rfind(b"PK\x05\x06", 0, max(len(tail) - _END.size + 4, 0))) < 0:
        return None
    size, start = _END.unpack_from(tail, at)
    end = tail_start + at
    try:
        if (pointer := source.read(end - _POINTER.size, _POINTER.size)).startswith(b"PK\x06\x07"):
            size, start = _END_64.unpack(source.read(_POINTER.unpack(pointer)[0], _END_64.size))
        if start + size > end:
            raise ValueError
        limits.ZIP_DIRECTORY_BYTES.check(size)
        return list(_listed(source.read(start, size)))
    except (ValueError, struct.error):
        if end + _END.size == source.size:  # Further up, it may be a tensor's bytes in a file that was cut.
            source.report(corrupt("its zip directory cannot be read"))
        return None


def _listed(records: bytes) -> Iterator[Entry]:
    at = 0
    while at < len(records):
        if not records.startswith(b"PK\x01\x02", at):
            raise ValueError
        flags, method, packed, size, name_length, extra_length, comment_length, start = _RECORD.unpack_from(records, at)
        if method not in _METHODS or flags & _ENCRYPTED:
            fact = "is a zip that is encrypted or packed in a way that torch cannot read."
            raise Fault("not-a-model", f"{fact} Unpack it.")
        extra_at = at + _RECORD.size + name_length
        if _TOO_LARGE in (size, packed, start):
            size, _, start = _widened(records[extra_at : extra_at + extra_length], size, packed, start)
        yield Entry(records[at + _RECORD.size : extra_at].decode(errors="replace"), start, size, bool(method))
        at = extra_at + extra_length + comment_length


def _widened(extra: bytes, *numbers: int) -> list[int]:
    """Zip64's field, one of an entry's extra ones, has 8 bytes for each number that was too large for 4."""
    while (field := struct.unpack_from("<HH", extra))[0] != _ZIP_64_FIELD:
        extra = extra[4 + field[1] :]
    wide = list(struct.unpack_from(f"<{numbers.count(_TOO_LARGE)}Q", extra, 4))
    return [wide.pop(0) if number == _TOO_LARGE else number for number in numbers]


def salvage(source: Source, size_of: Callable[[str], int]) -> Iterator[Entry]:
    """torch leaves the sizes out of the headers, so `size_of` says how much of an entry need not be searched."""
    start, searched = 0, 0
    while len(header := source.read(start, _LOCAL_HEADER.size)) == _LOCAL_HEADER.size:
        _, flags, method, packed, size, name_length, padding = _LOCAL_HEADER.unpack(header)
        name = source.read(start + len(header), name_length).decode(errors="replace")
        yield Entry(name, start, None if flags & _SIZES_COME_LATER or size == _TOO_LARGE else size, bool(method))
        start += len(header) + name_length + padding + (packed % _TOO_LARGE or (0 if method else size_of(name)))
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


def data_start(file: IO[bytes], start: int) -> int | None:
    """Past the local header at `start`, which has padding that the directory does not show. None if none is there."""
    file.seek(start)
    header = file.read(_LOCAL_HEADER.size)
    if len(header) < _LOCAL_HEADER.size or not header.startswith(_SIGNATURE):
        return None
    name_length, padding = _LOCAL_HEADER.unpack(header)[-2:]
    return int(start + len(header) + name_length + padding)


def open_entry(source: Source, entry: Entry) -> tuple[BinaryIO, int]:
    """A file at the entry's first byte, and the position at which the entry ends."""
    if (start := data_start(source.file, min(entry.start, source.size))) is None:
        raise corrupt("its zip directory points to an entry that is not there")
    if entry.deflated:
        end = limits.PICKLE_BYTES.most if entry.size is None else entry.size
        return io.BufferedReader(_Inflated(source, start)), end
    source.file.seek(start)
    return source.file, source.size if entry.size is None else min(start + entry.size, source.size)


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
