"""Layers with two 4-bit floats in each byte: MXFP4 and NVFP4."""

from dataclasses import replace

from weightlint.formats.checkpoint import Tensor
from weightlint.formats.quantization import tiles
from weightlint.formats.quantization.codecs import Field, Scaled
from weightlint.formats.quantization.parts import WIDE_FLOATS, StoredLayer, require

_MX_BLOCK, _NV_BLOCK = 32, 16


def compressed_tensors(layer: StoredLayer) -> Tensor:
    require("weight_zero_point" not in layer.parts)
    if "weight_global_scale" in layer.parts:
        codec = replace(_codec(layer, layer.codes, _NV_BLOCK), divisor=_number(layer, "weight_global_scale"))
        return Tensor("nvfp4", codec.shape, codec)
    require(layer.scales.dtype == "uint8")
    codec = _codec(layer, layer.codes, _MX_BLOCK)
    return Tensor("mxfp4", codec.shape, codec)


def model_optimizer(layer: StoredLayer) -> Tensor:
    """NVIDIA's own NVFP4."""
    codec = _codec(layer._replace(scales=layer.part("weight_scale")), layer.codes, _NV_BLOCK)
    codec = replace(codec, multiplier=_number(layer, "weight_scale_2"))
    return Tensor("nvfp4", codec.shape, codec)


def blocks(layer: StoredLayer) -> Tensor:
    """gpt-oss's MXFP4, whose codes have an axis for the bytes of one block."""
    require(layer.scales.dtype == "uint8" and layer.codes.shape == (*layer.scales.shape, _MX_BLOCK // 2))
    require(layer.scales.shape)
    *outer, block_count = layer.scales.shape
    codec = _codec(layer, tiles.reshaped(layer.codes, (*outer, block_count * _MX_BLOCK // 2)), _MX_BLOCK)
    return Tensor("mxfp4", codec.shape, codec)


def transposed_blocks(layer: StoredLayer) -> Tensor:
    """transformers keeps each expert as [inputs, outputs], and its blocks the other way."""
    return tiles.transposed(blocks(layer))


def _codec(layer: StoredLayer, codes: Tensor, block: int) -> Scaled:
    code_field = Field(tiles.stack(codes), 4, is_float=True)
    shape = (*codes.shape[:-1], 2 * codes.shape[-1])
    require(shape[-1] % block == 0 and layer.scales.shape == (*shape[:-1], shape[-1] // block))
    scales = tiles.scales(layer.scales)
    return Scaled(shape, tuple(layer.parts.values()), code_field, scales, tiles.matrix(shape), (1, block))


def _number(layer: StoredLayer, ending: str) -> Tensor:
    part = layer.part(ending)
    require(part.elements == 1 and part.dtype in WIDE_FLOATS)
    return part
