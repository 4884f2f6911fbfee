"""What `torch.save` has written since 1.6, and TorchScript: a zip with a pickle, and an entry for each storage."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, Literal

from weightlint.formats import archive, limits
from weightlint.formats.archive import Entry
from weightlint.formats.checkpoint import Branch, Checkpoint, Storage
from weightlint.formats.pickles.machine import Ended
from weightlint.formats.pickles.reading import Reading
from weightlint.formats.source import Fault, Source, corrupt, lacking, truncated
from weightlint.wording import file_size, listed, quoted

_PICKLE, _CONSTANTS = "data.pkl", "constants.pkl"
_CODE_BYTES = 2**22
_PACKINGS: tuple[Literal["zip-stored", "zip-deflated"], ...] = ("zip-stored", "zip-deflated")
_NO_DIRECTORY = "the directory at the end of its zip is missing"


def read(source: Source) -> Checkpoint:
    reading, constants_reading = Reading(source), Reading(source)

    def size_of(name: str) -> int:
        stored = reading.storages.get(name.partition("/data/")[2])
        return stored.size if stored else 0

    whole = archive.directory(source)
    entries: dict[str, Entry] = {}
    values: dict[str, Any] = {}
    for name, entry in _in_top_folder(archive.salvage(source, size_of) if whole is None else iter(whole)):
        if name in (_PICKLE, _CONSTANTS):
            values[name] = _load(entry, reading if name == _PICKLE else constants_reading, cut=whole is None)
            if name in entries:
                raise corrupt(f"it has two entries called `{name}`, and readers differ on which they take")
        entries[name] = entry
    if _PICKLE not in values:
        raise truncated("it ends before its list of tensors") if whole is None else _other_zip(whole)

    storages = _locate(reading, "data", entries, cut=whole is None)
    scripted = _CONSTANTS in entries or any(name.startswith("code/") for name in entries)
    classes = cache(partial(_classes, source, entries))
    root = reading.tree(values[_PICKLE], storages, lambda kind: classes(kind.module).get(kind.name))
    if values.get(_CONSTANTS):
        storages = _locate(constants_reading, "constants", entries, cut=whole is None)
        constants = constants_reading.tree(values[_CONSTANTS], storages)
        reading.stored += constants_reading.stored
        if isinstance(root, Branch) and not root.children:  # A frozen module.
            root = root._replace(children={"CONSTANTS": constants})
    return reading.checkpoint("torchscript" if scripted else "torch-zip", root)


def _in_top_folder(entries: Iterator[Entry]) -> Iterator[tuple[str, Entry]]:
    """torch takes the first entry's folder, and finds names in it whatever their case."""
    top = None
    for entry in entries:
        folder, _, name = entry.name.lower().partition("/")
        top = folder if top is None else top
        if folder == top:
            yield name, entry


def _load(entry: Entry, reading: Reading, cut: bool) -> Any:
    limits.PICKLE_BYTES.check(entry.size or 0)
    try:
        return reading.load(*archive.open_entry(reading.source, entry))
    except Ended:
        if cut and entry.name.endswith(_CONSTANTS):
            return None
        raise truncated("it ends within its list of tensors") if cut else corrupt("its pickle breaks off") from None


def _other_zip(entries: list[Entry]) -> Fault:
    holding = listed(quoted(entry.name) for entry in entries if not entry.name.endswith("/")) or "nothing"
    fact = f"is a zip of {holding}, without the `{_PICKLE}` of a torch file."
    return Fault("not-a-model", f"{fact} Unpack it, or open it with the library that wrote it.")


def _locate(reading: Reading, folder: str, entries: dict[str, Entry], cut: bool) -> dict[str | None, Storage]:
    source = reading.source
    order = entries.get("byteorder")
    big_endian = order is not None and _content(source, order, 3) == b"big"
    storages: dict[str | None, Storage] = {}
    reached, absent = source.size, 0
    for key, stored in reading.storages.items():
        if entry := entries.get(f"{folder}/{key}".lower()):
            if entry.size is not None and entry.size < stored.size:
                source.report(corrupt(f"storage {quoted(key)} has {entry.size:,} of its {stored.size:,} bytes"))
            storages[key] = Storage(source.location, entry.start, stored.size, _PACKINGS[entry.deflated], big_endian)
            reached = max(reached, entry.start + stored.size)
        else:
            if not cut:
                source.report(corrupt(f"its zip has no entry for storage {quoted(key)} ({file_size(stored.size)})"))
            # Past the end, where no bytes are found and tied tensors still have one place.
            storages[key] = Storage(source.location, source.size + absent, stored.size)
            absent += stored.size
    if cut and "corrupt" not in source.faults:
        known = reached + absent > source.size and not any(entry.deflated for entry in entries.values())
        source.report(lacking(source.size, reached + absent, exact=False) if known else truncated(_NO_DIRECTORY))
    return storages


def _content(source: Source, entry: Entry, size: int) -> bytes:
    try:
        return archive.open_entry(source, entry)[0].read(size if entry.size is None else min(size, entry.size))
    except Fault as fault:
        source.report(fault)
        return b""


def _classes(source: Source, entries: dict[str, Entry], module: str) -> dict[str, set[str]]:
    """Only a TorchScript module's code says which of its tensors `state_dict()` holds."""
    entry = entries.get(f"code/{module.replace('.', '/')}.py".lower())
    code = _content(source, entry, _CODE_BYTES).decode(errors="replace") if entry else ""
    heads = re.findall(r"^class (\w+)\(Module\):\n((?:  __(?:parameters|buffers)__ = .*\n)+)", code, re.MULTILINE)
    return {name: set(re.findall(r'"([^"]*)"', lists)) for name, lists in heads}
