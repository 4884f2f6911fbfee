"""From "this name should be that one" to the few rules that say so."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from weightlint.matching.folding import INDEX, by_template, label
from weightlint.matching.rules import Rule
from weightlint.wording import listed, quoted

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
    """`` `backbone` is `encoder` ``, with layers folded."""
    news = {rule.old: rule.new for rule in rules}
    phrases = []
    for olds in by_template(news).values():
        ends = next(iter(by_template([news[old] for old in olds]).values()))
        phrases.append(f"{quoted(label(olds))} is {quoted(label(ends)) if ends[0] else 'left out'}")
    return listed(phrases)


def difference(old: str, new: str) -> tuple[Parts, Parts, Parts]:
    """The parts that two names begin with, and those of each that the other lacks."""
    first, second = _parts(old), _parts(new)
    start = _shared_length(first, second)
    end = _shared_length(first[start:][::-1], second[start:][::-1])
    return first[:start], first[start : len(first) - end], second[start : len(second) - end]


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
