"""A key's template is its name without layer numbers, so that what recurs in every layer is handled and said once."""

import re
from collections.abc import Collection, Iterable

from weightlint.wording import listed, quoted

#: Stands for a layer number in a template. No real name has it.
INDEX = "\ue000"
_SEPARATOR = "\0"
_NUMBER = re.compile(rf"(?<![^.\0])[0-9{INDEX}]+(?![^.\0])")

#: By template, the names that have it.
Groups = dict[str, list[str]]


def template(name: str) -> str:
    """The name with `INDEX` for each layer number."""
    return _NUMBER.sub(INDEX, name)


def indices(name: str) -> list[str]:
    """The layer numbers in a name."""
    return _NUMBER.findall(name)


def filled(key_template: str, numbers: Iterable[str]) -> str:
    """The name that a template stands for in one layer."""
    name = key_template
    for number in numbers:
        name = name.replace(INDEX, number, 1)
    return name


def by_template(names: Collection[str]) -> Groups:
    """The names in groups that differ only in their layer numbers."""
    # One pass over the joined names is several times as fast as one for each.
    templates = template(_SEPARATOR.join(names)).split(_SEPARATOR)
    if len(templates) != len(names):
        templates = list(map(template, names))
    groups: Groups = {}
    for key_template, name in zip(templates, names, strict=True):
        groups.setdefault(key_template, []).append(name)
    return groups


def names_in(groups: Groups) -> list[str]:
    """The names of all groups."""
    names = []
    for group in groups.values():
        names += group
    return names


def is_small_number(part: str) -> bool:
    """Whether this part of a name could count layers, and is cheap to turn into an int."""
    return part.isdecimal() and len(part) < 10


def span(numbers: Iterable[str]) -> str:
    """`7`, `0…31` or `{0,2,5}`."""
    ordered = sorted(set(numbers), key=lambda number: (len(number), number))
    first, last = ordered[0], ordered[-1]
    if first == last:
        return first
    if all(map(is_small_number, ordered)) and int(last) - int(first) == len(ordered) - 1:
        return f"{first}…{last}"
    if len(ordered) > 5:
        ordered = [*ordered[:3], "…", last]
    return "{" + ",".join(ordered) + "}"


def label(group: list[str]) -> str:
    """One name for all that share a template: `layers.0…31.mlp.weight`."""
    rows = [name.split(".") for name in group]
    return ".".join(map(span, zip(*rows, strict=True)))


def summary(names: Collection[str], limit: int = 3) -> str:
    """The first few labels of these names, for a sentence."""
    groups = list(by_template(names).values())
    if len(groups) > limit + 1:
        groups = groups[:limit]
    phrases = [quoted(label(group)) for group in groups]
    if rest := len(names) - sum(map(len, groups)):
        phrases.append(f"{rest:,} more")
    return listed(phrases, limit)
