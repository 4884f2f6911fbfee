"""A tensor reduced to a histogram or a heat map, in such a way that one odd value still shows."""

import itertools
from typing import NamedTuple

import numpy as np

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.runtime import progress
from weightlint.values import numbers
from weightlint.values.moments import Moments
from weightlint.values.numbers import Array
from weightlint.values.sweep import sweep

BINS = 96
#: The most cells along a heat map's side: few enough that one can be seen.
SIDE = 128


class HeatMap(NamedTuple):
    #: Each cell's value of largest size, with its sign; NaN if it holds one.
    cells: Array
    #: The positions that a cell covers, down and across.
    steps: tuple[int, int]


def histogram(tensor: Tensor, moments: Moments) -> tuple[list[float], list[int]]:
    """The edges and counts of equal bins over the finite values, of which there must be one."""
    low, high, bins = moments.min, moments.max, BINS
    if low == high:
        return [low, high], [moments.finite]
    if "float" not in tensor.value_dtype and high - low < BINS and abs(low) < 2**50:
        low, high, bins = low - 0.5, high + 0.5, int(high - low) + 1
    # Halved where the distance between the ends is too large for a float.
    unit = 1.0 if high - low < np.inf else 0.5

    def count(reader: data.Reader, piece: Tensor) -> Array:
        found = np.zeros(bins + 1)
        for (content,) in numbers.blocks(reader, piece):
            values = numbers.decode(content, piece.value_dtype).astype(np.float64)
            if moments.nan or moments.inf:
                values = values[np.isfinite(values)]
            values *= unit
            values -= low * unit
            values /= high * unit - low * unit
            values *= bins
            found += np.bincount(values.astype(np.intp), minlength=bins + 1)
        return found

    pieces = sweep("Counting values", [(tensor,)], count)[tensor,]
    if isinstance(pieces, data.NoData):
        raise pieces
    found = np.sum(pieces, axis=0)
    found[-2] += found[-1]  # The last bin includes its upper edge.
    found *= moments.finite / found[:-1].sum()  # An expanded tensor's repeats are not read.
    edges = [low * (1 - at / bins) + high * (at / bins) for at in range(bins + 1)]
    return edges, [round(count) for count in found[:-1]]


def heat_map(tensor: Tensor, down: int, across: int) -> HeatMap:
    """Of a tensor with at least two axes and one element. A cell also covers the whole of every other axis."""
    strides = data.strides_of(tensor)
    axes = [axis for axis in range(len(strides)) if strides[axis] or axis in (down, across)]
    axes.sort(key=lambda axis: -strides[axis])
    on_disk = numbers.permuted(tensor, axes)
    outer, inner = sorted((axes.index(down), axes.index(across)))
    others = tuple(axis for axis in range(len(axes)) if axis not in (outer, inner))
    steps = tuple(-(-on_disk.shape[axis] // SIDE) for axis in (outer, inner))
    shape = [-(-on_disk.shape[axis] // step) for axis, step in zip((outer, inner), steps, strict=True)]
    highs, lows = np.full(shape, -np.inf), np.full(shape, np.inf)
    wide = np.float32 if data.item_size(tensor.value_dtype) <= 2 or tensor.value_dtype == "float32" else np.float64
    done = 0
    with data.Reader() as reader, np.errstate(invalid="ignore"):
        for box in data.boxes(on_disk.shape, numbers.BLOCK):
            values = numbers.load(reader, data.view(on_disk, box), wide)
            (top, row_cuts), (left, column_cuts) = _cuts(box[outer], steps[0]), _cuts(box[inner], steps[1])
            for extreme, cells in (np.maximum, highs), (np.minimum, lows):
                plane = extreme.reduce(values, axis=others) if others else values
                bands = [extreme.reduce(plane[start:stop]) for start, stop in itertools.pairwise([*row_cuts, None])]
                reduced = extreme.reduceat(np.array(bands), column_cuts, axis=1)
                part = cells[top : top + len(row_cuts), left : left + len(column_cuts)]
                extreme(part, reduced, out=part)
            done += values.size
            progress.report("Drawing the heat map", done, on_disk.elements)
    cells = np.where(-lows > highs, lows, highs)
    return HeatMap(cells, (steps[0], steps[1])) if axes[outer] == down else HeatMap(cells.T, (steps[1], steps[0]))


def _cuts(taken: range, step: int) -> tuple[int, list[int]]:
    """The first cell that some positions fall in, and where among them each cell begins."""
    return taken.start // step, [0, *range(step - taken.start % step, len(taken), step)]
