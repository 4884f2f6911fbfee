"""`torch.distributed.checkpoint` in its own storage: `.metadata`, and the `.distcp` files that it points into."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from weightlint.formats import limits, names
from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Piece, Plain, Sharding, Storage, Tensor
from weightlint.formats.distributed import dcp_index, embedded, joining
from weightlint.formats.distributed.dcp_index import Chunk, Entry, Extent
from weightlint.formats.source import Disk, Fault, Source, corrupt, lacking, located, unreadable
from weightlint.formats.weight_file import read_by_content
from weightlint.records import Finding
from weightlint.runtime import progress
from weightlint.wording import file_size, listed, quoted

_RANK = re.compile(r"__(\d{1,7})_")
#: A larger value that is not a tensor is left as bytes.
_LARGEST_VALUE = 2**26
#: An optimizer's settings repeat for each parameter, so values this small are worked out once.
_SMALL_VALUE = 2**12


def read(folder: str, disk: Disk) -> Checkpoint:
    return _Folder(folder, disk).read()


class _Folder:
    def __init__(self, path: str, disk: Disk) -> None:
        self._path, self._disk = path, disk
        self._findings: list[Finding] = []
        #: Of the files that are there, by path.
        self._sizes: dict[str, int] = {}
        #: Of every file that the index names.
        self._locations: dict[str, str] = {}
        #: The names of those that are absent or cannot be opened.
        self._lost: set[str] = set()
        self._small_values: dict[bytes, Node | None] = {}
        self._stored: list[Tensor] = []
        self._names = 0

    def read(self) -> Checkpoint:
        entries = self._read_indexes()
        if entries is None:
            sharding = Sharding("torch.distributed")
            return joining.whole_checkpoint(self._path, "dcp", None, sharding, self._sizes, self._findings)
        self._check_files(chunk.extent for entry in entries for chunk in entry.chunks)
        nodes = self._read_values(entry for entry in entries if entry.dtype is None)
        joiner = joining.Joiner()
        for entry in entries:
            if entry.dtype:
                nodes[entry.name] = self._tensor(entry, entry.dtype, joiner)
        if joiner.incomplete and not self._lost:
            self._findings.append(joining.lacks_pieces(joiner.incomplete).finding(self._path))
        ranks = [int(match[1]) for match in map(_RANK.match, self._locations) if match]
        sharding = Sharding("torch.distributed", max(ranks) + 1 if ranks else None)
        root = _nested((entry.route, nodes[entry.name]) for entry in entries)
        whole = joining.whole_checkpoint(self._path, "dcp", root, sharding, self._sizes, self._findings)
        return replace(whole, stored=tuple(self._stored))

    def _read_indexes(self) -> list[Entry] | None:
        """Ranks that save without collectives each write an index of their own."""
        present = self._disk.entries(self._path)
        indexes = list(filter(names.DCP_RANK_METADATA.fullmatch, present))
        if names.DCP_METADATA in present:
            indexes = [names.DCP_METADATA]
        if not indexes:
            cause = "It is written last, so the save may not have finished. It is also hidden, so `cp *` leaves it out."
            raise Fault("missing-shard", f"lacks the `.metadata` that says what its `.distcp` files hold. {cause}")
        by_name: dict[str, Entry] = {}
        for name in indexes:
            entries = self._read_index(os.path.join(self._path, name))
            if entries is None:
                return None
            for entry in entries:
                first = by_name.setdefault(entry.name, entry)
                if first is not entry and entry.dtype:
                    first.chunks.extend(entry.chunks)
        return list(by_name.values())

    def _read_index(self, path: str) -> list[Entry] | None:
        entries = None
        try:
            with self._disk.open_binary(path) as file:
                source = Source(path, file)
                self._sizes[path] = source.size
                try:
                    entries = dcp_index.read(source)
                except Fault as fault:
                    source.report(fault)
                self._findings += [fault.finding(path) for fault in source.faults.values()]
        except (OSError, ValueError) as error:
            self._findings.append(unreadable(error).finding(path))
        return entries

    def _check_files(self, extents: Iterable[Extent]) -> None:
        needed: dict[str, int] = defaultdict(int)
        for extent in extents:
            needed[extent.file] = max(needed[extent.file], extent.start + extent.size)
        absent = []
        for name, end in sorted(needed.items()):
            if not _stays_inside(name):
                raise corrupt(f"its `.metadata` points to {quoted(name)}, which is outside the checkpoint")
            path = os.path.join(self._path, name)
            self._locations[name] = located(path)
            if not self._disk.is_file(path):
                absent.append(name)
                self._lost.add(name)
                continue
            try:
                with self._disk.open_binary(path) as file:
                    self._sizes[path] = file.seek(0, os.SEEK_END)
            except OSError as error:
                self._findings.append(unreadable(error).finding(path))
                self._lost.add(name)
                continue
            if self._sizes[path] < end:
                self._findings.append(lacking(self._sizes[path], end).finding(path))
        if absent:
            what = f"{len(absent):,} of its {len(needed):,} files: {listed(map(_with_rank, absent))}"
            self._findings.append(joining.lacks(what).finding(self._path))

    def _place(self, extent: Extent) -> Storage:
        return Storage(self._locations[extent.file], extent.start, extent.size)

    def _tensor(self, entry: Entry, dtype: str, joiner: joining.Joiner) -> Tensor:
        if any(chunk.extent.is_transformed for chunk in entry.chunks):
            return Tensor(dtype, entry.shape, layout="opaque")
        pieces = (self._piece(chunk, dtype) for chunk in entry.chunks if chunk.extent.file not in self._lost)
        return joiner.join(entry.name, dtype, entry.shape, pieces)

    def _piece(self, chunk: Chunk, dtype: str) -> Piece:
        content = Tensor("uint8", (chunk.extent.size,), self._place(chunk.extent))
        return Piece(chunk.corner, Tensor(dtype, chunk.shape, embedded.SavedChunk(chunk.shape, (content,), dtype)))

    def _read_values(self, entries: Iterable[Entry]) -> dict[str, Node]:
        """All but tensors are read now: they hold the step, and torch loads them with `weights_only=False`."""
        values: dict[str, Node] = {}
        by_file: dict[str, dict[str, Extent]] = defaultdict(dict)
        for entry in entries:
            extent = entry.chunks[0].extent
            content = Tensor("bytes", (), None if extent.file in self._lost else self._place(extent), layout="opaque")
            values[entry.name] = Plain("bytes", file_size(extent.size), content=content)
            if extent.size <= _LARGEST_VALUE and not extent.is_transformed:
                by_file[os.path.join(self._path, extent.file)][entry.name] = extent
        for path, extents in by_file.items():
            if path in self._sizes and not path.startswith(names.HUB_SCHEME):
                values.update(self._values_in(path, extents))
        return values

    def _values_in(self, path: str, extents: dict[str, Extent]) -> Iterator[tuple[str, Node]]:
        whole = {name: extent for name, extent in extents.items() if extent.start + extent.size <= self._sizes[path]}
        if sum(extent.size for extent in whole.values()) > self._sizes[path]:
            raise joining.misjoined(f"its values claim the same bytes of {quoted(os.path.basename(path))}")
        faults: dict[str, Fault] = {}
        try:
            with self._disk.open_binary(path) as file:
                for done, (name, extent) in enumerate(whole.items()):
                    progress.report("Reading the checkpoint", done, len(whole))
                    file.seek(extent.start)
                    if value := self._value(file.read(extent.size), self._place(extent), faults):
                        yield name, value
        except OSError as error:
            faults["unreadable"] = unreadable(error)
        self._findings += [fault.finding(path) for fault in faults.values()]

    def _value(self, content: bytes, place: Storage, faults: dict[str, Fault]) -> Node | None:
        """None for bytes that are no torch file, which a custom planner may write."""
        if content in self._small_values:
            value = self._small_values[content]
        else:
            source = Source(place.file, io.BytesIO(content))
            try:
                file = read_by_content(source)
            except Fault as refusal:
                file = Checkpoint(place.file, None)
                source.report(refusal)
            is_torch_file = content.startswith(b"PK")
            for code, fault in source.faults.items():
                if code == "unsafe-pickle" or (is_torch_file and code in ("corrupt", "truncated", "limit-exceeded")):
                    faults.setdefault(code, fault if code != "truncated" else corrupt("one of its values breaks off"))
            value = file.root
            moved = (embedded.moved(tensor, place) for tensor in file.stored)
            self._stored += [tensor for tensor in moved if isinstance(tensor, Tensor)]
            if len(content) <= _SMALL_VALUE and not file.stored:
                self._small_values[content] = value
        if value is None:
            return None
        self._count(value)
        return embedded.moved(value, place)

    def _count(self, node: Node) -> None:
        """Each value is within the limit alone, but there may be many."""
        self._names += 1
        limits.NAMES.check(self._names)
        if isinstance(node, Branch):
            for child in node.children.values():
                self._count(child)


def _stays_inside(name: str) -> bool:
    return not re.search(r"^[\\/]|:|(^|[\\/])\.\.([\\/]|$)", name)


def _with_rank(name: str) -> str:
    match = _RANK.match(name)
    return f"{quoted(name)} (rank {match[1]})" if match else quoted(name)


def _nested(leaves: Iterable[tuple[tuple[str | int, ...], Node]]) -> Branch:
    """The state dict as it was before torch flattened it. A container whose keys are numbers was a list."""
    top: dict[str | int, Node] = {}
    containers: dict[tuple[str | int, ...], dict[str | int, Node]] = {(): top}
    for route, leaf in leaves:
        for depth in range(1, len(route)):
            if route[:depth] not in containers:
                children = containers[route[:depth]] = {}
                is_list = isinstance(route[depth], int)
                branch = Branch("list", "list", children) if is_list else Branch("dict", "dict", children)
                _put(containers[route[: depth - 1]], route[depth - 1], branch)
        _put(containers[route[:-1]], route[-1], leaf)
    return Branch("dict", "dict", top)


def _put(container: dict[str | int, Node], key: str | int, node: Node) -> None:
    if container.setdefault(key, node) is not node:
        raise joining.misjoined(f"it has two entries at {quoted(key)}")
