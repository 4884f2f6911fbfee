"""What the panels draw, with every row, color and scale worked out. These records are common to several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from weightlint.records import Finding

#: Drawn in the theme's own colors, and in a tree with an icon too.
Tone = Literal["muted", "good", "warning", "error"]


@dataclass(frozen=True)
class TreeQuery:
    """All that the user has done to a tree, so that the server keeps no state for it."""

    start: int = 0
    count: int = 200
    #: Words or globs that a key must all hold, in any letter case.
    filter: str = ""
    fold: bool = True
    #: The rows opened or closed by hand, by id. The others follow `open_all` or, without it, fill about a screen.
    opened: Mapping[str, bool] = field(default_factory=dict)
    open_all: bool | None = None
    #: A column's title. A sorted tree is a flat list.
    sort: str | None = None
    descending: bool = False


@dataclass(frozen=True)
class Heading:
    title: str
    #: In characters.
    width: int
    numeric: bool
    sortable: bool


@dataclass(frozen=True)
class Row:
    id: str
    #: A leaf's key or a group's prefix; inside a fold, those of the first block.
    key: str
    label: str
    depth: int
    cells: Sequence[str]
    #: None for a leaf.
    open: bool | None = None
    #: How many blocks the row stands for, such as `×32`.
    repeats: str | None = None
    #: Set where there is nothing more to show on choosing the leaf, as for a number in a checkpoint.
    inert: bool | None = None
    tone: Tone | None = None


@dataclass(frozen=True)
class TreePage:
    headings: Sequence[Heading]
    rows: Sequence[Row]
    start: int
    total: int
    #: Such as `30 of 272 keys`, while a filter is on.
    note: str = ""


@dataclass(frozen=True)
class Cell:
    text: str = ""
    #: From `shade`.
    color: str | None = None
    tone: Tone | None = None
    #: Shown under the grid while the cell is pointed at or focused.
    tip: str | None = None
    #: Handed to the panel when the cell is chosen.
    key: str | None = None


@dataclass(frozen=True)
class Grid:
    """Every cell is in the page, so a grid of more than a few thousand comes in pages."""

    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[Cell | None]]
    legend: Sequence[Cell] = ()


@dataclass(frozen=True)
class Written:
    """A new file, and what there is to say of it."""

    out: Path
    message: str
    findings: Sequence[Finding]


#: Color stops that color-blind readers can order: viridis, and blue to red through gray.
SEQUENTIAL = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))
DIVERGING = ((33, 102, 172), (146, 197, 222), (240, 240, 240), (244, 165, 130), (178, 24, 43))


def shade(fraction: float, palette: Sequence[tuple[int, int, int]] = SEQUENTIAL) -> str:
    """The `#rrggbb` at a place from 0 to 1 along a palette."""
    place = min(max(fraction, 0), 1) * (len(palette) - 1)
    stop = min(int(place), len(palette) - 2)
    mixed = (low + (high - low) * (place - stop) for low, high in zip(*palette[stop : stop + 2], strict=True))
    return f"#{bytes(map(round, mixed)).hex()}"
