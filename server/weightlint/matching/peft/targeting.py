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
    """None where it cannot be told. `modules` gives each name's layer, such as Linear or Embedding."""
    targets = fields.get("target_modules")
    if targets is None:  # peft has a default for each family.
        return None
    if isinstance(targets, str) and targets.lower() == "all-linear":
        heads = _CLASSIFIER_HEADS if fields.get("task_type") == "SEQ_CLS" and not output_head else (output_head,)
        targets = [name for name, layer in modules.items() if layer in _LINEAR and name not in heads]
    try:
        wanted, excluded = _matcher(targets), _matcher(fields.get("exclude_modules") or [])
        in_layers = _layer_filter(fields)
        # Only a name that was matched by its end is held to `layers_to_transform`.
        return [
            name
            for name in modules
            if wanted(name) and not excluded(name) and not saved_whole(fields, name)
            if isinstance(targets, str) or in_layers(name) or name in targets
        ]
    except _Unknown:
        return None


def replicated(target: Target, fields: Mapping[str, Any]) -> Target:
    """The base with its layers in the order of `layer_replication`, a list of ranges."""
    try:
        numbers = (number for start, end in fields["layer_replication"] for number in range(start, end))
        order = list(islice(numbers, _MOST_LAYERS))
    except (KeyError, TypeError, ValueError):
        return target

    def restacked(entries: Mapping[str, T]) -> dict[str, T]:
        moved: dict[str, T] = {}
        for name, value in entries.items():
            if found := _STACKED.fullmatch(name):
                moved |= {f"{found[1]}{new}{found[3]}": value for new, old in enumerate(order) if old == int(found[2])}
            else:
                moved[name] = value
        return moved

    return replace(target, shapes=restacked(target.shapes), modules=restacked(target.modules)) if order else target


def saved_whole(fields: Mapping[str, Any], name: str) -> bool:
    """Whether a module or tensor is, or lies within, one of `modules_to_save`."""
    saved = fields.get("modules_to_save")
    return isinstance(saved, list | tuple | set) and any(f".{entry}." in f".{name}." for entry in saved)


def adaptable(modules: Mapping[str, str]) -> list[str]:
    """The short names that `target_modules` could hold, in the model's order."""
    names = (name for name, layer in modules.items() if layer in _ADAPTABLE)
    return list(dict.fromkeys(next((end for end in suffixes(name)[::-1] if end[:1].isalpha()), name) for name in names))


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
    layers, stacks = fields.get("layers_to_transform"), fields.get("layers_pattern") or []
    layers = [layers] if isinstance(layers, int) else layers
    if not layers:
        return lambda name: True
    if not isinstance(layers, Collection):
        raise _Unknown
    numbers = set(map(str, layers))
    stacks = [stacks] if isinstance(stacks, str) else _strings(stacks)
    patterns = [_compiled(rf"(?:^|.*?\.){stack}\.(?P<index>\d+)\.") for stack in stacks] or [_FIRST_INDEX]
    return lambda name: next((found["index"] for one in patterns if (found := one.match(name))), None) in numbers
