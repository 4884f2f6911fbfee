"""A model in several files, as one tree."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from weightlint.formats.checkpoint import Branch, Checkpoint, Format, Node
from weightlint.formats.json_file import read_json
from weightlint.formats.names import NUMBERED_SHARD
from weightlint.formats.source import Disk, Fault, corrupt
from weightlint.formats.tree import flatten
from weightlint.formats.weight_file import read_file, refused
from weightlint.records import has_error
from weightlint.runtime import progress
from weightlint.wording import counted, listed, quoted, shortened

_NEW_INDEX = "Use the index that was saved with these shards, or save the model again into an empty folder."


def read_index(path: str, disk: Disk) -> Checkpoint:
    """The shards that the index names, and no others."""
    try:
        index = read_json(path, disk)
        homes = index.get("weight_map")
        if not isinstance(homes, dict) or not all(isinstance(home, str) for home in homes.values()):
            raise corrupt("it has no `weight_map` from tensor names to file names")
    except Fault as fault:
        return refused(path, fault)
    named = sorted(set(homes.values()))
    if stale := _stale_index(path, named, disk):
        return refused(path, stale)
    shards, whole = _read_shards(path, named, disk)
    sound = {name for name, shard in shards.items() if not has_error(shard.findings)}
    if lost := [key for key, home in homes.items() if home in sound and key not in whole.tensors]:
        fact = f"promises {listed(map(quoted, lost))}, which no shard holds."
        stale = Fault("stale-index", f"{fact} The index and the shards are from different saves. {_NEW_INDEX}")
        whole = replace(whole, findings=(*whole.findings, stale.finding(path)))
    stated = index.get("metadata")
    totals = {key: str(value) for key, value in stated.items()} if isinstance(stated, dict) else {}
    return replace(whole, metadata={**whole.metadata, **totals})


def _stale_index(path: str, named: Sequence[str], disk: Disk) -> Fault | None:
    """Where none of its shards is there but the weights are, in other files, the download is not to blame."""
    entries = disk.entries(os.path.dirname(path) or ".")
    if not named or not set(named).isdisjoint(entries):
        return None
    fact = f"is from an earlier save: it names {counted(len(named), 'shard')}, none of which is there"
    single = NUMBERED_SHARD.sub("", named[0])
    counts: Counter[int] = Counter()
    for name in entries:
        if (number := NUMBERED_SHARD.search(name)) and NUMBERED_SHARD.sub("", name) == single:
            counts[int(number["count"])] += 1
    if complete := [count for count, present in counts.items() if count == present]:
        return Fault("stale-index", f"{fact}, while a complete set of {complete[0]:,} is. Loading raises. {_NEW_INDEX}")
    if single in entries:
        return Fault("stale-index", f"{fact}, while the weights are in {quoted(single)}. Delete the index.")
    return None


def read_whole(path: str, disk: Disk) -> Checkpoint:
    """A file, or all the parts of the split GGUF that it is one of: no part is a model alone."""
    checkpoint = read_file(path, disk)
    count = checkpoint.metadata.get("split.count", "") if checkpoint.format == "gguf" else ""
    if not count.isdecimal() or count in ("0", "1"):
        return checkpoint
    if NUMBERED_SHARD.search(os.path.basename(path)):
        return read_numbered(path, disk)
    fact = f"is one of the {shortened(count, 10)} parts of a split GGUF, and its name does not lead to the others."
    renamed = Fault("missing-shard", f"{fact} Give the parts their names back, as in `model-00001-of-00002.gguf`.")
    return replace(checkpoint, findings=(renamed.finding(path), *checkpoint.findings))


def read_numbered(path: str, disk: Disk) -> Checkpoint:
    """A split GGUF, or shards that lost their index: all that the name of one, `-00001-of-00003`, implies."""
    name = os.path.basename(path)
    count = next(NUMBERED_SHARD.finditer(name))["count"]
    names = [NUMBERED_SHARD.sub(f"-{number + 1:05}-of-{count}", name) for number in range(int(count))]
    return _read_shards(path, names or [name], disk)[1]


def _read_shards(path: str, names: Sequence[str], disk: Disk) -> tuple[dict[str, Checkpoint], Checkpoint]:
    shards = {}
    for done, name in enumerate(names):
        progress.report("Reading shards", done, len(names))
        if disk.is_file(shard := os.path.join(os.path.dirname(path), name)):
            shards[name] = read_file(shard, disk)
    children: dict[str | int, Node] = {}
    for read in shards.values():
        children.update(read.root.children if isinstance(read.root, Branch) else {})
    whole = combined(path, "sharded", children, list(shards.values()))
    if absent := [quoted(name) for name in names if name not in shards]:
        fact = f"lacks {len(absent):,} of its {len(names):,} shards: {listed(absent)}."
        missing = Fault("missing-shard", f"{fact} The download or copy did not finish. Run it again to fetch the rest.")
        whole = replace(whole, findings=(missing.finding(path), *whole.findings))
    metadata = {key: value for shard in reversed(shards.values()) for key, value in shard.metadata.items()}
    abridged = {key: place for shard in reversed(shards.values()) for key, place in shard.abridged_metadata.items()}
    return shards, replace(whole, metadata=metadata, abridged_metadata=abridged)


def combined(path: str, kind: Format, children: Mapping[str | int, Node], pieces: Sequence[Checkpoint]) -> Checkpoint:
    root = Branch("dict", "dict", children)
    return Checkpoint(
        path,
        kind,
        root,
        flatten(root),
        stored=tuple(tensor for piece in pieces for tensor in piece.stored or piece.tensors.values()),
        findings=tuple(finding for piece in pieces for finding in piece.findings),
        files=tuple(file for piece in pieces for file in piece.files),
        size=sum(piece.size for piece in pieces),
        refused_globals=tuple(dict.fromkeys(name for piece in pieces for name in piece.refused_globals)),
        loads_once_allowed=all(piece.loads_once_allowed for piece in pieces),
        devices=frozenset(device for piece in pieces for device in piece.devices),
    )
