"""What `torch.save` wrote before 1.6: five pickles, then the storages. Also a bare pickle under a model's name."""

from typing import Any

from weightlint.formats import names
from weightlint.formats.checkpoint import Checkpoint, Storage
from weightlint.formats.pickles.machine import Ended
from weightlint.formats.pickles.reading import Reading
from weightlint.formats.source import Fault, Source, corrupt, lacking, truncated
from weightlint.formats.tree import flatten

_MAGIC = 0x1950A86A20F9469CFC6C
_COUNT_BYTES = 8


def read(source: Source) -> Checkpoint:
    reading = Reading(source)
    source.file.seek(0)
    first = next_pickle(reading)
    if type(first) is not int or first != _MAGIC:
        return _bare_pickle(first, reading)
    _version, _system, saved = (next_pickle(reading) for _ in range(3))
    try:
        keys = next_pickle(reading)
    except Fault as fault:
        source.report(fault)
        keys = list(reading.storages)
    return reading.checkpoint("torch-legacy", reading.tree(saved, _locate(keys, reading)))


def read_unmarked(source: Source) -> Checkpoint | None:
    """Protocols 0 and 1 have no first bytes to know them by, so it is a pickle if it reads as one or would run code."""
    trial = Source(source.path, source.file)
    try:
        checkpoint = read(trial)
    except Fault:
        if danger := trial.faults.get("unsafe-pickle"):
            raise danger from None
        return None
    if "not-a-model" in trial.faults and "unsafe-pickle" not in trial.faults:
        return None
    source.faults.update(trial.faults)
    return checkpoint


def next_pickle(reading: Reading) -> Any:
    try:
        return reading.load(reading.source.file, reading.source.size)
    except Ended:
        raise truncated("it ends within its list of tensors") from None


def _locate(keys: Any, reading: Reading) -> dict[str | None, Storage]:
    source, storages = reading.source, {}
    position = source.file.tell()
    for key in keys if type(keys) is list else ():
        if stored := reading.storages.get(key if type(key) is str else ""):
            storages[stored.key] = Storage(source.location, position + _COUNT_BYTES, stored.size)
            position += _COUNT_BYTES + stored.size
    if len(storages) < len(reading.storages):
        source.report(corrupt("its list of storages lacks some that its tensors use"))
    elif position > source.size:
        source.report(lacking(source.size, position))
    return storages


def _bare_pickle(saved: Any, reading: Reading) -> Checkpoint:
    source, root = reading.source, reading.tree(saved, {})
    fact = "was written by `pickle.dump`, not `torch.save`, so `torch.load` refuses it."
    remedy = "Open it with `pickle.load` if you trust it."
    if not flatten(root):
        source.report(Fault("not-a-model", f"holds no tensors and {fact} {remedy}"))
    elif source.path.lower().endswith(names.WEIGHT_SUFFIXES):
        source.report(Fault("wrong-extension", f"{fact} Rename it to `.pkl`. {remedy}"))
    return Checkpoint(source.path, "torch-legacy", root, stored=tuple(reading.stored), loads_once_allowed=False)
