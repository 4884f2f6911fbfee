"""Configs as trees of dicts and lists: copying and merging them."""

from dataclasses import dataclass

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Dict, List, Value


@dataclass(eq=False)
class Interpolated(Const):
    """The value of an entry such as `${run.dir}/last.pt`."""

    written: Const = NONE


@dataclass(eq=False)
class Unfilled(Value):
    """An interpolation whose value is unknown, though a merge may yet supply it."""

    written: Const


def copied(tree: Value) -> Value:
    """A new tree, in which interpolations are as they were written."""
    return merged(UNKNOWN, tree)


def merged(base: Value, override: Value) -> Value:
    """A copy of the override, in which dicts are merged with the base's key by key."""
    if isinstance(override, Interpolated | Unfilled):
        return override.written
    if isinstance(override, List):
        if override.open:
            return UNKNOWN
        return List(map(copied, override.items))
    if not isinstance(override, Dict):
        return override
    result = Dict()
    if isinstance(base, Dict):
        result.slots = {key: copied(entry) for key, entry in base.slots.items()}
    for key, entry in override.slots.items():
        result.slots[key] = merged(result.slots.get(key, UNKNOWN), entry)
    result.guessed = override.guessed or override.open or base.guessed
    return result


def nested(dotted: str, value: Value) -> Value:
    """`{"a": {"b": value}}` for `a.b`."""
    for name in reversed(dotted.split(".")):
        value = Dict({name: value})
    return value


def make_entries_attributes(tree: Value) -> None:
    """As `EasyDict` does, at every depth."""
    if isinstance(tree, Dict):
        tree.is_config = True
    if isinstance(tree, Dict | List):
        for entry in tree.slots.values():
            make_entries_attributes(entry)
