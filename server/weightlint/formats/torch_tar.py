"""What torch 0.1 wrote, and some published ResNets still are: a tar of storages, tensors and a pickle."""

import struct
import tarfile
from typing import Any

from weightlint.formats.checkpoint import Checkpoint, Storage
from weightlint.formats.dtypes import MAX_RANK
from weightlint.formats.pickles import tensors
from weightlint.formats.pickles.objects import as_key
from weightlint.formats.pickles.reading import Reading
from weightlint.formats.source import Fault, Source, corrupt, truncated
from weightlint.formats.torch_legacy import next_pickle
from weightlint.wording import listed, quoted

_MEMBERS = ("storages", "tensors", "pickle")
_MOST_MEMBERS = 100
_CUT = "its tar archive breaks off"


def read(source: Source) -> Checkpoint:
    starts, reading = _starts(source), Reading(source)
    reading.obstacle = "it is in the tar format of torch 0.1"
    storages = {}
    try:
        source.file.seek(starts["storages"])
        storages = _read_storages(reading)
        source.file.seek(starts["tensors"])
        _read_tensors(reading)
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError, struct.error):
        source.report(corrupt("its lists of storages and tensors do not fit together"))
    source.file.seek(starts["pickle"])
    return reading.checkpoint("torch-legacy", reading.tree(next_pickle(reading), storages))


def _starts(source: Source) -> dict[str, int]:
    starts = {}
    source.file.seek(0)
    try:
        with tarfile.open(fileobj=source.file, mode="r:") as archive:
            for member, _ in zip(archive, range(_MOST_MEMBERS), strict=False):
                starts[member.name] = member.offset_data
    except (tarfile.TarError, ValueError, OverflowError, MemoryError, RecursionError):
        source.report(truncated(_CUT))
    if all(name in starts for name in _MEMBERS):
        return starts
    if starts.keys() <= {"sys_info", *_MEMBERS}:
        source.report(truncated(_CUT))
    other = f"is a tar archive of {listed(map(quoted, starts))}, not a weight file. Unpack it first."
    raise source.faults.get("truncated") or Fault("not-a-model", other)


def _read_storages(reading: Reading) -> dict[str | None, Storage]:
    source, storages = reading.source, {}
    for _ in range(next_pickle(reading)):
        key, _device, kind = next_pickle(reading)
        stored = tensors.storage(kind, key, *_numbers(source, 1))
        reading.outside[str(stored.key)] = stored
        storages[stored.key] = Storage(source.location, source.file.tell(), stored.size)
        source.file.seek(min(source.file.tell() + stored.size, source.size))
    for key, whole, offset, _count in next_pickle(reading):
        reading.outside[_key(key)] = reading.outside[_key(whole)]._replace(offset=offset)
    return storages


def _read_tensors(reading: Reading) -> None:
    for _ in range(next_pickle(reading)):
        key, storage, _kind = next_pickle(reading)
        rank = min(_numbers(reading.source, 1)[0] % 2**32, MAX_RANK + 1)
        *sizes, offset = _numbers(reading.source, 2 * rank + 1)
        reading.outside[_key(key)] = tensors.dense(reading.outside[_key(storage)], offset, sizes[:rank], sizes[rank:])


def _numbers(source: Source, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}q", source.file.read(8 * count))


def _key(key: Any) -> str:
    return str(as_key(key))
