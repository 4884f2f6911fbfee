"""The panel that compares two checkpoints."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from weightlint.api.difference import Change, comparison
from weightlint.comparing.merge_words import tensor_state
from weightlint.comparing.merges import MergeVerdict
from weightlint.formats import coverage
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.names import display_name
from weightlint.ide.panels import request
from weightlint.ide.views import Cell, Tone, TreePage, TreeQuery
from weightlint.ide.views.layer_grids import Entry, LayerGrids, layer_grids
from weightlint.ide.views.tree import Column, Tree
from weightlint.records import Finding
from weightlint.runtime.cache import cached
from weightlint.values import layers, sources
from weightlint.values.settings import OtherChange
from weightlint.values.text import contrasted, figure, percent
from weightlint.wording import printable

_MOST_SETTINGS = 50


class _CellStyle(NamedTuple):
    mark: str
    tone: Tone | None
    #: Which of several tensors a cell shows, where they have no relative change to go by.
    size: float = 0


_LOOKS = {
    "identical": _CellStyle("·", "muted", -2),
    "not compared": _CellStyle("?", "warning", -1),
    "changed": _CellStyle("≠", None),
    "only cast": _CellStyle("≈", "muted", -1.5),
    "merged": _CellStyle("✓", "good", -1.2),
    "not merged": _CellStyle("0", "error", -0.2),
    "wrong scale": _CellStyle("×", "error", -0.2),
    "lost to rounding": _CellStyle("≈", "warning", -0.3),
    "not the update": _CellStyle("≠", "error", -0.1),
    "added": _CellStyle("+", "warning"),
    "removed": _CellStyle("−", "warning"),
    "reshaped": _CellStyle("↔", "warning"),
    "NaN or inf in the first": _CellStyle("✕1", "error", math.inf),
    "NaN or inf in the second": _CellStyle("✕2", "error", math.inf),
    "NaN or inf in both": _CellStyle("✕", "error", math.inf),
}
_MERGE_STATES: dict[MergeVerdict, str] = {
    "merged": "merged",
    "not-merged": "not merged",
    "wrong-scale": "wrong scale",
    "lossy": "lost to rounding",
    "different": "not the update",
    "unexamined": "not compared",
}


@dataclass(frozen=True)
class DiffOverview:
    summary: str
    #: Whether each side has names that the other lacks, so that rules might help.
    unmatched: bool
    suggested_rules: Sequence[str]
    findings: Sequence[Finding]
    grids: LayerGrids
    #: What each mark in the grids means.
    marks: str
    #: What changed outside the tensors: a name, and its two values.
    settings: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class DiffSide:
    """Where one side's values for a row are."""

    label: str
    is_first: bool
    #: The tensor's name in that file, before any rule.
    name: str


@request
def overview(uri: Path, other: Path, rules: list[str], adapter: Path | None = None) -> DiffOverview:
    compared = _compared(uri, other, tuple(rules), adapter)
    difference, states = compared.comparison.difference, compared.states
    entries = [
        compared.entry(name, title, label, str(layer))
        for title, stack in layers.stacks(states).items()
        for label, module in stack.items()
        for layer, names in module.items()
        for name in names
    ]
    outside = (name for name in states if layers.place(name).layer is None)
    entries += [compared.entry(name, "Outside the layers" * bool(entries), name, "") for name in outside]
    shown = {states[entry.cell.key or ""] for entry in entries if entry.cell.text}
    marks = "\u2003".join(f"{look.mark} {state}" for state, look in _LOOKS.items() if state in shown)
    return DiffOverview(
        difference.summary,
        bool(difference.added and difference.removed),
        difference.suggested_rules,
        difference.findings,
        layer_grids(entries, percent),
        marks,
        [_setting(change) for change in difference.other_changes[:_MOST_SETTINGS]],
    )


def _setting(change: OtherChange) -> tuple[str, str]:
    return printable(change.name), printable(" → ".join(contrasted(change.a, change.b)))


