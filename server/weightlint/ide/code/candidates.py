"""The workspace's weights, as a load could name them."""

import os
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from weightlint import formats
from weightlint.code.results import LoadSite
from weightlint.formats.names import SAFETENSORS_SUFFIXES, TORCH_SUFFIXES
from weightlint.project import workspace
from weightlint.runtime import files
from weightlint.runtime.cache import cached

_MAX_CANDIDATES = 300


class Candidate(NamedTuple):
    path: Path
    #: From its root, with forward slashes, which work on every system.
    name: str
    #: None for a folder.
    size: int | None


def candidates(load: LoadSite, roots: tuple[Path, ...]) -> list[Candidate]:
    """Those of the sort that the loader reads, newest first."""
    by_name: dict[str, Candidate] = {}
    for root in roots:
        for candidate in _under(root, load.takes_folder):
            if load.takes_folder or _reads(load.loader, candidate.name.lower()):
                by_name.setdefault(candidate.name, candidate)
    return sorted(by_name.values(), key=_age)[:_MAX_CANDIDATES]


@cached(8)
def _under(root: Path, folders: bool) -> list[Candidate]:
    models = []
    for folder in islice(workspace.included(root), workspace.MAX_FOLDERS):
        weights = [folder.path / name for name in folder.names if name.lower().endswith(formats.WEIGHT_SUFFIXES)]
        if not folders:
            for path in weights:
                if stamp := files.stamp(path):
                    models.append(Candidate(path, _name(path, root), stamp.size))
        elif weights and formats.is_model_folder(folder.path):
            models.append(Candidate(folder.path, _name(folder.path, root), None))
    return models


def _name(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def _reads(loader: str, name: str) -> bool:
    return name.endswith(SAFETENSORS_SUFFIXES if loader.startswith("safetensors") else TORCH_SUFFIXES)


def _age(candidate: Candidate) -> int:
    return -stamp.modified_ns if (stamp := files.stamp(candidate.path)) else 0
