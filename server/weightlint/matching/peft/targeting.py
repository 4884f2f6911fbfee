"""Which modules peft adapts, and which it repeats, given its config."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from weightlint.adapters.config import regex, suffixes
from weightlint.matching.target import Target

T = TypeVar("T")

_LINEAR = ("Linear", "Conv1D")
_ADAPTABLE = (*_LINEAR, "Embedding", "Conv1d", "Conv2d", "Conv3d", "MultiheadAttention")
_CLASSIFIER_HEADS = ("score", "classifier")
_FIRST_INDEX = re.compile(r".*?\.[^.]*\.(?P<index>\d+)\.")
_STACKED = re.compile(r"((?:model\.)*(?:bert\.)?(?:layers|encoder\.layer|h)\.)([0-9]{1,9})(\..*|)")
_MOST_LAYERS = 1000


class _Unknown(Exception):
    """A field is not of a kind that peft takes, or is a pattern that we do not run."""


def targeted(fields: Mapping[str, Any], modules: Mapping[str, str], output_head: str = "") -> list[str] | None:
    """The modules that a config adapts, or None where that cannot be told.

    `modules` gives each name's layer, such as Linear or Embedding.
    """
    targets = fields.get("target_modules")
    if targets is None:  # peft has a default for each family.
        return None
    if isinstance(targets, str) and targets.lower() == "all-linear":
        targets = _all_linear(fields, modules, output_head)
    try:
        is_wanted = _matcher(targets)
        is_excluded = _matcher(fields.get("exclude_modules") or [])
        is_in_layers = _layer_filter(fields)
    except _Unknown:
        return None
    names = []
    for name in modules:
        if not is_wanted(name) or is_excluded(name) or saved_whole(fields, name):
            continue
        # Only a name that was matched by its end is held to `layers_to_transform`.
        if isinstance(targets, str) or is_in_layers(name) or name in targets:
            names.append(name)
    return names


def _all_linear(fields: Mapping[str, Any], modules: Mapping[str, str], output_head: str) -> list[str]:
    heads: tuple[str, ...] = (output_head,)
    if fields.get("task_type") == "SEQ_CLS" and not output_head:
        heads = _CLASSIFIER_HEADS
    return [name for name, layer in modules.items() if layer in _LINEAR and name not in heads]


def replicated(target: Target, fields: Mapping[str, Any]) -> Target:
    """The base with its layers in the order of `layer_replication`, a list of ranges."""
    order: list[int] = []
    try:
        for start, end in fields["layer_replication"]:
            order += islice(range(start, end), _MOST_LAYERS - len(order))
    except (KeyError, TypeError, ValueError):
        return target
    if not order:
        return target
    return replace(target, shapes=_restacked(target.shapes, order), modules=_restacked(target.modules, order))


def _restacked(entries: Mapping[str, T], order: list[int]) -> dict[str, T]:
    """`order` has the old number of each new layer."""
    moved = {}
    for name, value in entries.items():
        match = _STACKED.fullmatch(name)
        if not match:
            moved[name] = value
            continue
        stack, number, rest = match.groups()
        for new, old in enumerate(order):
            if old == int(number):
                moved[f"{stack}{new}{rest}"] = value
    return moved


def saved_whole(fields: Mapping[str, Any], name: str) -> bool:
    """Whether a module or tensor is, or lies within, one of `modules_to_save`."""
    saved = fields.get("modules_to_save")
    return isinstance(saved, list | tuple | set) and any(f".{entry}." in f".{name}." for entry in saved)


def adaptable(modules: Mapping[str, str]) -> list[str]:
    """The short names that `target_modules` could hold, in the model's order."""
    names = [_short_name(name) for name, layer in modules.items() if layer in _ADAPTABLE]
    return list(dict.fromkeys(names))


def _short_name(name: str) -> str:
    """`q_proj`, or `to_out.0` where the last part is a number."""
    for ending in reversed(suffixes(name)):
        if ending[:1].isalpha():
            return ending
    return name


def _compiled(pattern: str) -> re.Pattern[str]:
    if compiled := regex(pattern):
        return compiled
    raise _Unknown


def _strings(value: object) -> list[str]:
    if isinstance(value, Collection) and all(isinstance(entry, str) for entry in value):
        return list(value)
    raise _Unknown


def _matcher(entries: object) -> Callable[[str], object]:
    """A string is a regex over the whole name. An entry of a list is a whole name, or its end after a dot."""
    if isinstance(entries, str):
        return _compiled(entries).fullmatch
    ends = set(_strings(entries))
    return lambda name: not ends.isdisjoint(suffixes(name))


def _layer_filter(fields: Mapping[str, Any]) -> Callable[[str], bool]:
    """A test of whether a module lies in one of `layers_to_transform`."""
    layers = fields.get("layers_to_transform")
    if isinstance(layers, int):
        layers = [layers]
    if not layers:
        return lambda name: True
    if not isinstance(layers, Collection):
        raise _Unknown
    numbers = set(map(str, layers))
    stacks = fields.get("layers_pattern") or []
    if isinstance(stacks, str):
        stacks = [stacks]
    patterns = [_compiled(rf"(?:^|.*?\.){stack}\.(?P<index>\d+)\.") for stack in _strings(stacks)]

    def is_in_layers(name: str) -> bool:
        for pattern in patterns or [_FIRST_INDEX]:
            if match := pattern.match(name):
                return match["index"] in numbers
        return False

    return is_in_layers
