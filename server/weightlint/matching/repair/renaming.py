"""From "this name should be that one" to the few rules that say so."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Node
from weightlint.matching.key_rules import Rule, RuleError, apply
from weightlint.matching.key_templates import INDEX, by_template, indices, template
from weightlint.wording import listed, quoted

_MOST_DESCRIBED = 1000

Parts = tuple[str, ...]


class _Member(NamedTuple):
    name: str
    parts: Parts
    goal: Parts | None


def rules_for(goals: Mapping[str, str | None], instances: Mapping[str, list[str]] | None = None) -> list[Rule]:
    """Renames whole blocks where it can. A name whose goal is None goes wherever its block goes.

    The names may be templates, with their `instances`.
    """
    members = [_Member(name, _parts(name), _parts(goal) if goal else None) for name, goal in goals.items()]
    rules = []
    for old, new, moved in _moves(members, 0, ()):
        if not new:
            rules.append(Rule("strip", f"{old}."))
        elif instances and INDEX in old:
            names = [name for member in moved for name in instances[member.name]]
            numbers = _leading_numbers(names, old.count(INDEX))
            rules += [Rule("rename", filled(old, one), filled(new, one)) for one in numbers]
        else:
            rules.append(Rule("rename", old, new))
    return rules


def filled(template: str, numbers: Sequence[str]) -> str:
    for number in numbers:
        template = template.replace(INDEX, number, 1)
    return template


def described(rules: Sequence[Rule]) -> str:
    """`` `backbone` is `encoder` ``. What recurs from layer to layer is said once."""
    changes: dict[tuple[str, str], int] = {}
    news = {rule.old: rule.new for rule in rules}
    groups = list(by_template(news).values())
    for olds in groups[:_MOST_DESCRIBED]:
        old, new = olds[0], news[olds[0]]
        if len(rules) > 2:
            start = difference(old, new)[0]
            # The last shared name says where the change is; a layer number would not.
            cut = max((at for at, part in enumerate(start) if not part.isdigit()), default=0)
            old, new = (".".join(_parts(name)[cut:]) for name in (old, new))
        if len(olds) > 1 and indices(old) == indices(new):
            old, new = _starred(old), _starred(new)
        changes[old, new] = changes.get((old, new), 0) + len(olds)
    phrases = [
        f"{quoted(old)} is {quoted(new) if new else 'left out'}" + f" (×{count:,})" * (count > 1)
        for (old, new), count in changes.items()
    ]
    return listed([*phrases[:3], "many more"] if groups[_MOST_DESCRIBED:] else phrases)


def condensed(rules: Sequence[Rule], state: Node | Mapping[Any, Any]) -> list[Rule]:
    """With one `*` rule for each that is repeated over the layers, if that does the same to `state`."""
    groups: dict[Rule, list[Rule]] = {}
    for rule in rules:
        is_layered = rule.verb == "rename" and (numbers := indices(rule.old)) and numbers == indices(rule.new)
        starred = Rule(rule.verb, _starred(rule.old), _starred(rule.new)) if is_layered else rule
        groups.setdefault(starred, []).append(rule)
    short = [starred if len(group) > 1 else group[0] for starred, group in groups.items()]
    with suppress(RuleError):
        if len(short) < len(rules) and list(apply(short, state).entries) == list(apply(rules, state).entries):
            return short
    return list(rules)


def difference(old: str, new: str) -> tuple[Parts, Parts, Parts]:
    """The parts that two names begin with, and those of each that the other lacks."""
    first, second = _parts(old), _parts(new)
    start = _shared_length(first, second)
    end = _shared_length(first[start:][::-1], second[start:][::-1])
    return first[:start], first[start : len(first) - end], second[start : len(second) - end]


def _starred(name: str) -> str:
    return template(name).replace(INDEX, "*")


def _shared_length(first: Parts, second: Parts) -> int:
    return [*map(str.__eq__, first, second), False].index(False)


def _parts(name: str) -> Parts:
    return tuple(name.split("."))


def _moves(members: list[_Member], depth: int, at: Parts) -> Iterator[tuple[str, str, list[_Member]]]:
    """The members share their first `depth` parts, which earlier moves have turned into `at`."""
    blocks: dict[str, list[_Member]] = {}
    for member in members:
        if len(member.parts) > depth:
            blocks.setdefault(member.parts[depth], []).append(member)
    for part, block in blocks.items():
        here = (*at, part)
        bound = [(member.parts[depth + 1 :], member.goal) for member in block if member.goal]
        homes = {goal[: max(len(goal) - len(rest), 0)] for rest, goal in bound}
        new = next(iter(homes), here)
        whole = all(goal == new + rest for rest, goal in bound)
        if len(homes) == 1 and (whole or len(new) == len(here)) and new.count(INDEX) == here.count(INDEX):
            if new != here:
                yield ".".join(here), ".".join(new), block
            if not whole:
                yield from _moves(block, depth + 1, new)
        elif bound:
            yield from _moves(block, depth + 1, here)


def _leading_numbers(names: list[str], count: int) -> list[list[str]]:
    """The distinct runs of the first `count` layer numbers."""
    number = r"(?:[^.\0]*\.)*?([0-9]+)(?:\.|(?=\0))"
    found = dict.fromkeys(re.findall("\0" + number * count, "\0".join(["", *names, ""])))
    return [[one] if count == 1 else list(one) for one in found]
