"""Tensor names as layers and modules, for a grid, a plot, or a few words that say which tensors are meant."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby
from typing import NamedTuple

from weightlint.wording import listed, quoted

#: The first whole number in a dotted name, or else in one that kohya has joined with underscores.
_NUMBERED = re.compile(r"(?:(.*?)\.)??(\d{1,9})\.(.+)", re.DOTALL), re.compile(r"(.*?)_(\d{1,9})_(.+)", re.DOTALL)
_INNER_NUMBER = re.compile(r"(?<=[._])\d+(?=[._])")
#: torch's optimizers keep `state[parameter's number][moment]`.
_OPTIMIZER_STATE = re.compile(r"(?:^|\.)state\.\d+\.")
#: With more modules than this, those that differ only in a number, as experts do, are one.
_MAX_MODULES = 48
_MAX_WORDS = 4


class LayerPosition(NamedTuple):
    """`model.layers`, 3 and `mlp.up_proj.weight`. A tensor outside any layer has only a module: its name."""

    stack: str
    layer: int | None
    module: str


#: The names in each layer of each module.
Stack = dict[str, dict[int, list[str]]]


def place(name: str) -> LayerPosition:
    for pattern in _NUMBERED:
        if found := pattern.fullmatch(name):
            return LayerPosition(found[1] or "", int(found[2]), found[3])
    return LayerPosition("", None, name)


def is_optimizer_state(name: str) -> bool:
    return _OPTIMIZER_STATE.search(name) is not None


def stacks(names: Iterable[str]) -> dict[str, Stack]:
    """The names that lie in layers. An optimizer's numbers are not layers."""
    placed = defaultdict(list)
    for name in names:
        if (found := place(name)).layer is not None and not is_optimizer_state(name):
            placed[found.stack].append((found.module, found.layer, name))
    arranged: dict[str, Stack] = {}
    for title, members in placed.items():
        crowded = len({module for module, _, _ in members}) > _MAX_MODULES
        stack = arranged[title] = {}
        for module, layer, name in members:
            label = (_INNER_NUMBER.sub("*", module) if crowded else module).removesuffix(".weight")
            stack.setdefault(label, {}).setdefault(layer, []).append(name)
    return arranged


def describe(chosen: Collection[str], names: Collection[str]) -> str | None:
    """Such as "`q_proj` and `v_proj` in layers 2 to 5". None where no few words pick out just these names."""
    if len(chosen) <= 2:
        return listed(map(quoted, chosen))
    wanted = set(chosen)
    places = {name: place(name) for name in names}
    inside = {name: found for name, found in places.items() if found.layer is not None}
    outside = [name.removesuffix(".weight") for name in chosen if name not in inside]
    phrases = _in_layers(wanted & inside.keys(), inside)
    if phrases is None or len(outside) > _MAX_WORDS:
        return None
    return listed([*map(quoted, outside), *phrases], 2 * _MAX_WORDS)


def _in_layers(wanted: set[str], places: dict[str, LayerPosition]) -> list[str] | None:
    if not wanted:
        return []
    layers = {places[name][:2] for name in wanted}
    in_layers = {name for name, found in places.items() if found[:2] in layers}
    where = _layer_runs(layers, named=len({found.stack for found in places.values()}) > 1)
    if where and in_layers == wanted:
        return [where]
    for word_of in _module_word, _last_word:
        words = dict.fromkeys(word_of(found.module) for name, found in places.items() if name in wanted)
        if len(words) <= _MAX_WORDS:
            with_words = {name for name, found in places.items() if word_of(found.module) in words}
            if with_words == wanted:
                return list(map(quoted, words))
            if where and with_words & in_layers == wanted:
                return [f"{listed(map(quoted, words), _MAX_WORDS)} in {where}"]
    return None


def _module_word(module: str) -> str:
    """`q_proj` for `self_attn.q_proj.weight`."""
    words = [word for word in module.split(".") if not word.isdecimal() and word not in ("weight", "bias", "default")]
    return words[-1] if words else module


def _last_word(module: str) -> str:
    return module.rpartition(".")[2]


def _layer_runs(layers: set[tuple[str, int | None]], named: bool) -> str | None:
    """`layers 0 to 3 and 7`."""
    titles = {stack for stack, _ in layers}
    numbers = sorted(layer or 0 for _, layer in layers)
    runs = [[layer for _, layer in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    if len(titles) > 1 or len(runs) > _MAX_WORDS:
        return None
    spans = [span for run in runs for span in ([f"{run[0]} to {run[-1]}"] if run[2:] else map(str, run))]
    text = f"layer{'s' * (len(numbers) > 1)} {listed(spans, len(spans))}"
    return f"{text} of {quoted(titles.pop())}" if named else text
