"""Names with their layer numbers folded away."""

import re
from collections.abc import Collection, Iterable

from weightlint.wording import listed, quoted

#: Stands for a layer number in a template. No real name has it.
INDEX = "\ue000"
_SEPARATOR = "\0"
_NUMBER = re.compile(rf"(?<![^.\0])[0-9{INDEX}]+(?![^.\0])")


def template(name: str) -> str:
    return _NUMBER.sub(INDEX, name)


def indices(name: str) -> list[str]:
    return _NUMBER.findall(name)


def by_template(names: Collection[str]) -> dict[str, list[str]]:
    if not names:
        return {}
    # One pass over the joined names is several times as fast as one for each.
    templates = template(_SEPARATOR.join(names)).split(_SEPARATOR)
    groups: dict[str, list[str]] = {}
    for folded, name in zip(templates if len(templates) == len(names) else map(template, names), names, strict=True):
        groups.setdefault(folded, []).append(name)
    return groups


def is_small_number(part: str) -> bool:
    return part.isdecimal() and len(part) < 10


def span(numbers: Iterable[str]) -> str:
    """`7`, `0…31` or `{0,2,5}`."""
    ordered = sorted(set(numbers), key=lambda number: (len(number), number))
    if len(ordered) == 1:
        return ordered[0]
    if all(map(is_small_number, ordered)) and int(ordered[-1]) - int(ordered[0]) == len(ordered) - 1:
        return f"{ordered[0]}…{ordered[-1]}"
    return "{" + ",".join(ordered if len(ordered) <= 5 else [*ordered[:3], "…", ordered[-1]]) + "}"


def label(group: list[str]) -> str:
    """One name for all that share a template: `layers.0…31.mlp.weight`."""
    columns = zip(*(name.split(".") for name in group), strict=True)
    return ".".join(span(column) for column in columns)


def summary(names: Collection[str], limit: int = 3) -> str:
    """The first few folded names, for a sentence."""
    groups = list(by_template(names).values())
    shown = groups if len(groups) <= limit + 1 else groups[:limit]
    rest = len(names) - sum(map(len, shown))
    return listed([quoted(label(group)) for group in shown] + [f"{rest:,} more"] * bool(rest), limit)
