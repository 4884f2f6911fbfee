"""Layers with one code in each element: FP8 and int8, from any library that multiplies them by a scale."""

import math

from weightlint.formats.checkpoint import Tensor
from weightlint.formats.quantization import tiles
from weightlint.formats.quantization.codecs import Field, Scaled
from weightlint.formats.quantization.parts import WIDE_FLOATS, StoredLayer, require

#: Other methods keep two codes in an int8, or mean the scale otherwise.
_INT8_METHODS = (None, "compressed-tensors", "torchao")
_ZERO_POINTS = ("weight_zero_point", "_weight_zero_point")


def fp8(layer: StoredLayer) -> Tensor:
    return _scaled("mxfp8" if layer.scales.dtype == "uint8" else "scaled-fp8", layer)


def int8(layer: StoredLayer) -> Tensor:
    require(layer.config.get("quant_method") in _INT8_METHODS and layer.scales.dtype in WIDE_FLOATS)
    return _scaled("scaled-int8", layer)


def column_groups(layer: StoredLayer, ending: str, columns: int) -> Tensor | None:
    """The tensor that deals the columns to groups, if there is one."""
    groups = layer.parts.get(ending)
    require(groups is None or (groups.shape == (columns,) and groups.dtype in ("int32", "int64")))
    return groups


def _scaled(dtype: str, layer: StoredLayer) -> Tensor:
    require(layer.parts.keys().isdisjoint(("weight_global_scale", "weight_scale_2")))
    codes = _as_matrices(layer.codes, layer.codes.shape)
    scale_grid = tiles.grid(_as_matrices(layer.scales, layer.codes.shape), codes.shape)
    matrix = tiles.matrix(codes.shape)
    codec = Scaled(
        layer.codes.shape,
        tuple(layer.parts.values()),
        Field(tiles.stack(codes)),
        tiles.scales(scale_grid),
        matrix,
        tiles.tile(codes.shape, scale_grid, layer.config),
        zeros=_zero_points(layer, scale_grid),
        groups=column_groups(layer, "weight_g_idx", matrix[1]),
    )
    return Tensor(dtype, layer.codes.shape, codec)


def _as_matrices(part: Tensor, layer_shape: tuple[int, ...]) -> Tensor:
    """A convolution counts as a row for each output, and a vector as a column."""
    if len(layer_shape) in (2, 3) or not part.shape:
        return part
    require(part.shape == layer_shape or math.prod(part.shape[1:]) == 1)
    return tiles.reshaped(part, (part.shape[0], math.prod(part.shape[1:])))


def _zero_points(layer: StoredLayer, scale_grid: Tensor) -> Field | None:
    for ending in _ZERO_POINTS:
        if zeros := layer.parts.get(ending):
            require(zeros.dtype in ("int8", "int32", "int64", layer.codes.dtype, *WIDE_FLOATS))
            return Field(tiles.stack(tiles.reshaped(zeros, scale_grid.shape)))
    return None
