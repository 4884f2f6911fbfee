"""bitsandbytes' layers: NF4 and FP4 in flat blocks, and int8 with a scale for each row."""

import json
import math
from typing import Any

from weightlint.formats import data, limits
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.dtypes import are_sizes
from weightlint.formats.quantization import tiles
from weightlint.formats.quantization.codecs import Field, LookedUp, NestedScales, Scaled
from weightlint.formats.quantization.parts import WIDE_FLOATS, StoredLayer, Unreadable, positive, require

#: By the ending of the tensor that holds a layer's shape and block size, as JSON.
STATES = {"weight.quant_state.bitsandbytes__nf4": "nf4", "weight.quant_state.bitsandbytes__fp4": "fp4"}
_LONGEST_STATE = 4096
_INT8_PEAK = 127


def four_bit(layer: StoredLayer) -> Tensor:
    ending = next((ending for ending in STATES if ending in layer.parts), "")
    state = _state(layer, ending)
    require(are_sizes(state.get("shape")))
    shape = tuple(state["shape"])
    elements = math.prod(shape)
    block = _block_size(state.get("blocksize"))

    width = data.item_size(layer.codes.dtype)
    require(elements and _is_run(layer.codes, -(-elements // (2 * width))))
    require(_is_run(layer.scales, -(-elements // block)))
    nested = _nested(layer, state) if "weight.nested_absmax" in layer.parts else None
    require(layer.scales.dtype == "uint8" if nested else layer.scales.dtype in WIDE_FLOATS)
    table = _floats(layer, "weight.quant_map", 16)
    codec = LookedUp(shape, tuple(layer.parts.values()), layer.codes, table, layer.scales, block, nested)
    return Tensor(STATES[ending], shape, codec)


def int8(layer: StoredLayer) -> Tensor:
    shape = layer.codes.shape
    require(len(shape) == 2 and layer.scales.shape == shape[:1])
    if "weight_format" in layer.parts:  # Any but 0 is an order for one generation of GPUs.
        require(not any(layer.content("weight_format", 1)))
    codes, scales = Field(tiles.stack(layer.codes)), tiles.scales(tiles.reshaped(layer.scales, (shape[0], 1)))
    matrix = tiles.matrix(shape)
    codec = Scaled(shape, tuple(layer.parts.values()), codes, scales, matrix, (1, shape[1]), factor=1 / _INT8_PEAK)
    return Tensor("bnb-int8", shape, codec)


def _state(layer: StoredLayer, ending: str) -> dict[str, Any]:
    try:
        state = json.loads(layer.content(ending, _LONGEST_STATE))
    except (ValueError, RecursionError):
        raise Unreadable from None
    if not isinstance(state, dict):
        raise Unreadable
    return state


def _nested(layer: StoredLayer, state: dict[str, Any]) -> NestedScales:
    block = _block_size(state.get("nested_blocksize"))
    scales = _floats(layer, "weight.nested_absmax", -(-layer.scales.elements // block))
    require(type(state.get("nested_offset")) is float)
    return NestedScales(_floats(layer, "weight.nested_quant_map", 256), scales, block, state["nested_offset"])


def _block_size(size: Any) -> int:
    require(positive([size]) and size % 2 == 0 and size <= limits.QUANTIZED_ROW.most)
    return int(size)


def _floats(layer: StoredLayer, ending: str, count: int) -> Tensor:
    part = layer.part(ending)
    require(part.dtype in WIDE_FLOATS and _is_run(part, count))
    return part


def _is_run(tensor: Tensor, count: int) -> bool:
    return tensor.elements == count and data.is_row_major(tensor)
