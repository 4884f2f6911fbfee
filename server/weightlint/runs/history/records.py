"""A past run, and its place in the cache."""

import hashlib
import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path

from weightlint import formats
from weightlint.matching.target import Target
from weightlint.records import WeightlintError
from weightlint.runs.history.edits import Region
from weightlint.runs.verdict import Verdict
from weightlint.runtime import files, store
from weightlint.runtime.cache import cached
from weightlint.watch.facts import Stack


@dataclass(frozen=True, eq=False)
class PastLoad:
    stack: Stack
    #: Where its file was read.
    read_stack: Stack
    file: str
    target: Target
    #: Whether the model takes a state dict by its keys alone, so that `target` tells what another file would do.
    is_plain: bool
    #: What the code did to the file's keys, as far as rules can say it.
    rules: list[str]
    #: How many parameters got a value from a file, of how many.
    loaded: int
    total: int
    verdict: Verdict | None
    #: By source file: the code that built the model, and the code that ran around the load.
    building: dict[str, Region]
    loading: dict[str, Region]


@dataclass(eq=False)
class PastRun:
    command: list[str]
    folder: str
    is_dry: bool
    #: By script, the arguments that it was started with.
    arguments: dict[str, list[str]] = field(default_factory=dict)
    loads: list[PastLoad] = field(default_factory=list)
    #: The findings that are not about one load, such as an optimizer's or the command's failure.
    other_verdicts: list[Verdict] = field(default_factory=list)
    #: The text of each source file that has a line in a stack.
    sources: dict[str, str] = field(default_factory=dict)
    #: By path, digests: of the configs that were opened, of the other modules, and of each file's keys and shapes.
    configs: dict[str, str] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    weights: dict[str, str] = field(default_factory=dict)


def save(run: PastRun) -> None:
    """It becomes the last run of each file that leads to one of its loads, and of each folder around it."""
    content = pickle.dumps(run)
    name = hashlib.sha256(content).hexdigest()
    store.save(("run", name), content)
    scripts = {path for load in run.loads for path, _ in (*load.stack, *load.read_stack)}
    folder = Path(os.path.realpath(run.folder))
    for script in scripts:
        store.point(("script", files.identity(script)), name)
    for around in (folder, *folder.parents):
        store.point(("folder", os.path.normcase(around)), name)


def last_run_through(script: str) -> PastRun | None:
    """The last one whose loads went through this source file."""
    name = store.pointed(("script", files.identity(script)))
    return _read(name) if name else None


def last_run_in(folder: Path) -> PastRun | None:
    """The last one that was started in this folder, or below it."""
    name = store.pointed(("folder", os.path.normcase(os.path.realpath(folder))))
    return _read(name) if name else None


@cached(8)
def _read(name: str) -> PastRun | None:
    content = store.load(("run", name))
    return pickle.loads(content) if content else None  # Written by `save`, never a user's file.


@cached(256)
def content_digest(path: str) -> str:
    """Empty for a file that is gone."""
    try:
        return hashlib.sha256(files.read_bytes(path)).hexdigest()
    except OSError:
        return ""


@cached(64)
def keys_digest(path: str) -> str:
    """The same for each checkpoint that a training saves. Empty for a file that is gone."""
    try:
        tensors = formats.read(path).tensors
    except (OSError, WeightlintError):
        return ""
    shapes = [(key, tensor.shape) for key, tensor in tensors.items()]
    return hashlib.sha256(ascii(shapes).encode()).hexdigest()
