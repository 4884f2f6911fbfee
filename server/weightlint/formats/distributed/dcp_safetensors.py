"""`torch.distributed.checkpoint` in its safetensors storage: each rank's file has pieces under the whole's names."""

import json
import math
import os
from collections import defaultdict
from dataclasses import replace

from weightlint.formats.checkpoint import Checkpoint, Piece, Sharding
from weightlint.formats.distributed import joining
from weightlint.formats.distributed.recognition import DCP_SAFETENSORS
from weightlint.formats.dtypes import MAX_ELEMENTS, are_sizes
from weightlint.formats.source import Disk, Fault, corrupt
from weightlint.formats.tree import state_dict
from weightlint.records import has_error
from weightlint.wording import listed, quoted

_OFFSETS = "DCP_SHARDING_INFO"
_CAVEAT = "This storage does not record the whole shapes, so a missing last rank would not show."


def read(folder: str, disk: Disk) -> Checkpoint:
    named = [match for match in map(DCP_SAFETENSORS.fullmatch, disk.entries(folder)) if match]
    files = joining.read_files([os.path.join(folder, match[0]) for match in named], disk)
    findings = joining.findings_of(files)
    pieces: dict[str, list[Piece]] = defaultdict(list)
    for file in files:
        try:
            for name, piece in _pieces_in(file).items():
                pieces[name].append(piece)
        except Fault as fault:
            if not has_error(file.findings):
                findings.append(fault.finding(file.path))

    joiner = joining.Joiner()
    tensors = {}
    for name, own in pieces.items():
        tensors[name] = joiner.join(name, own[0].tensor.dtype, _whole_shape(name, own), own)

    ranks = {int(match["rank"]) - 1 for match in named}  # The files count from 1.
    absent_ranks = sorted(set(range(max(ranks))) - ranks)
    parts = {int(match["part"]) for match in named}
    absent_parts = [f"`model-{part:05}`" for part in range(1, int(named[0]["parts"]) + 1) if part not in parts]
    if joiner.incomplete and absent_ranks:
        findings.append(joining.lacks_ranks(absent_ranks, max(ranks) + 1).finding(folder))
    elif absent_parts:
        findings.append(joining.lacks(f"every rank's file for {listed(absent_parts)}").finding(folder))
    elif joiner.incomplete and not has_error(findings):
        findings.append(joining.lacks_pieces(joiner.incomplete).finding(folder))

    sharding = Sharding("torch.distributed", max(ranks) + 1, caveat=_CAVEAT)
    whole = joining.whole_checkpoint(folder, "dcp", state_dict(tensors), sharding, joining.sizes_of(files), findings)
    metadata = {key: value for key, value in files[0].metadata.items() if not key.startswith("DCP_")}
    return replace(whole, metadata=metadata)


def _pieces_in(file: Checkpoint) -> dict[str, Piece]:
    try:
        places = json.loads(file.metadata[_OFFSETS])
        corners = {name: places[name]["saved_offsets"] for name in file.tensors}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise corrupt(f"its `{_OFFSETS}` does not say where each piece belongs") from None
    if not all(map(are_sizes, corners.values())):
        raise corrupt(f"its `{_OFFSETS}` has offsets that are not positions")
    return {name: Piece(tuple(corners[name]), tensor) for name, tensor in file.tensors.items()}


def _whole_shape(name: str, pieces: list[Piece]) -> tuple[int, ...]:
    """As far as any piece reaches. An empty piece counts too: it lies at the very end."""
    ends = [[sum(span) for span in zip(piece.corner, piece.tensor.shape, strict=False)] for piece in pieces]
    shape = tuple(map(max, zip(*ends, strict=False)))
    if math.prod(shape) >= MAX_ELEMENTS:
        raise joining.misjoined(f"the pieces of {quoted(name)} lie further apart than any tensor reaches")
    return shape
