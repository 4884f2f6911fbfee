"""A layer as a stack of matrices, and the tiles of those that share a scale."""

import math
from collections.abc import Mapping
from typing import Any

from weightlint.formats import data, limits
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.quantization.codecs import Field
from weightlint.formats.quantization.parts import Unreadable, positive, require, stated

#: What FP8 checkpoints use, where no config says.
_USUAL_BLOCK = 128


def matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    """The rows and columns of a layer, or of each of its experts."""
    require(len(shape) in (2, 3) and all(shape) and shape[-1] <= limits.QUANTIZED_ROW.most)
    return shape[-2], shape[-1]


def stack(tensor: Tensor) -> Tensor:
    """With three axes."""
    require(len(tensor.shape) in (2, 3))
    if len(tensor.shape) == 3:
        return tensor
    return tensor._replace(shape=(1, *tensor.shape), strides=(0, *data.strides_of(tensor)))


def transposed(tensor: Tensor) -> Tensor:
    """With its last two axes swapped."""
    require(len(tensor.shape) >= 2)
    *outer, rows, columns = tensor.shape
    *outer_strides, row_stride, column_stride = data.strides_of(tensor)
    return tensor._replace(shape=(*outer, columns, rows), strides=(*outer_strides, column_stride, row_stride))


def reshaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    if tensor.shape == shape:
        return tensor
    require(data.is_row_major(tensor) and tensor.elements == math.prod(shape))
    return tensor._replace(shape=shape, strides=None)


def scales(tensor: Tensor) -> Field:
    """The MX formats store a scale's exponent alone, which files type as uint8."""
    if tensor.dtype == "uint8":
        tensor = tensor._replace(dtype="float8_e8m0fnu")
    require(tensor.value_dtype.startswith(("bfloat16", "float16", "float32", "float64", "float8")))
    return Field(stack(tensor))


def grid(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Scales or zero points with a row and a column for each tile of a layer. Files leave out axes of size 1."""
    if tensor.elements == 1:
        return reshaped(tensor, (1, 1))
    if len(tensor.shape) == 1:
        return reshaped(tensor, (shape[0], 1) if len(shape) == 2 else (shape[0], 1, 1))
    require(len(tensor.shape) == len(shape) and tensor.shape[:-2] in ((), (1,), shape[:1]))
    return tensor


def tile(shape: tuple[int, ...], scale_grid: Tensor, config: Mapping[str, Any]) -> tuple[int, int]:
    """The rows and columns that share a scale."""
    heights, widths = [], [config.get("group_size"), *stated(config, "group_size")]
    for block in [config.get("weight_block_size"), *stated(config, "block_structure")]:
        if isinstance(block, list) and len(block) == 2:
            heights.append(block[0])
            widths.append(block[1])
    rows, columns = matrix(shape)
    return _side(rows, scale_grid.shape[-2], positive(heights)), _side(columns, scale_grid.shape[-1], positive(widths))


def _side(size: int, tile_count: int, stated_sides: list[int]) -> int:
    """The last tile may be short, so the count alone does not tell: 192 in two is 128 and 64, or twice 96."""
    require(0 < tile_count <= size)
    even_side, rest = divmod(size, tile_count)
    if tile_count in (1, size):
        return even_side
    if not stated_sides and not rest and even_side.bit_count() == 1:
        return even_side
    for side in stated_sides or [_USUAL_BLOCK, even_side]:
        if -(-size // side) == tile_count:
            return side
    raise Unreadable
