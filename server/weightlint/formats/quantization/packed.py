"""Layers with several integer codes in each int32: compressed-tensors, GPTQ and AWQ."""

import struct
from dataclasses import replace

from weightlint.formats.checkpoint import Tensor
from weightlint.formats.quantization import tiles
from weightlint.formats.quantization.codecs import Field, Scaled
from weightlint.formats.quantization.parts import WIDE_FLOATS, StoredLayer, positive, require, stated
from weightlint.formats.quantization.scaled import column_groups

_WORD_BITS = 32
#: Where AWQ puts each of eight neighbors.
_AWQ_PLACES = (0, 4, 1, 5, 2, 6, 3, 7)
#: What GPTQ's formats take from a zero point before they store it.
_GPTQ_ZERO_OFFSETS = {"gptq": 1, "gptq_v2": 0}


def compressed_tensors(layer: StoredLayer) -> Tensor:
    require(layer.scales.dtype in WIDE_FLOATS)
    shape = _stated_shape(layer)
    rows, columns = tiles.matrix(shape)
    require(layer.codes.shape[:-1] == shape[:-1])
    widths = {bits for bits in range(1, 9) if _words(columns, bits) == layer.codes.shape[-1]}
    widths &= set(positive(stated(layer.config, "num_bits"))) or widths
    require(len(widths) == 1)
    bits = widths.pop()

    scale_grid = tiles.grid(layer.scales, shape)
    codec = Scaled(
        shape,
        tuple(layer.parts.values()),
        Field(tiles.stack(layer.codes), bits),
        tiles.scales(scale_grid),
        (rows, columns),
        tiles.tile(shape, scale_grid, layer.config),
        zero_offset=2 ** (bits - 1),
        groups=column_groups(layer, "weight_g_idx", columns),
    )
    zeros = layer.parts.get("weight_zero_point")
    if zeros and zeros.dtype == "int32":  # Packed, with the codes' own offset.
        *stack, tile_rows, tile_columns = scale_grid.shape
        require(zeros.shape == (*stack, _words(tile_rows, bits), tile_columns))
        codec = replace(codec, zeros=Field(tiles.stack(zeros), bits, "rows"), zero_offset=0)
    elif zeros:
        require(zeros.dtype == "int8")
        codec = replace(codec, zeros=Field(tiles.stack(tiles.reshaped(zeros, scale_grid.shape))))
    return Tensor(f"packed-int{bits}", shape, codec)


def gptq_or_awq(layer: StoredLayer) -> Tensor:
    """Both store everything as [inputs, outputs]. GPTQ packs a column's codes, and AWQ a row's."""
    stored = layer.codes, layer.part("qzeros"), layer.scales
    require(all(len(part.shape) == 2 and part.elements for part in stored))
    codes, zeros, scales = map(tiles.transposed, stored)
    outputs, group_count = scales.shape
    bits = _WORD_BITS * zeros.shape[0] // outputs
    require(zeros.dtype == "int32" and scales.dtype in WIDE_FLOATS and bits in (2, 3, 4, 8))
    require(zeros.shape == (_words(outputs, bits), group_count))

    places: tuple[int, ...]
    if codes.shape[0] == outputs:
        method, places, inputs = "gptq", (), codes.shape[1] * _WORD_BITS // bits
        code_field = Field(tiles.stack(codes), bits)
        storage_format = str(layer.config.get("checkpoint_format") or layer.config.get("format") or "gptq").lower()
        require(storage_format in _GPTQ_ZERO_OFFSETS)
        zero_offset = _GPTQ_ZERO_OFFSETS[storage_format]
    else:
        method, places, inputs = "awq", _AWQ_PLACES, codes.shape[1]
        code_field = Field(tiles.stack(codes), bits, "rows", places)
        version = str(layer.config.get("version") or layer.config.get("format") or "gemm").lower()
        require(bits == 4 and outputs == 8 * codes.shape[0] and version == "gemm")
        zero_offset = 0
    require(layer.config.get("quant_method") in (None, method))

    shape = outputs, inputs
    groups = column_groups(layer, "g_idx", inputs)
    # Single layers may have another group size than the config states, and `g_idx` tells all.
    tile = (1, -(-inputs // group_count)) if groups else tiles.tile(shape, scales, layer.config)
    codec = Scaled(
        shape,
        tuple(layer.parts.values()),
        code_field,
        tiles.scales(scales),
        tiles.matrix(shape),
        tile,
        zeros=Field(tiles.stack(zeros), bits, "rows", places),
        zero_offset=zero_offset,
        groups=groups,
    )
    return Tensor(f"{method}-int{bits}", shape, codec)


def _stated_shape(layer: StoredLayer) -> tuple[int, ...]:
    part = layer.part("weight_shape")
    require(part.dtype in ("int32", "int64"))
    code = "i" if part.dtype == "int32" else "q"
    content = layer.content("weight_shape", 3)
    shape = struct.unpack(f"<{part.elements}{code}", content)
    require(all(size > 0 for size in shape))
    return shape


def _words(count: int, bits: int) -> int:
    return -(-count * bits // _WORD_BITS)
