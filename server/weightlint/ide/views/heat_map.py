"""A tensor's heat map as pixels, with its legend and the places worth a look."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.ide.views import DIVERGING, SEQUENTIAL, Cell, shade
from weightlint.values import pictures, slicing
from weightlint.values.numbers import Array
from weightlint.values.text import figure

#: In neither palette. These cells are ringed too, so that color is not the only sign.
_NON_FINITE = "#ff00ff"
_SHADES = 255
_MAX_RINGS = 12


@dataclass(frozen=True)
class Ring:
    row: int
    column: int
    label: str


@dataclass(frozen=True)
class HeatMap:
    caption: str
    #: RGBA, row by row, in base64.
    pixels: str
    #: Row by row.
    values: Sequence[str]
    #: The slice that is drawn, an item for each axis. A cell's has its row's and its column's in their places.
    slice: Sequence[str]
    #: None for a tensor of one axis.
    down: int | None
    across: int
    rows: Sequence[str]
    columns: Sequence[str]
    rings: Sequence[Ring]
    legend: Sequence[Cell]


def drawn(tensor: Tensor, box: data.Box, down: int | None, across: int) -> HeatMap:
    part = data.view(tensor, box)
    if down is None:
        cells, steps = pictures.heat_map(
            part._replace(shape=(1, *part.shape), strides=(0, *data.strides_of(part))), 0, 1
        )
    else:
        cells, steps = pictures.heat_map(part, down, across)

    def spans(taken: range, step: int) -> list[str]:
        return [slicing.spelled(taken[at : at + step]) for at in range(0, len(taken), step)]

    # The sign of a large cell's extreme is chance, and would hide the pattern of sizes.
    exact = cells.size == part.elements
    pixels, legend = _colored(cells if exact else np.abs(cells))
    covered = math.prod(steps) * math.prod(size for axis, size in enumerate(part.shape) if axis not in (down, across))
    return HeatMap(
        "Heat map: a cell for each value"
        if exact
        else f"Heat map: the largest magnitude in each cell of {covered:,} values",
        base64.b64encode(pixels).decode(),
        ["NaN" if math.isnan(value) else figure(value) for value in cells.ravel().tolist()],
        [":" if len(taken) == size else slicing.spelled(taken) for taken, size in zip(box, tensor.shape, strict=True)],
        down,
        across,
        [""] if down is None else spans(box[down], steps[0]),
        spans(box[across], steps[1]),
        _rings(cells),
        legend,
    )


def _colored(cells: Array) -> tuple[bytes, list[Cell]]:
    """The scale is even up to a typical size and logarithmic beyond, so an outlier leaves the rest readable."""
    finite = np.isfinite(cells)
    values = np.where(finite, cells, 0)
    sizes = np.sort(np.abs(values[values != 0])) if values.any() else np.ones(1)
    typical = max(sizes[len(sizes) // 2], sizes[-1] * 1e-100)
    high = math.asinh(sizes[-1] / typical)
    signed = bool((values < 0).any())
    low, palette = (-high, DIVERGING) if signed else (0.0, SEQUENTIAL)
    colors = [*(shade(level / (_SHADES - 1), palette) for level in range(_SHADES)), _NON_FINITE]
    table = np.frombuffer(bytes.fromhex("".join(f"{color[1:]}ff" for color in colors)), np.uint32)
    levels = np.rint((np.arcsinh(values / typical) - low) / (high - low) * (_SHADES - 1)).astype(np.intp)
    stops = [step / 4 for step in range(5 if values.any() else int(finite.any()))]
    legend = [Cell(f"{math.sinh(low + (high - low) * at) * float(typical):.3g}", shade(at, palette)) for at in stops]
    if not finite.all():
        legend.append(Cell("NaN or infinite", _NON_FINITE))
    return table[np.where(finite, levels, _SHADES)].tobytes(), legend


def _rings(cells: Array) -> list[Ring]:
    """Around the largest size, and around cells that are not finite while those are few enough to miss."""
    finite = np.isfinite(cells)
    broken = np.argwhere(~finite).tolist()
    rings = [Ring(row, column, "NaN or infinity") for row, column in broken if len(broken) <= _MAX_RINGS]
    if (sizes := np.abs(np.where(finite, cells, 0))).max() > sizes.min():
        row, column = divmod(int(sizes.argmax()), cells.shape[1])
        rings.append(Ring(row, column, f"The largest magnitude, {figure(float(cells[row, column]))}"))
    return rings
