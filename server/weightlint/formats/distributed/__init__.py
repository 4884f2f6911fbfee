"""Checkpoints that each rank of a training job wrote a part of, as one tree of whole tensors.

Each kind's reader is imported for its own folders only, since start-up is most of the time that a listing takes.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from weightlint.formats import names
from weightlint.formats.checkpoint import Checkpoint, Sharding
from weightlint.formats.distributed import recognition
from weightlint.formats.source import Disk, Fault
from weightlint.formats.weight_file import refused
from weightlint.wording import quoted


def is_distributed(folder: str, entries: list[str], disk: Disk) -> bool:
    return recognition.locate(folder, entries, disk) is not None


def read(folder: str, entries: list[str], disk: Disk) -> Checkpoint | None:
    """None if the folder neither is such a checkpoint nor leads to one."""
    place = recognition.locate(folder, entries, disk)
    if place is None:
        return None
    reader: Callable[[str, Disk], Checkpoint] = import_module(f"{__name__}.{place.reader}").read
    try:
        return replace(reader(place.folder, disk), path=folder)
    except Fault as fault:
        return replace(refused(place.folder, fault), path=folder)


def read_from_part(path: str, disk: Disk) -> Checkpoint | None:
    """A `.distcp` or `.metadata` file stands for its whole checkpoint, since it means nothing alone."""
    folder, name = os.path.split(path)
    folder = folder or os.curdir
    if not (names.is_dcp_file(name) and disk.is_file(path)):
        return None
    whole = read(folder, disk.entries(folder), disk)
    if whole is None or whole.root is None:
        return whole
    fact = f"is one file of the `torch.distributed.checkpoint` {quoted(names.display_name(folder))}"
    note = Fault("one-rank", f"{fact}, and means nothing alone. This is the whole checkpoint.")
    return replace(whole, findings=(*whole.findings, note.finding(path)))


def as_part(file: Checkpoint, disk: Disk) -> Checkpoint:
    """A file as it was read, and, if it is one rank's, a finding that leads to the whole."""
    folder, name = os.path.split(file.path)
    folder = folder or os.curdir
    library = file.sharding.library if file.sharding else recognition.library_of_file(name)
    if library is None or file.root is None or (file.sharding and file.sharding.ranks == 1):
        return file
    place = recognition.locate(folder, disk.entries(folder), disk)
    if place and recognition.model_parallel_file(place.files):
        remedy = "The model itself is split among the ranks, and weightlint does not join it."
        whole = None
    elif place and place.folder == folder and name in place.files and len(place.files) > 1:
        remedy = f"Name its folder, {quoted(names.display_name(folder))}, to get the whole tensors."
        whole = folder
    elif file.sharding:
        remedy = "Put every rank's file in one folder, under names that differ by the rank, and name that folder."
        whole = None
    else:
        return file
    sharding = replace(file.sharding or Sharding(library), whole=whole, is_part=True)
    note = Fault("one-rank", f"holds one rank's part of a {library} checkpoint. {remedy}")
    return replace(file, sharding=sharding, findings=(*file.findings, note.finding(file.path)))
