"""Sizes, such as of a change, as colored grids of modules by layer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from weightlint.adapters.layout import natural
from weightlint.ide.views import Cell, Grid, shade
from weightlint.wording import printable

#: More would make the page slow, and no eye takes them in.
_MAX_CELLS = 8000
_MAX_ROWS = 64


class Entry(NamedTuple):
    stack: str
    module: str
    layer: str
    #: Colored where it is positive and finite. Of several in one place, the largest is shown.
    size: float
    cell: Cell


@dataclass(frozen=True)
class Section:
    title: str
    grid: Grid


@dataclass(frozen=True)
class LayerGrids:
    """All on one scale."""

    sections: Sequence[Section]
    legend: Sequence[Cell]
    #: Whether some modules were left out for lack of room.
    partial: bool


def layer_grids(entries: Sequence[Entry], spelled: Callable[[float], str]) -> LayerGrids:
    """The scale is logarithmic."""
    logs = [math.log(entry.size) for entry in entries if 0 < entry.size < math.inf]
    low, high = min(logs, default=0), max(logs, default=0)
    low = min(low, high - math.log(2))  # Sizes that hardly differ must not look far apart.

    def cell(rivals: list[Entry] | None) -> Cell | None:
        if not rivals:
            return None
        *_, size, chosen = max(rivals, key=lambda entry: entry.size)
        color = shade((math.log(size) - low) / (high - low)) if 0 < size < math.inf else None
        suffix = f" (the largest of {len(rivals):,})" if rivals[1:] else ""
        return replace(chosen, color=color, tip=printable(f"{chosen.tip}{suffix}"))

    stacks: dict[str, dict[str, dict[str, list[Entry]]]] = {}
    for entry in entries:
        stacks.setdefault(entry.stack, {}).setdefault(entry.module, {}).setdefault(entry.layer, []).append(entry)
    sections, room, partial = [], _MAX_CELLS, False
    for title, modules in stacks.items():
        columns = sorted({layer for module in modules.values() for layer in module}, key=natural)
        largest = {
            name: max(entry.size for rivals in row.values() for entry in rivals) for name, row in modules.items()
        }
        kept = set(sorted(modules, key=lambda name: -largest[name])[: min(_MAX_ROWS, room // len(columns))])
        partial |= len(kept) < len(modules)
        if rows := [name for name in modules if name in kept]:
            room -= len(rows) * len(columns)
            cells = [[cell(modules[row].get(column)) for column in columns] for row in rows]
            sections.append(Section(printable(title), Grid(list(map(printable, rows)), columns, cells)))
    stops = [step / 4 for step in range(5)] if logs else []
    legend = [Cell(spelled(math.exp(low + (high - low) * stop)), shade(stop)) for stop in stops]
    return LayerGrids(sections, legend, partial)
