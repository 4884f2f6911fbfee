"""A file for each rank, in which `torch.save` put that rank's state dict of DTensors."""

import os
import re
from collections import defaultdict
from dataclasses import replace

from weightlint.formats import coverage
from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Pieces, Sharding, Tensor
from weightlint.formats.distributed import joining, recognition
from weightlint.formats.source import Disk
from weightlint.formats.tree import state_dict
from weightlint.records import Finding, has_error
from weightlint.wording import quoted

_CAVEAT = "Whatever is not a DTensor, such as a buffer, is the first rank's."
_NOT_THE_SUBJECT = re.compile(r"[_.-]*(world_size_\d+_)?rank|[_.-]*\.\w+$", re.IGNORECASE)


def read(folder: str, disk: Disk) -> Checkpoint:
    """A folder that holds several sets of ranks' files, such as two steps, has a branch for each."""
    roots: dict[str, Node] = {}
    files: list[Checkpoint] = []
    findings: list[Finding] = []
    ranks = 0
    for shared, members in recognition.dtensor_sets(folder, disk.entries(folder), disk).items():
        own = joining.read_files([os.path.join(folder, name) for name in members], disk)
        own.sort(key=lambda file: (file.sharding and file.sharding.rank) or 0)
        files += own
        findings += joining.findings_of(own)
        ranks = max(ranks, len(own), *(file.sharding.ranks or 0 for file in own if file.sharding))
        if trees := [file.root for file in own if file.root]:
            joiner = joining.Joiner()
            label = _NOT_THE_SUBJECT.sub("", shared)
            roots[shared if label in roots else label] = _merged(trees, "", joiner)
            findings += _absences(folder, own, joiner.incomplete)

    root = state_dict(roots) if len(roots) > 1 else next(iter(roots.values()), None)
    has_plain_tensors = any(tensor.layout != "sharded" for file in files for tensor in file.tensors.values())
    sharding = Sharding("DTensor", ranks, caveat=_CAVEAT if has_plain_tensors else None)
    whole = joining.whole_checkpoint(folder, "dtensor", root, sharding, joining.sizes_of(files), findings)
    return replace(whole, stored=tuple(tensor for file in files for tensor in coverage.unnamed(file).values()))


def _merged(nodes: list[Node], name: str, joiner: joining.Joiner) -> Node:
    """One node from what each rank has at the same place. Pipeline stages have different keys."""
    first = nodes[0]
    if isinstance(first, Tensor):
        return _joined([node for node in nodes if isinstance(node, Tensor)], name, joiner)
    if not isinstance(first, Branch):
        return first
    by_key: dict[str | int, list[Node]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, Branch):
            for key, child in node.children.items():
                by_key[key].append(child)
    children = {}
    for key, versions in by_key.items():
        children[key] = _merged(versions, f"{name}.{key}" if name else str(key), joiner)
    return first._replace(children=children)


def _joined(tensors: list[Tensor], name: str, joiner: joining.Joiner) -> Tensor:
    first = tensors[0]
    if first.layout != "sharded":
        is_replicated = all(tensor.shape == first.shape for tensor in tensors)
        return first if is_replicated else first._replace(storage=None, layout="sharded")
    if any((tensor.dtype, tensor.shape) != (first.dtype, first.shape) for tensor in tensors):
        raise joining.misjoined(f"its ranks disagree on the dtype or shape of {quoted(name)}")
    shares = [tensor.storage for tensor in tensors if isinstance(tensor.storage, Pieces)]
    if len(shares) < len(tensors):
        return first._replace(storage=None)
    return joiner.join(name, first.dtype, first.shape, (piece for share in shares for piece in share.pieces))


def _absences(folder: str, files: list[Checkpoint], incomplete: list[str]) -> list[Finding]:
    shardings = [file.sharding for file in files if file.sharding]
    if has_error(joining.findings_of(files)) and len(shardings) < len(files):
        return []  # An unreadable file has its own finding, and its rank is not known.
    sizes = {sharding.ranks or 0 for sharding in shardings}
    if len(sizes) > 1:
        raise joining.misjoined("its files were saved by jobs with different numbers of ranks")
    ranks = max(sizes, default=0)
    present = {sharding.rank for sharding in shardings}
    absent = [rank for rank in range(ranks) if rank not in present]
    if absent:
        finding = joining.lacks_ranks(absent, ranks).finding(folder)
        if incomplete:
            return [finding]
        return [replace(finding, severity="warning", message=f"{finding.message} Other ranks hold all of its values.")]
    return [joining.lacks_pieces(incomplete).finding(folder)] if incomplete else []
