"""One tensor, or a slice of it: its statistics and pictures, and its exact values a page at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from weightlint import formats
from weightlint.formats import coverage, data
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.dtypes import byte_size
from weightlint.formats.quantization import is_quantized
from weightlint.ide.panels import request
from weightlint.ide.views import Cell, Grid, Tone
from weightlint.ide.views.heat_map import HeatMap, drawn
from weightlint.ide.views.plots import Plot, histogram
from weightlint.records import UsageError, WeightlintError
from weightlint.values import numbers, pictures, slicing, sources, text
from weightlint.values.moments import Moments, measure
from weightlint.values.text import figure
from weightlint.wording import file_size, quoted, shape_text, short_dtype

_PAGE_ROWS, _PAGE_COLUMNS = 16, 8


@dataclass(frozen=True)
class TensorPicture:
    facts: Sequence[tuple[str, str]]
    #: A label for each axis, where there are more than two to choose from.
    axes: Sequence[str] = ()
    histogram: Plot | None = None
    heat_map: HeatMap | None = None
    #: Why there are no values to show.
    unread: str | None = None


@dataclass(frozen=True)
class ValuePage:
    grid: Grid
    #: This page's numbers, from 0, and how many pages there are down and across.
    down: int
    across: int
    pages_down: int
    pages_across: int


@request
def picture(
    uri: str | Path,
    name: str,
    slice: str = "",
    down: int | None = None,
    across: int | None = None,
    stored: bool = False,
) -> TensorPicture:
    """`down` and `across` are the heat map's axes: by default, the two longest.

    `stored` asks for a tensor as the file has it, so for a quantized layer's codes as the numbers that they are.
    """
    with data.unchanging():
        tensor, box = _sliced(uri, name, slice, stored)
        part = data.view(tensor, box)
        if isinstance(moments := measure([part])[part], data.NoData):
            return TensorPicture((), unread=f"This tensor cannot be read as numbers ({moments}).")
        spread = None
        if moments.min < moments.max:
            spread = histogram("Histogram (logarithmic)", *pictures.histogram(part, moments), log=True)
        drawable = part.elements > 1 and part.dtype != numbers.PACKED
        heat_map = drawn(tensor, box, *_axes(part.shape, down, across)) if drawable else None
    shape = slicing.sliced_shape(slice, tensor.shape)
    axes = [f"axis {axis} ({size:,})" for axis, size in enumerate(part.shape)] if len(shape) > 2 else []
    facts = [(short_dtype(tensor.dtype), shape_text(tensor.shape))]
    if shape != tensor.shape:
        facts.append(("Slice", shape_text(shape) if shape else "one value"))
    if is_quantized(tensor):
        size = byte_size(tensor)
        facts.append(("Stored in", f"{file_size(size)}, {8 * size / (tensor.elements or 1):.2f} bits a weight"))
    return TensorPicture([*facts, *_facts(moments)], axes, spread, heat_map)


@request
def page(
    uri: str | Path, name: str, slice: str = "", down: int = 0, across: int = 0, stored: bool = False
) -> ValuePage:
    """The last axis runs across and the others down. A single axis wraps."""
    with data.unchanging(), data.Reader() as reader:
        tensor, box = _sliced(uri, name, slice, stored)
        if not box:
            tensor, box = tensor._replace(shape=(1,), strides=None), (range(1),)
        if not all(box) or tensor.dtype == numbers.PACKED:
            return ValuePage(Grid((), (), ()), 0, 0, 0, 0)
        *outer, last = [axis for axis, taken in enumerate(box) if len(taken) > 1] or [len(box) - 1]
        runs = math.ceil(len(box[last]) / _PAGE_COLUMNS)
        rows = math.prod(len(box[axis]) for axis in outer) if outer else runs
        pages_down, pages_across = -(-rows // _PAGE_ROWS), runs if outer else 1
        down, across = max(min(down, pages_down - 1), 0), max(min(across, pages_across - 1), 0)
        lines = [
            _line(box, last, row, across) if outer else _line(box, last, 0, row)
            for row in range(rows)[down * _PAGE_ROWS :][:_PAGE_ROWS]
        ]
        try:
            cells = [_cells(reader, tensor, line, last) for line in lines]
        except data.NoData as reason:
            raise WeightlintError(f"These values cannot be read ({reason}).") from None
    labels = [", ".join(str(line[axis][0]) for axis in outer or [last]) for line in lines]
    steps = range(len(box[last]))[:_PAGE_COLUMNS]
    columns = list(map(str, lines[0][last])) if outer else [f"+{step * box[last].step}" for step in steps]
    return ValuePage(Grid(labels, columns, cells), down, across, pages_down, pages_across)


def _sliced(uri: str | Path, name: str, slice: str, stored: bool) -> tuple[Tensor, data.Box]:
    checkpoint = formats.bundled(sources.as_stored(uri)) if stored else sources.read(uri)
    if (tensor := checkpoint.tensors.get(name) or coverage.contents(checkpoint).get(name)) is None:
        raise UsageError(f"There is no tensor {quoted(name)}.")
    if stored and tensor.layout == "packed":
        tensor = tensor._replace(layout="dense")
    return tensor, slicing.parse(slice, tensor.shape)


def _axes(shape: Sequence[int], down: int | None, across: int | None) -> tuple[int | None, int]:
    if len(shape) == 1:
        return None, 0
    if down is not None and across is not None and down != across and {down, across} <= set(range(len(shape))):
        return down, across
    first, second = sorted(sorted(range(len(shape)), key=lambda axis: -shape[axis])[:2])
    return first, second


def _facts(moments: Moments) -> list[tuple[str, str]]:
    return [
        ("Range", f"{figure(moments.min)} to {figure(moments.max)}"),
        ("Mean", figure(moments.mean)),
        ("Std", figure(moments.std)),
        ("Zeros", f"{moments.zeros:,} ({text.percent(moments.zeros / moments.total)})" if moments.zeros else "none"),
        ("NaN or infinity", text.non_finite(moments.nan, moments.inf) or "none"),
    ]


def _line(box: data.Box, last: int, row: int, run: int) -> data.Box:
    """One row of a page: a run along axis `last`, at the `row`th combination of the other axes' positions."""
    line = []
    for axis in reversed(range(len(box))):
        if axis == last:
            line.append(box[axis][run * _PAGE_COLUMNS :][:_PAGE_COLUMNS])
        else:
            row, at = divmod(row, len(box[axis]))
            line.append(box[axis][at : at + 1])
    return tuple(reversed(line))


def _cells(reader: data.Reader, tensor: Tensor, line: data.Box, last: int) -> list[Cell]:
    """A cell has enough digits to give back the stored value; its tip has float64's."""
    numbers.require_numbers(tensor)
    cells = []
    values = numbers.decode(reader.read(data.view(tensor, line)), tensor.value_dtype)
    for at, value in zip(line[last], values, strict=True):
        place = [at if axis == last else taken[0] for axis, taken in enumerate(line)]
        tone: Tone | None = "error" if not np.isfinite(value) else "muted" if value == 0 else None
        cells.append(Cell(str(value), tone=tone, tip=f"{place} = {value.item()!r}"))
    return cells
