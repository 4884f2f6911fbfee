"""The messages between `weightlint run` and its watchers. They are JSON, as the two may be different Pythons."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypedDict

#: The environment variable that holds the `Settings`.
VARIABLE = "WEIGHTLINT_WATCH"
#: The reply that tells a watcher to end its process.
STOP = b"stop"

#: A file and a line, from 1.
Line = tuple[str, int]
#: The lines of the user's own code that are running, the innermost first.
Stack = tuple[Line, ...]
Shape = tuple[int, ...]

#: Where a parameter's values came from, as seen from one load.
#: `this`: its file. `earlier`, `later`: another file, before or after it. `outside`: numpy or Python numbers.
#: `overwritten`: its file, until something replaced them. `initial`: no file.
Origin = Literal["this", "earlier", "later", "outside", "overwritten", "initial"]


class Settings(TypedDict):
    #: Where `weightlint run` listens.
    address: str
    #: For a dry run, the folder that takes its writes; else empty.
    scratch: str


class Parameter(TypedDict):
    #: Several where it is tied.
    names: list[str]
    shape: Shape | None
    origin: Origin
    #: The file's keys that its values came from.
    keys: list[str]


class Load(TypedDict):
    """One file and one model, as they stand when a model is first used."""

    #: `call`: a loading function was called. `copy`: the values got there in another way.
    #: `none`: the file looks like this model's, but gave it nothing.
    kind: Literal["call", "copy", "none"]
    #: Empty for a stream without a name.
    file: str
    stack: Stack
    read_stack: Stack
    overwritten_at: Stack
    model: str
    parameters: list[Parameter]
    buffers: dict[str, Shape]
    #: The lines that ran while the model was built.
    built_at: list[Line]
    #: The keys that lead to the part of the file that is the model's, and that part's tensors that it did not get.
    entry: tuple[str, ...]
    unused: dict[str, Shape]
    #: What a `load_state_dict` was given: a shape, the nested keys, or null for each key.
    given: dict[str, Any] | None
    is_strict: bool
    #: Whether the call raised the error that ended the program.
    is_fatal: bool
    #: Whether any model has values from this file.
    file_is_used: bool


class OptimizerLoad(TypedDict):
    stack: Stack
    #: For each group, its parameters' shapes: the optimizer's, and those in the saved state where it tells them.
    groups: list[list[Shape]]
    saved_groups: list[list[Shape | None]]
    #: The optimizer's parameters' names, in the same order; empty where no model has one.
    names: list[str]
    #: Whether the call raised an error that the program caught.
    was_caught: bool


class Report(TypedDict, total=False):
    rank: int
    #: The working directory.
    folder: str
    #: The main script and its arguments, the configs that it has opened, and the user's own modules.
    script: str
    arguments: list[str]
    configs: list[str]
    modules: list[str]
    loads: list[Load]
    optimizers: list[OptimizerLoad]
    #: Files of weights that were read, but are in no model yet.
    unused_files: list[tuple[str, Stack]]
    #: Where a model was first used.
    used_at: Stack
    #: The error that ended the program, and where.
    failure: tuple[str, Stack]
    #: Why the watcher could not go on.
    gave_up: str


Deliver = Callable[[Report], None]
