"""A quick look over a root: the weights that it holds, and where its scripts are."""

import os
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from weightlint.formats import WEIGHT_SUFFIXES
from weightlint.project.workspace import is_script
from weightlint.runtime.cache import cached
from weightlint.runtime.walk import walk

MAX_FOLDERS = 2000
MAX_WEIGHTS = 2000


class Census(NamedTuple):
    weights: list[str]
    #: How many scripts each folder has. Virtual environments and hidden folders are not among them.
    scripts: dict[str, int]


@cached(8)
def census(root: Path) -> Census:
    weights: list[str] = []
    scripts = {}
    for path, names, _ in islice(walk(root), MAX_FOLDERS):
        found = (os.path.join(path, name) for name in names if name.lower().endswith(WEIGHT_SUFFIXES))
        weights += islice(found, MAX_WEIGHTS - len(weights))
        scripts[os.fspath(path)] = sum(map(is_script, names))
    return Census(weights, scripts)
