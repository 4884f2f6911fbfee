"""Repairs for a training checkpoint, whose weights are one of its entries."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from weightlint.matching.comparison import Keys
from weightlint.matching.entries import leaves
from weightlint.matching.key_rules import Rule
from weightlint.matching.repair.attempt import Attempt, Step
from weightlint.matching.target import Shape
from weightlint.wording import listed, quoted

_MAX_ENTRIES = 4


class _Entry(NamedTuple):
    """A nested dict that holds tensors."""

    path: tuple[str, ...]
    tensor_count: int
    #: How many of its tensors have a shape that the target has.
    shared_shapes: int


def selections(attempt: Attempt) -> list[Step]:
    """A step into each of the nested entries that are most like the target, the likeliest first."""
    entries = _ranked_entries(attempt)
    if not entries:
        return []
    steps = [_selection(entry, attempt.keys) for entry in entries]
    if joining := _joining(attempt):
        steps.append(joining)
    return steps


def likeliest_selections(attempt: Attempt) -> list[Step]:
    """The steps into the entries that may be the weights, where names say nothing: shapes decide, and then size."""
    entries = _ranked_entries(attempt)
    steps = []
    for entry in entries:
        if entry.shared_shapes == entries[0].shared_shapes and 2 * entry.tensor_count > entries[0].tensor_count:
            steps.append(_selection(entry, attempt.keys))
    return steps


def _ranked_entries(attempt: Attempt) -> list[_Entry]:
    nested = list(_nested_shapes(attempt.keys, ()))
    if not nested:
        return []
    wanted = Counter(attempt.target.shapes.values())
    entries = []
    for path, shapes in nested:
        shared = wanted & Counter(shapes)
        entries.append(_Entry(path, len(shapes), shared.total()))
    entries.sort(key=lambda entry: (entry.shared_shapes, entry.tensor_count), reverse=True)
    return entries[:_MAX_ENTRIES]


def _nested_shapes(keys: Keys, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Shape]]]:
    for key, inner in keys.items():
        # An optimizer keeps tensors with the weights' shapes, and sometimes with their names.
        if type(inner) is not dict or "optim" in key.lower():
            continue
        shapes = [shape for shape in inner.values() if isinstance(shape, tuple)]
        if shapes:
            yield (*path, key), shapes
        yield from _nested_shapes(inner, (*path, key))


def _selection(entry: _Entry, keys: Keys) -> Step:
    where = quoted(".".join(entry.path))
    others = [quoted(key) for key in keys if key != entry.path[0]]
    if others:
        where += f", beside {listed(others)}"
    rules = [Rule("select", key) for key in entry.path]
    message = f"The checkpoint wraps its weights: they are under {where}. Select that entry."
    return Step(rules, message, "wrapped-state-dict")


def _joining(attempt: Attempt) -> Step | None:
    """For a checkpoint with a state dict for each of the model's submodules."""
    submodules = []
    for key, inner in attempt.keys.items():
        if isinstance(inner, Mapping) and any(name in attempt.target.shapes for name, _ in leaves({key: inner})):
            submodules.append(key)
    if not submodules:
        return None
    names = listed(map(quoted, submodules))
    message = f"The checkpoint has a state dict for each of {names}, not one for the model. Join them."
    rules = [Rule("rename", key, key) for key in submodules]  # To reach into an entry lays it flat.
    return Step(rules, message, "wrapped-state-dict")
