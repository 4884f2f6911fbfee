"""Which unexpected module is which missing one, going by shapes first and then by what the names have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from weightlint.matching.key_templates import INDEX, Groups
from weightlint.matching.repair.renaming import Difference, Parts, difference

#: The endings of a module's own keys, each with the part that it plays.
_ROLES = {
    "weight": "weight",
    "gamma": "weight",
    "bias": "bias",
    "beta": "bias",
    "running_mean": "running_mean",
    "running_var": "running_var",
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

Words = frozenset[str]


class ModuleKeys(NamedTuple):
    """A module with its own tensors, or a parameter that stands alone."""

    name: str
    #: The endings of its keys, in the order of their roles.
    endings: tuple[str, ...]
    #: How many layers have it.
    layer_count: int

    @property
    def keys(self) -> list[str]:
        return [self.name + ending for ending in self.endings]


class Pair(NamedTuple):
    """A module of the source, and the same module in the target."""

    source: ModuleKeys
    target: ModuleKeys

    def new_names(self) -> dict[str, str]:
        return dict(zip(self.source.keys, self.target.keys, strict=True))


class Candidates(NamedTuple):
    """Modules of equal shapes. Any of the source's may be any of the target's."""

    sources: list[ModuleKeys]
    targets: list[ModuleKeys]

    @property
    def is_one_to_one(self) -> bool:
        return len(self.sources) == len(self.targets) == 1


@dataclass
class Pairing:
    """The unexpected modules, sorted by how sure their place in the target is."""

    pairs: list[Pair] = field(default_factory=list)
    #: One source with the several places that it has moved into.
    copies: list[Candidates] = field(default_factory=list)
    #: Those that nothing more tells apart.
    ambiguous: list[Candidates] = field(default_factory=list)


def pair_modules(
    unexpected: Groups, missing: Groups, source_shapes: Mapping[str, object], target_shapes: Mapping[str, object]
) -> Pairing:
    """Both sides map a template, or a plain name, to the names that it stands for."""
    sources = _by_signature(unexpected, source_shapes)
    targets = _by_signature(missing, target_shapes)
    pairing = Pairing()
    for signature, modules in sources.items():
        for candidates in _narrowed(Candidates(modules, targets.get(signature, [])), _CLUES):
            if candidates.is_one_to_one:
                pairing.pairs.append(Pair(candidates.sources[0], candidates.targets[0]))
            elif _is_copied(candidates):
                pairing.copies.append(candidates)
            else:
                pairing.ambiguous.append(candidates)
    _doubt_coincidences(pairing, _names(sources), _names(targets))
    return pairing


def _is_copied(candidates: Candidates) -> bool:
    """Whether there is one source, and each target's name only adds to its name."""
    source, *others = candidates.sources
    return not others and not any(difference(source.name, target.name).lost for target in candidates.targets)


def _by_signature(groups: Groups, shapes: Mapping[str, object]) -> dict[Hashable, list[ModuleKeys]]:
    """The modules, in classes that have the same roles at the same shapes, in as many nested stacks."""
    endings_by_module: dict[str, Groups] = {}
    for template, names in groups.items():
        module, _, leaf = template.rpartition(".")
        if not module or leaf not in _ROLES:
            module = template
        endings_by_module.setdefault(module, {})[template.removeprefix(module)] = names
    classes: dict[Hashable, list[ModuleKeys]] = {}
    for module, names_by_ending in endings_by_module.items():
        endings = tuple(sorted(names_by_ending, key=_role))
        signature: list[Hashable] = [module.count(INDEX)]
        for ending in endings:
            signature += [_role(ending), frozenset(map(shapes.get, names_by_ending[ending]))]
        layer_count = max(map(len, names_by_ending.values()))
        classes.setdefault(tuple(signature), []).append(ModuleKeys(module, endings, layer_count))
    return classes


def _role(ending: str) -> str:
    return _ROLES.get(ending[1:], "")


def _names(classes: Mapping[Hashable, list[ModuleKeys]]) -> set[str]:
    return {module.name for modules in classes.values() for module in modules}


def _whole_parts(name: str) -> Words:
    return frozenset(name.split("."))


