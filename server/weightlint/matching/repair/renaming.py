"""From "this name should be that one" to the few rules that say so."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Node
from weightlint.matching.key_rules import Rule, RuleError, apply
from weightlint.matching.key_templates import INDEX, Groups, by_template, filled, indices, template
from weightlint.wording import listed, quoted

_MOST_DESCRIBED = 1000

#: A name, split at its dots.
Parts = tuple[str, ...]


class Difference(NamedTuple):
    """How a new name differs from an old one. Both end alike after these parts."""

    #: The parts that both begin with.
    start: Parts
    lost: Parts
    gained: Parts


class _Key(NamedTuple):
    name: str
    parts: Parts
    #: What it should be called. None if it goes wherever its block goes.
    goal: Parts | None


class _Move(NamedTuple):
    """A block's new name, and the keys in the block."""

    old: str
    new: str
    keys: list[_Key]


def difference(old: str, new: str) -> Difference:
    """What lies between the shared start and the shared end of two names."""
    lost, gained = _parts(old), _parts(new)
    start = lost[: _shared_length(lost, gained)]
    lost, gained = lost[len(start) :], gained[len(start) :]
    if end := _shared_length(lost[::-1], gained[::-1]):
        lost, gained = lost[:-end], gained[:-end]
    return Difference(start, lost, gained)


def rules_for(goals: Mapping[str, str | None], groups: Groups | None = None) -> list[Rule]:
    """Rules that give each name its goal, by whole blocks where they can. A goal of None follows its block.

    The names may be templates, with their `groups`.
    """
    keys = []
    for name, goal in goals.items():
        keys.append(_Key(name, _parts(name), _parts(goal) if goal else None))
    rules = []
    for move in _moves(keys, 0, ()):
        if not move.new:
            rules.append(Rule("strip", f"{move.old}."))
        elif groups and INDEX in move.old:
            for numbers in _layer_numbers(move, groups):
                rules.append(Rule("rename", filled(move.old, numbers), filled(move.new, numbers)))
        else:
            rules.append(Rule("rename", move.old, move.new))
    return rules


def _moves(keys: list[_Key], depth: int, renamed_start: Parts) -> Iterator[_Move]:
    """The keys share their first `depth` parts, which earlier moves have turned into `renamed_start`."""
    blocks: dict[str, list[_Key]] = {}
    for key in keys:
        if len(key.parts) > depth:
            blocks.setdefault(key.parts[depth], []).append(key)
    for part, block in blocks.items():
        yield from _block_moves(block, depth + 1, (*renamed_start, part))


def _block_moves(block: list[_Key], depth: int, old: Parts) -> Iterator[_Move]:
    """Moves the block as one where all its keys agree on its new name, and then whatever changes inside it."""
    new_names = set()
    changes_inside = False
    for key in block:
        if key.goal:
            rest = key.parts[depth:]
            new = key.goal[: max(len(key.goal) - len(rest), 0)]
            new_names.add(new)
            changes_inside = changes_inside or key.goal != new + rest
    if not new_names:
        return
    new = new_names.pop()
    may_be_misaligned = changes_inside and len(new) != len(old)
    if new_names or may_be_misaligned or new.count(INDEX) != old.count(INDEX):
        yield from _moves(block, depth, old)
        return
    if new != old:
        yield _Move(".".join(old), ".".join(new), block)
    if changes_inside:
        yield from _moves(block, depth, new)


def _layer_numbers(move: _Move, groups: Groups) -> list[Sequence[str]]:
    """The numbers that fill the template of a moved block, once for each layer that has the block."""
    names = [""]
    for key in move.keys:
        names += groups[key.name]
    count = move.old.count(INDEX)
    # One search of the joined names is several times as fast as one for each.
    up_to_a_number = r"(?:[^.\0]*\.)*?([0-9]+)(?:\.|(?=\0))"
    distinct = dict.fromkeys(re.findall("\0" + up_to_a_number * count, "\0".join(names) + "\0"))
    if count == 1:
        return [[number] for number in distinct]
    return list(distinct)


def described(rules: Sequence[Rule]) -> str:
    """`` `backbone` is `encoder` ``. What recurs from layer to layer is said once."""
    new_names = {rule.old: rule.new for rule in rules}
    groups = list(by_template(new_names).values())
    counts: Counter[tuple[str, str]] = Counter()
    for group in groups[:_MOST_DESCRIBED]:
        old, new = group[0], new_names[group[0]]
        if len(rules) > 2:
            old, new = _from_last_shared_name(old, new)
        if len(group) > 1 and indices(old) == indices(new):
            old, new = _starred(old), _starred(new)
        counts[old, new] += len(group)
    phrases = []
    for (old, new), count in counts.items():
        phrase = f"{quoted(old)} is {quoted(new) if new else 'left out'}"
        if count > 1:
            phrase += f" (×{count:,})"
        phrases.append(phrase)
    if len(groups) > _MOST_DESCRIBED:
        phrases[3:] = ["many more"]
    return listed(phrases)


def _from_last_shared_name(old: str, new: str) -> tuple[str, str]:
    """The last shared name says where the change is; a layer number would not."""
    cut = 0
    for position, part in enumerate(difference(old, new).start):
        if not part.isdigit():
            cut = position
    return ".".join(_parts(old)[cut:]), ".".join(_parts(new)[cut:])


def condensed(rules: Sequence[Rule], state: Node | Mapping[Any, Any]) -> list[Rule]:
    """With one `*` rule for each that is repeated over the layers, if that does the same to `state`."""
    groups: dict[Rule, list[Rule]] = {}
    for rule in rules:
        groups.setdefault(_for_every_layer(rule), []).append(rule)
    short = [starred if len(group) > 1 else group[0] for starred, group in groups.items()]
    with suppress(RuleError):
        if len(short) < len(rules) and list(apply(short, state).entries) == list(apply(rules, state).entries):
            return short
    return list(rules)


def _for_every_layer(rule: Rule) -> Rule:
    if rule.verb == "rename" and indices(rule.old) == indices(rule.new):
        return Rule("rename", _starred(rule.old), _starred(rule.new))
    return rule


def _starred(name: str) -> str:
    return template(name).replace(INDEX, "*")


def _shared_length(first: Parts, second: Parts) -> int:
    length = 0
    for first_part, second_part in zip(first, second, strict=False):
        if first_part != second_part:
            break
        length += 1
    return length


def _parts(name: str) -> Parts:
    return tuple(name.split("."))
