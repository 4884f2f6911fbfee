"""Repairs at the front of the keys: a wrapper's prefix, or any other."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from weightlint.formats.wrappers import WRAPPERS
from weightlint.matching import peft_layout
from weightlint.matching.key_rules import Rule, prefix_change
from weightlint.matching.key_templates import template
from weightlint.matching.repair.attempt import Attempt, Proposal, Step
from weightlint.wording import listed, quoted

#: What each wrapper puts before the keys of the model inside it, and what it is called.
_TITLES = {f"{wrapper.attribute}.": wrapper.title for wrapper in WRAPPERS} | {peft_layout.PREFIX: "peft"}
_WRAPPER = re.compile("|".join(map(re.escape, _TITLES)))
_LEADING_WRAPPERS = re.compile(f"(?:{_WRAPPER.pattern})*")
_SAMPLE_SIZE = 128
_MAX_PREFIXES = 24
_MAX_CHANGES = 8
#: An even step through the keys could land on the same part of every layer.
_LARGE_PRIME = 2_654_435_761


class _Change(NamedTuple):
    """One prefix in place of another. Each ends in its dot, or is empty."""

    old: str
    new: str


class _Gain(NamedTuple):
    """What a change does to the unexpected keys."""

    matched: int
    #: How many get a name of the target's, at whatever shape.
    placed: int


def wrappers(attempt: Attempt) -> Step | None:
    """Strips what a known wrapper added, even if more must follow before any key matches."""
    source_prefix = _wrapper_prefix(list(attempt.keys))
    if not source_prefix or _wrapper_prefix(list(attempt.target.shapes)):
        return None
    return Step([Rule("strip", source_prefix)], _message(_Change(source_prefix, "")))


def _wrapper_prefix(names: list[str]) -> str:
    """The wrappers before most of the names."""
    sample = _sample(names)
    counts: Counter[str] = Counter()
    for name in sample:
        if match := _LEADING_WRAPPERS.match(name):
            counts[match[0]] += 1
    for start, count in counts.items():
        if 2 * count > len(sample):
            return start
    return ""


def prefix(attempt: Attempt) -> Proposal:
    """The one change of prefix that places most keys of either side. A sample votes, and all keys decide."""
    missing = set(attempt.comparison.missing)
    gains = {change: _gain(attempt, change, missing) for change in _likely_changes(attempt, missing)}
    best = max(gains.values(), default=_Gain(0, 0))
    if not best.matched and best.placed <= 2:
        return Proposal()
    steps = [_step(attempt, change) for change, gain in gains.items() if gain == best]
    if len(steps) == 1:
        return Proposal(steps[0])
    return Proposal(doubtful=steps)


def _likely_changes(attempt: Attempt, missing: set[str]) -> list[_Change]:
    unexpected = attempt.comparison.unexpected
    sample = _sample(unexpected)
    olds = _common_prefixes(sample)
    news = _common_prefixes(_sample(attempt.comparison.missing))
    votes: Counter[_Change] = Counter()
    for old, new in itertools.product(olds, news):
        if _last_part(old) == _last_part(new):  # That part belongs to a shorter pair.
            continue
        if not old and attempt.placed:  # `prefix:` would move the keys that match as well.
            continue
        votes[_Change(old, new)] = sum(name.startswith(old) and new + name[len(old) :] in missing for name in sample)
    most_votes = max(votes.values(), default=0)
    smaller_side = min(len(attempt.keys), len(attempt.target.shapes))
    places_under_half = 2 * most_votes * len(unexpected) < len(sample) * smaller_side
    if not most_votes or places_under_half:
        return []
    return [change for change, count in votes.most_common(_MAX_CHANGES) if 2 * count >= most_votes]


def _last_part(start: str) -> list[str]:
    return template(start).split(".")[-2:]


def _sample(names: list[str]) -> list[str]:
    if len(names) <= _SAMPLE_SIZE:
        return names
    return [names[step * _LARGE_PRIME % len(names)] for step in range(_SAMPLE_SIZE)]


def _common_prefixes(names: list[str]) -> list[str]:
    counts: Counter[str] = Counter()
    for name in names:
        for dot in re.finditer(r"\.", name):
            counts[name[: dot.end()]] += 1
    return ["", *dict(counts.most_common(_MAX_PREFIXES))]


def _gain(attempt: Attempt, change: _Change, missing: set[str]) -> _Gain:
    old, new = change
    keys, wanted = attempt.keys, attempt.target.shapes
    matched = placed = 0
    for name in attempt.comparison.unexpected:
        if not name.startswith(old):
            continue
        moved = new + name.removeprefix(old)
        if moved in missing:
            placed += 1
            if wanted[moved] in (keys[name], None):
                matched += 1
    return _Gain(matched, placed)


def _step(attempt: Attempt, change: _Change) -> Step:
    base_prefix = ""
    if attempt.target.pretrained:
        base_prefix = f"{attempt.target.pretrained.base_prefix}."
    return Step([prefix_change(*change)], _message(change, base_prefix))


def _message(change: _Change, base_prefix: str = "") -> str:
    old, new = change
    if old and new:
        return f"The keys begin with {quoted(old)} where the model's begin with {quoted(new)}. Rename the prefix."
    wrapper_names = listed(map(_TITLES.__getitem__, _WRAPPER.findall(old or new)))
    why = ""
    if old:
        if wrapper_names:
            why = f" (saved from {wrapper_names})"
        elif old == base_prefix:
            why = " (saved from a model with a head)"
        return f"The keys begin with {quoted(old)}{why}, and the model's do not. Strip the prefix."
    if _LEADING_WRAPPERS.fullmatch(new):
        fact = f"The keys lack the model's prefix {quoted(new)} (it is under {wrapper_names})."
        return f"{fact} Load before you wrap the model, or add the prefix."
    if wrapper_names:
        why = f" (it is under {wrapper_names})"
    elif new == base_prefix:
        why = " (saved from its base model)"
    return f"The keys lack the model's prefix {quoted(new)}{why}. Add it."
