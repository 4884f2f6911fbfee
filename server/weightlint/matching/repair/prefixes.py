"""Repairs at the front of the keys: an entry that wraps the weights, and prefixes."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from weightlint.formats.wrappers import WRAPPERS
from weightlint.matching import peft_layout
from weightlint.matching.comparison import Keys
from weightlint.matching.key_rules import Rule, leaves
from weightlint.matching.key_templates import template
from weightlint.matching.repair.attempt import Attempt, Proposal, Step
from weightlint.wording import listed, quoted

#: What each wrapper puts before the keys of the model inside it, and what it is called.
_TITLES = {f"{wrapper.attribute}.": wrapper.title for wrapper in WRAPPERS} | {peft_layout.PREFIX: "peft"}
_WRAPPER = re.compile("|".join(map(re.escape, _TITLES)))
_WRAPPED = re.compile(f"(?:{_WRAPPER.pattern})*")
_SAMPLE = 128
_CANDIDATES = 24
_OPENINGS = 4


def openings(attempt: Attempt) -> list[Step]:
    """The nested entries that are most like the target, as steps into them."""
    nested = list(_nested(attempt.keys, ()))
    if not nested:
        return []
    wanted = Counter(shape for shape in attempt.target.shapes.values() if shape is not None)

    def likeness(shapes: list[tuple[int, ...]]) -> tuple[int, int]:
        return (Counter(shapes) & wanted).total(), len(shapes)

    nested.sort(key=lambda entry: likeness(entry[1]), reverse=True)
    steps = [
        Step([Rule("select", key) for key in path], _wrapped_message(path, attempt.keys), "wrapped-state-dict")
        for path, _ in nested[:_OPENINGS]
    ]
    if parts := _submodules(attempt):
        message = f"The checkpoint has a state dict for each of {listed(map(quoted, parts))}, not one for the model. "
        steps.append(Step([Rule("rename", key, key) for key in parts], message + "Join them.", "wrapped-state-dict"))
    return steps


def _nested(keys: Keys, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[tuple[int, ...]]]]:
    for key, inner in keys.items():
        # An optimizer keeps tensors with the weights' shapes, and sometimes with their names.
        if type(inner) is dict and "optim" not in key.lower():
            if shapes := [shape for shape in inner.values() if isinstance(shape, tuple)]:
                yield (*path, key), shapes
            yield from _nested(inner, (*path, key))


def _submodules(attempt: Attempt) -> list[str]:
    nested = ((key, inner) for key, inner in attempt.keys.items() if isinstance(inner, Mapping))
    return [key for key, inner in nested if any(name in attempt.target.shapes for name, _ in leaves({key: inner}))]


def _wrapped_message(path: Sequence[str], keys: Keys) -> str:
    beside = listed(quoted(key) for key in keys if key != path[0])
    where = f"{quoted('.'.join(path))}, beside {beside}" if beside else quoted(".".join(path))
    return f"The checkpoint wraps its weights: they are under {where}. Select that entry."


def wrappers(attempt: Attempt) -> Step | None:
    """Strips what a known wrapper added, even if more must follow before any key matches."""
    source, target = _wrapping(list(attempt.keys)), _wrapping(list(attempt.target.shapes))
    if not source or target:
        return None
    return Step([Rule("strip", source)], _message(source, ""))


def _wrapping(names: list[str]) -> str:
    """The wrappers before most of the names."""
    sample = _sample(names)
    starts = Counter(found[0] for name in sample if (found := _WRAPPED.match(name)))
    return next((start for start, count in starts.items() if 2 * count > len(sample)), "")


def prefix(attempt: Attempt) -> Proposal:
    """The one change of prefix that places most keys of either side. Samples vote, and all keys decide."""
    unexpected, missing = attempt.comparison.unexpected, attempt.comparison.missing
    sample, vacant = _sample(unexpected), set(missing)
    votes: Counter[tuple[str, str]] = Counter()
    for old, new in itertools.product(_prefixes(sample), _prefixes(_sample(missing))):
        # A shared last part belongs to a shorter pair, and `prefix:` would move the keys that match as well.
        if template(old).split(".")[-2:] != template(new).split(".")[-2:] and (old or not attempt.placed):
            votes[old, new] = sum(name.startswith(old) and new + name[len(old) :] in vacant for name in sample)
    best = max(votes.values(), default=0)
    if not best or 2 * best * len(unexpected) < len(sample) * min(len(attempt.keys), len(attempt.target.shapes)):
        return Proposal()
    changes = [change for change, count in votes.most_common(8) if 2 * count >= best]
    scores = {change: _landings(attempt, *change, vacant) for change in changes}
    top = max(scores.values())
    steps = [_step(attempt, *change) for change in changes if scores[change] == top and (top[0] or top[1] > 2)]
    return Proposal(steps[0]) if len(steps) == 1 else Proposal(doubtful=steps)


def _sample(names: list[str]) -> list[str]:
    """Spread by a large prime, since an even step could land on the same part of every layer."""
    return names if len(names) <= _SAMPLE else [names[at * 2_654_435_761 % len(names)] for at in range(_SAMPLE)]


def _prefixes(names: list[str]) -> list[str]:
    counts = Counter(name[: dot.end()] for name in names for dot in re.finditer(r"\.", name))
    return ["", *(start for start, _ in counts.most_common(_CANDIDATES))]


def _landings(attempt: Attempt, old: str, new: str, vacant: set[str]) -> tuple[int, int]:
    """How many keys would match, and how many would at least have the right name."""
    keys, wanted, cut = attempt.keys, attempt.target.shapes, len(old)
    names = (name for name in attempt.comparison.unexpected if name.startswith(old))
    agree = [wanted[moved] in (keys[name], None) for name in names if (moved := new + name[cut:]) in vacant]
    return sum(agree), len(agree)


def _step(attempt: Attempt, old: str, new: str) -> Step:
    rule = Rule("rename", old[:-1], new[:-1]) if old and new else Rule("strip", old) if old else Rule("prefix", new)
    habits = attempt.target.pretrained
    return Step([rule], _message(old, new, f"{habits.base_prefix}." if habits else ""))


def _message(old: str, new: str, base_prefix: str = "") -> str:
    origin = listed(_TITLES[wrapper] for wrapper in _WRAPPER.findall(old or new))
    if old and new:
        return f"The keys begin with {quoted(old)} where the model's begin with {quoted(new)}. Rename the prefix."
    if old:
        why = f" (saved from {origin})" if origin else " (saved from a model with a head)" * (old == base_prefix)
        return f"The keys begin with {quoted(old)}{why}, and the model's do not. Strip the prefix."
    why = f" (it is under {origin})" if origin else " (saved from its base model)" * (new == base_prefix)
    return f"The keys lack the model's prefix {quoted(new)}{why}. Add it."