@request
def sides(uri: Path, other: Path, rules: list[str], name: str, adapter: Path | None = None) -> list[DiffSide]:
    """The files that have a row's tensor. The one to look at comes first: the second, unless only the first has NaN."""
    _, old, new, distances, own_names = _compared(uri, other, tuple(rules), adapter).comparison
    old_name, new_name = own_names.get(name, (None, name))
    holders = []
    if name in new:
        holders.append(DiffSide(f"Second: {printable(display_name(other))}", False, new_name))
    if name in old:
        old_name = old_name or _name_before_rules(uri, name, old[name])
        holders.append(DiffSide(f"First: {printable(display_name(uri))}", True, old_name))
    if name in distances and distances[name].non_finite_sides == "the first":
        holders.reverse()
    return holders


def _name_before_rules(path: Path, name: str, tensor: Tensor) -> str:
    contents = coverage.contents(sources.read(path))
    if contents.get(name) == tensor:
        return name
    return next((own_name for own_name, candidate in contents.items() if candidate == tensor), name)


@request
def tree(uri: Path, other: Path, rules: list[str], query: TreeQuery, adapter: Path | None = None) -> TreePage:
    compared = _compared(uri, other, tuple(rules), adapter)
    states = compared.states

    def tally(names: Sequence[str]) -> str:
        return ", ".join(f"{count:,} {state}" for state, count in Counter(map(states.get, names)).items())

    def measure(title: str, size: Callable[[Change], float | None], spelled: Callable[[float | None], str]) -> Column:
        def order(name: str) -> float | None:
            return size(compared.changes[name]) if name in compared.changes else None

        def largest(names: Sequence[str]) -> str:
            sizes = [found for found in map(order, names) if found is not None]
            return spelled(max(sizes)) if sizes else ""

        return Column(title, 9, lambda name: largest([name]), largest, order, numeric=True)

    columns = [
        Column("Status", 26, states.__getitem__, tally, states.get),
        measure("Relative", lambda change: change.relative, percent),
        measure("Largest", lambda change: change.max_abs, figure),
        Column("Type and shape", 30, compared.comparison.side_by_side),
    ]
    return compared.tree.page(query, columns, lambda name: _LOOKS[states[name]].tone)


class _Compared:
    def __init__(self, a: Path, b: Path, rules: Sequence[str], adapter: Path | None) -> None:
        self.comparison = comparison(a, b, rules, adapter=adapter, remember=True)
        found, old, new, distances, _ = self.comparison
        self.changes = {change.name: change for change in found.changed}
        self.states = dict.fromkeys([*new, *old], "identical")
        # Beside a merge, a change that has no verdict of its own is a cast.
        self.states |= dict.fromkeys(self.changes, "only cast" if found.merge else "changed")
        if found.cast:
            self.states |= dict.fromkeys(found.cast.tensors, "only cast")
        for name, distance in distances.items():
            # An infinity that both sides share is a mask, and no news.
            if distance.non_finite or distance.new_nan:
                self.states[name] = f"NaN or inf in {distance.non_finite_sides}"
        self.states |= {entry.name: "not compared" for entry in found.unread}
        for state, names in ("added", found.added), ("removed", found.removed), ("reshaped", found.reshaped):
            self.states |= dict.fromkeys(names, state)
        self.merged = {tensor.name: tensor for tensor in found.merge.tensors} if found.merge else {}
        self.states |= {name: _MERGE_STATES[tensor.verdict] for name, tensor in self.merged.items()}
        self.tree = Tree({name: (state, self.comparison.side_by_side(name)) for name, state in self.states.items()})

    def entry(self, name: str, stack: str, module: str, layer: str) -> Entry:
        state, change = self.states[name], self.changes.get(name)
        mark, tone, size = _LOOKS[state]
        if name in self.merged:
            state = tensor_state(self.merged[name])
        elif state == "changed" and change and change.relative:
            size, mark = change.relative, "" if change.relative < math.inf else mark
            state = f"changed by {percent(size)}, at most {figure(change.max_abs)}" if not mark else "no longer zero"
        return Entry(stack, module, layer, size, Cell(mark, tone=tone, tip=f"{name}: {state}", key=name))


@cached(size=2)
def _compared(a: Path, b: Path, rules: tuple[str, ...], adapter: Path | None) -> _Compared:
    return _Compared(a, b, rules, adapter)
