"""Which kind of distributed checkpoint a folder is, by its files' names and at most a glance inside a few."""

import os
import re
from collections import defaultdict
from itertools import islice
from typing import Literal, NamedTuple

from weightlint.formats import names
from weightlint.formats.source import Disk
from weightlint.formats.weight_file import read_file

DCP_SAFETENSORS = re.compile(r"shard-(?P<rank>\d{5})-model-(?P<part>\d{5})-of-(?P<parts>\d{5})\.safetensors")
ZERO_MODEL = re.compile(r"(?:zero_pp_rank_(?P<rank>\d{1,7})_)?mp_rank_00_model_states\.pt")
ZERO_OPTIMIZER = re.compile(r"(?:b?fp?16_)?zero_pp_rank_(?P<rank>\d{1,7})_mp_rank_00_optim_states\.pt")
#: Also those of tensor, pipeline and expert parallelism.
_ZERO_ANY = re.compile(r"(?!\.)(?:.*mp_rank_\d+_|layer_\d+-(?:model_\d+-)?)(?:model|optim)_states\.pt")

#: Where accelerate, and so transformers' Trainer, puts an FSDP model within a checkpoint's folder.
_FSDP_FOLDER = "pytorch_model_fsdp_0"
_RANK_NUMBER = re.compile(r"(?<=rank)[_-]?\d+", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_GLANCE_BYTES = 2**16
#: So that a folder of a thousand models costs no more than one of a few.
_MOST_GLANCES = 8
_LONGEST_TAG = 255


class Place(NamedTuple):
    #: The module that reads it.
    reader: Literal["dcp", "dcp_safetensors", "deepspeed", "dtensors"]
    folder: str
    #: The names of the ranks' files.
    files: list[str]


def locate(folder: str, entries: list[str], disk: Disk) -> Place | None:
    """The checkpoint that a folder is, or else the one that it leads to."""
    if place := _in_folder(folder, entries, disk):
        return place
    tag = _latest_tag(folder, entries, disk)
    inner_name = tag or (_FSDP_FOLDER if _FSDP_FOLDER in entries else None)
    if inner_name is None:
        return None
    inner = os.path.join(folder, inner_name)
    return _in_folder(inner, disk.entries(inner), disk) if disk.is_dir(inner) else None


def library_of_file(name: str) -> str | None:
    """Where a file's name alone shows that it is one rank's."""
    if DCP_SAFETENSORS.fullmatch(name):
        return "torch.distributed"
    return "DeepSpeed" if ZERO_MODEL.fullmatch(name) or ZERO_OPTIMIZER.fullmatch(name) else None


def model_parallel_file(entries: list[str]) -> str | None:
    """A file that shows DeepSpeed to have split the model itself. Only the model's code knows how the parts join."""
    for name in filter(_ZERO_ANY.fullmatch, entries):
        if library_of_file(name) is None:
            return name
    return None


def _in_folder(folder: str, entries: list[str], disk: Disk) -> Place | None:
    parts = [name for name in entries if name.endswith(names.DCP_SUFFIX) and not name.startswith(".")]
    if parts or _has_dcp_metadata(folder, entries, disk):
        return Place("dcp", folder, parts)
    if parts := list(filter(DCP_SAFETENSORS.fullmatch, entries)):
        return Place("dcp_safetensors", folder, parts)
    if parts := list(filter(_ZERO_ANY.fullmatch, entries)):
        return Place("deepspeed", folder, parts)
    if sets := dtensor_sets(folder, entries, disk):
        return Place("dtensors", folder, [name for members in sets.values() for name in members])
    return None


def _has_dcp_metadata(folder: str, entries: list[str], disk: Disk) -> bool:
    """Other tools have a `.metadata` too."""
    if names.DCP_METADATA not in entries:
        return False
    return b"torch.distributed.checkpoint" in _glance(os.path.join(folder, names.DCP_METADATA), disk)


def _latest_tag(folder: str, entries: list[str], disk: Disk) -> str | None:
    """DeepSpeed's `latest` names the subfolder of the last save."""
    if names.DEEPSPEED_LATEST not in entries:
        return None
    tag = _glance(os.path.join(folder, names.DEEPSPEED_LATEST), disk)[:_LONGEST_TAG].decode("utf-8-sig", "replace")
    return tag.strip() if tag.strip() in entries else None


def dtensor_sets(folder: str, entries: list[str], disk: Disk) -> dict[str, list[str]]:
    """The files of DTensors whose names differ only by the rank, under what their names have in common."""
    series: dict[str, list[str]] = defaultdict(list)
    for name in entries:
        lowered = name.lower()
        if not lowered.endswith(names.TORCH_SUFFIXES) or lowered.startswith((".", *names.TRAINING_STEMS)):
            continue
        number = _RANK_NUMBER if _RANK_NUMBER.search(name) else _NUMBER
        if number.search(name):
            series[number.sub("", name)].append(name)
    sets = {}
    misses = 0
    for shared, members in series.items():
        if _are_ranks(folder, members, disk):
            sets[shared] = members
        elif (misses := misses + 1) == _MOST_GLANCES:
            break
    return sets


def _are_ranks(folder: str, members: list[str], disk: Disk) -> bool:
    """A number in a name may as well be an epoch, so then the files must say that their ranks differ."""
    paths = [os.path.join(folder, name) for name in islice(members, 2)]
    if not any(b"DTensor" in _glance(path, disk) for path in paths):
        return False
    if _RANK_NUMBER.search(members[0]):
        return True
    shardings = [read_file(path, disk).sharding for path in paths]
    return len({sharding.rank for sharding in shardings if sharding}) == 2


def _glance(path: str, disk: Disk) -> bytes:
    try:
        with disk.open_binary(path) as file:
            return file.read(_GLANCE_BYTES)
    except (OSError, ValueError):
        return b""