def _stems(name: str) -> Words:
    stems = set()
    for word in _WORD.findall(name):
        word = word.lower()
        word = _SYNONYMS.get(word, word)
        stems.add(word if word.isdigit() else word[:3])
    return frozenset(stems)


class _Clue(NamedTuple):
    """A way to tell modules of equal shapes apart by their names."""

    words_of: Callable[[str], Words]
    #: How many groups it must tell apart to be believed.
    min_groups: int


#: One shared stem may be chance: `post_attention_layernorm` is `ffn_norm`, not `attention_norm`.
_CLUES = (_Clue(_whole_parts, 1), _Clue(_stems, 2))


def _narrowed(candidates: Candidates, clues: Sequence[_Clue]) -> Iterator[Candidates]:
    """The smallest groups into which the clues split the candidates."""
    if not candidates.sources or not candidates.targets:
        return
    if not clues or candidates.is_one_to_one:
        yield candidates
        return
    for group in _split(candidates, clues[0]):
        yield from _narrowed(group, clues[1:])


def _split(candidates: Candidates, clue: _Clue) -> list[Candidates]:
    source_words = [clue.words_of(module.name) for module in candidates.sources]
    target_words = [clue.words_of(module.name) for module in candidates.targets]
    telling = _telling_words(source_words, target_words)
    by_words: dict[Words, Candidates] = defaultdict(lambda: Candidates([], []))
    for module, words in zip(candidates.sources, source_words, strict=True):
        by_words[words & telling].sources.append(module)
    for module, words in zip(candidates.targets, target_words, strict=True):
        by_words[words & telling].targets.append(module)
    groups = []
    rest = Candidates([], [])
    for words, group in by_words.items():
        if words and group.sources and group.targets:
            groups.append(group)
        else:
            rest.sources.extend(group.sources)
            rest.targets.extend(group.targets)
    if len(groups) < clue.min_groups:
        return [candidates]
    return [*groups, rest]


def _telling_words(source_words: list[Words], target_words: list[Words]) -> Words:
    """The words that both sides use, but not in every name."""
    in_source: Words = frozenset().union(*source_words)
    in_target: Words = frozenset().union(*target_words)
    in_every_name = frozenset.intersection(*source_words, *target_words)
    telling = (in_source & in_target) - in_every_name
    if any(map(str.isdigit, in_source ^ in_target)):  # `fc1` is not `net.1` where the two count differently.
        return frozenset(word for word in telling if not word.isdigit())
    return telling


def _doubt_coincidences(pairing: Pairing, sources: set[str], targets: set[str]) -> None:
    """Makes ambiguous the pairs whose shapes may agree by chance, as an old head's do with a new pooler's.

    With no other sign, a pair is believed only if it completes its block, or one side has nothing left unexplained.
    """
    settled: set[str] = set()
    for pair in pairing.pairs:
        settled.update((pair.source.name, pair.target.name))
    for copy in pairing.copies:
        settled.update(module.name for module in copy.sources + copy.targets)
    one_side_is_settled = sources <= settled or targets <= settled
    unsettled_blocks = _blocks((sources | targets) - settled)

    changes = [difference(pair.source.name, pair.target.name) for pair in pairing.pairs]
    repeats = Counter(changes)
    believed = []
    for pair, change in zip(pairing.pairs, changes, strict=True):
        is_repeated = repeats[change] > 1 or pair.source.layer_count > 1
        blocks = (change.start + change.lost[:1], change.start + change.gained[:1])
        completes_its_block = one_side_is_settled and unsettled_blocks.isdisjoint(blocks)
        if is_repeated or completes_its_block or _are_related(change):
            believed.append(pair)
        else:
            pairing.ambiguous.append(Candidates([pair.source], [pair.target]))
    pairing.pairs = believed


def _blocks(names: set[str]) -> set[Parts]:
    """All the modules that hold these."""
    blocks = set()
    for name in names:
        parts = tuple(name.split("."))
        for depth in range(len(parts)):
            blocks.add(parts[:depth])
    return blocks


def _are_related(change: Difference) -> bool:
    """Whether one name only adds to the other, or what differs shares a stem."""
    if not change.lost or not change.gained:
        return True
    return bool(_stems(".".join(change.lost)) & _stems(".".join(change.gained)))
