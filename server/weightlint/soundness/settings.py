"""One setting of a JSON config: its value, its place in the text, and the edit that changes it."""

import copy
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from weightlint.soundness.verdict import Change, Correction

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


class Member(NamedTuple):
    """The offsets of `"key": value` in a text."""

    start: int
    value_start: int
    end: int


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str


def leaves(config: Mapping[str, Any], keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every setting that is no section, with the keys that lead to it."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from leaves(value, (*keys, key))
        else:
            yield (*keys, key), value


def section(config: Mapping[str, Any], keys: Sequence[str]) -> Mapping[str, Any]:
    """The object that these keys lead to; an empty one where they lead to none."""
    for key in keys:
        inner = config.get(key)
        config = inner if isinstance(inner, dict) else {}
    return config


def corrected(config: Mapping[str, Any], correction: Correction) -> dict[str, Any]:
    changed = copy.deepcopy(dict(config))
    for change in correction:
        home = changed
        for key in change.keys[:-1]:
            if not isinstance(home.get(key), dict):
                home[key] = {}
            home = home[key]
        home[change.keys[-1]] = change.new
    return changed


def find(text: str, keys: Sequence[str]) -> Member | None:
    """None where the setting is absent, or the text is not JSON."""
    member = None
    start = text.find("{")
    for key in keys:
        member = _members(text, start).get(key)
        if member is None:
            return None
        start = member.value_start
    return member


def edit_for(text: str, change: Change) -> TextEdit | None:
    """Replaces the value, or adds the setting at the top of its section. None where that section is absent or empty."""
    value = json.dumps(change.new)
    if member := find(text, change.keys):
        return TextEdit(member.value_start, member.end, value)
    opening = text.find("{")
    if len(change.keys) > 1:
        home = find(text, change.keys[:-1])
        if home is None:
            return None
        opening = home.value_start
    members = _members(text, opening)
    if not members:
        return None
    first = min(member.start for member in members.values())
    line_break_and_indent = text[opening + 1 : first]
    return TextEdit(first, first, f"{json.dumps(change.keys[-1])}: {value},{line_break_and_indent or ' '}")


def _members(text: str, opening: int) -> dict[str, Member]:
    """Those of the object that opens at this offset. Of two with one key, the later counts, as it does in `json`."""
    members: dict[str, Member] = {}
    if opening < 0 or not text.startswith("{", opening):
        return members
    position = _skipped(text, opening + 1)
    try:
        while text.startswith('"', position):
            key, key_end = _DECODER.raw_decode(text, position)
            value_start = _skipped(text, key_end)
            _, end = _DECODER.raw_decode(text, value_start)
            members[key] = Member(position, value_start, end)
            position = _skipped(text, end)
    except (ValueError, RecursionError):
        return {}
    return members


def _skipped(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position
