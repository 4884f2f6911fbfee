"""Which stray module is which vacant one, going by shapes first and then by what the names have in common."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from weightlint.matching.key_templates import INDEX
from weightlint.matching.repair.renaming import difference

#: The endings of a module's own keys, each with the part that it plays.
_ROLES = {leaf: leaf for leaf in ("weight", "bias", "running_mean", "running_var")} | {
    "gamma": "weight",
    "beta": "bias",
}
_SYNONYMS = {
    "query": "q",
    "wq": "q",
    "key": "k",
    "wk": "k",
    "value": "v",
    "wv": "v",
    "o": "out",
    "wo": "out",
    "ffn": "mlp",
    "ln": "norm",
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W_]+")


class Unit(NamedTuple):
    """A module with its own tensors, or a parameter that stands alone."""

    name: str
    #: The endings of its keys in the order of their roles, and how many layers have it.
    endings: tuple[str, ...]
    instances: int


def counterparts(old: Unit, new: Unit) -> Iterator[tuple[str, str]]:
    return ((old.name + ours, new.name + theirs) for ours, theirs in zip(old.endings, new.endings, strict=True))


class Tangle(NamedTuple):
    """Units of equal shapes that nothing more tells apart."""

    strays: list[Unit]
    vacancies: list[Unit]


@dataclass
class Pairing:
    pairs: list[tuple[Unit, Unit]] = field(default_factory=list)
    #: One stray with the several places that it has moved into.
    copies: list[Tangle] = field(default_factory=list)
    tangles: list[Tangle] = field(default_factory=list)


def pair(
    strays: Mapping[str, list[str]],
    vacancies: Mapping[str, list[str]],
    keys: Mapping[str, object],
    wanted: Mapping[str, object],
) -> Pairing:
    """Both sides map a template, or a plain name, to the names that it stands for."""
    left, right = _by_signature(strays, keys), _by_signature(vacancies, wanted)
    result = Pairing()
    for signature, units in left.items():
        for tangle in _untangled(Tangle(units, right.get(signature, [])), _CLUES):
            first = tangle.strays[0]
            if len(tangle.strays) == len(tangle.vacancies) == 1:
                result.pairs.append((first, tangle.vacancies[0]))
            elif len(tangle.strays) == 1 and not any(difference(first.name, to.name)[1] for to in tangle.vacancies):
                result.copies.append(tangle)
            else:
                result.tangles.append(tangle)
    _doubt_coincidences(result, left, right)
    return result


def _by_signature(groups: Mapping[str, list[str]], shapes: Mapping[str, object]) -> dict[Hashable, list[Unit]]:
    modules: dict[str, dict[str, list[str]]] = {}
    for folded, names in groups.items():
        module, _, leaf = folded.rpartition(".")
        module = module if module and leaf in _ROLES else folded
        modules.setdefault(module, {})[folded[len(module) :]] = names
    classes: dict[Hashable, list[Unit]] = {}
    for module, parts in modules.items():
        endings = tuple(sorted(parts, key=_role))
        content = tuple([(_role(ending), frozenset(map(shapes.get, parts[ending]))) for ending in endings])
        unit = Unit(module, endings, max(map(len, parts.values())))
        classes.setdefault((module.count(INDEX), content), []).append(unit)
    return classes


def _role(ending: str) -> str:
    return _ROLES.get(ending[1:], "")


def _parts(name: str) -> frozenset[str]:
    return frozenset(name.split("."))


def _stems(name: str) -> frozenset[str]:
    words = (_SYNONYMS.get(word.lower(), word.lower()) for word in _WORD.findall(name))
    return frozenset(word if word.isdigit() else word[:3] for word in words)


#: How to read a name, and how many groups that reading must tell apart to be believed. One shared word may be
#: chance: `post_attention_layernorm` is `ffn_norm`, not `attention_norm`.
_CLUES = ((_parts, 1), (_stems, 2))


def _untangled(tangle: Tangle, clues: Sequence[tuple[Callable[[str], frozenset[str]], int]]) -> Iterator[Tangle]:
    if not tangle.strays or not tangle.vacancies:
        return
    if not clues or len(tangle.strays) == len(tangle.vacancies) == 1:
        yield tangle
        return
    read, needed = clues[0]
    left, right = ([read(unit.name) for unit in side] for side in tangle)
    ours, theirs = frozenset().union(*left), frozenset().union(*right)
    telling = (ours & theirs) - frozenset.intersection(*left, *right)
    if any(word.isdigit() for word in ours ^ theirs):  # `fc1` is not `net.1` where the two count differently.
        telling = frozenset(word for word in telling if not word.isdigit())
    groups: dict[frozenset[str], Tangle] = {}
    for side, (units, readings) in enumerate(zip(tangle, (left, right), strict=True)):
        for unit, words in zip(units, readings, strict=True):
            groups.setdefault(words & telling, Tangle([], []))[side].append(unit)
    told = {words: group for words, group in groups.items() if words and all(group)}
    others = [group for words, group in groups.items() if words not in told]
    rest = Tangle([unit for one in others for unit in one.strays], [unit for one in others for unit in one.vacancies])
    for group in [*told.values(), rest] if len(told) >= needed else [tangle]:
        yield from _untangled(group, clues[1:])


def _doubt_coincidences(result: Pairing, *sides: Mapping[Hashable, list[Unit]]) -> None:
    """One module's shapes may agree by chance, as an old head's do with a new pooler's. With no other sign, such a
    pair is believed only if it completes its block and leaves nothing unexplained on one side."""
    settled = {unit.name for both in result.pairs for unit in both}
    settled.update(unit.name for tangle in result.copies for side in tangle for unit in side)
    loose = [[unit.name for units in side.values() for unit in units if unit.name not in settled] for side in sides]
    blocks = {tuple(name.split(".")[:depth]) for side in loose for name in side for depth in range(name.count(".") + 1)}
    differences = [difference(old.name, new.name) for old, new in result.pairs]
    repeats = Counter(differences)
    pairs, result.pairs = result.pairs, []
    for (old, new), (start, lost, gained) in zip(pairs, differences, strict=True):
        repeated = repeats[start, lost, gained] > 1 or old.instances > 1
        complete = not all(loose) and start + lost[:1] not in blocks and start + gained[:1] not in blocks
        if repeated or complete or not (lost and gained) or _stems(".".join(lost)) & _stems(".".join(gained)):
            result.pairs.append((old, new))
        else:
            result.tangles.append(Tangle([old], [new]))
