"""The table of schemes: how each names a layer's tensors, and which function reads them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Tensor
from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.formats.quantization import bitsandbytes, fp4, packed, scaled
from weightlint.formats.quantization.parts import StoredLayer, positive, stated

_FP8 = frozenset(dtype for dtype in ITEM_SIZES if dtype.startswith("float8"))
_INT8, _UINT8, _INT32 = frozenset(("int8",)), frozenset(("uint8",)), frozenset(("int32",))
_ANY = frozenset(ITEM_SIZES)

#: A layer's tensors, by the endings of their names.
Parts = Mapping[str, Tensor]
#: The number of weights that a layer's codes stand for, given its other parts and the model's `quantization_config`.
#: It needs the header alone, so it also serves for a remote file and for a layer that cannot be read.
Counter = Callable[[Tensor, Parts, Mapping[str, Any]], int]


def _one_per_element(codes: Tensor, _parts: Parts, _config: Mapping[str, Any]) -> int:
    return codes.elements


def _two_per_byte(codes: Tensor, _parts: Parts, _config: Mapping[str, Any]) -> int:
    return 2 * codes.elements * ITEM_SIZES[codes.dtype]


def _packed_like_zeros(codes: Tensor, parts: Parts, config: Mapping[str, Any]) -> int:
    """There is a zero point for each scale, and zero points are packed as tightly as the weights."""
    zeros = parts.get("qzeros")
    if zeros and zeros.elements:
        return codes.elements * parts["scales"].elements // zeros.elements
    return _packed_by_config(codes, parts, config)


def _packed_by_config(codes: Tensor, _parts: Parts, config: Mapping[str, Any]) -> int:
    bits = positive([config.get("bits"), *stated(config, "num_bits"), 4])[0]
    return 8 * codes.elements * ITEM_SIZES[codes.dtype] // bits


class Scheme(NamedTuple):
    """One way to store a quantized layer. Each tensor's name is the layer's prefix and one of these endings."""

    name: str
    codes: str
    code_dtypes: frozenset[str]
    #: The tensor that must be beside the codes.
    scale: str
    #: Gives the weight, or raises `Unreadable`. None for a scheme that no test can hold against another reader.
    read: Callable[[StoredLayer], Tensor] | None = None
    #: The tensors that may be beside the codes, and that the weight depends on.
    extras: tuple[str, ...] = ()
    count_weights: Counter = _one_per_element
    #: How the weight's own name ends.
    weight: str = "weight"


#: Scales of a layer's inputs and outputs. They are no parameters and no part of the weight, so they stay listed.
ACTIVATION_SCALES = (
    "input_scale",
    "input_zero_point",
    "input_global_scale",
    "output_scale",
    "scale_input",
    "_weight_act_quant_scale",
    "_weight_act_quant_zero_point",
    "_weight_act_pre_scale",
)
_BNB = ("weight.quant_map", "weight.nested_absmax", "weight.nested_quant_map", *bitsandbytes.STATES)
_COMPRESSED = ("weight_zero_point", "weight_shape", "weight_g_idx", "weight_global_scale", "weight_scale_2")
_TORCHAO = ("_weight_zero_point",)

#: The first row that fits a layer is its scheme.
SCHEMES = (
    Scheme("bitsandbytes 4-bit", "weight", _ANY, "weight.absmax", bitsandbytes.four_bit, _BNB, _two_per_byte),
    Scheme("bitsandbytes int8", "weight", _INT8, "SCB", bitsandbytes.int8, ("weight_format",)),
    Scheme("GPTQ or AWQ", "qweight", _INT32, "scales", packed.gptq_or_awq, ("qzeros", "g_idx"), _packed_like_zeros),
    Scheme(
        "compressed-tensors",
        "weight_packed",
        _INT32,
        "weight_scale",
        packed.compressed_tensors,
        _COMPRESSED,
        _packed_by_config,
    ),
    Scheme(
        "compressed-tensors",
        "weight_packed",
        _UINT8,
        "weight_scale",
        fp4.compressed_tensors,
        _COMPRESSED,
        _two_per_byte,
    ),
    Scheme("NVFP4", "weight", _UINT8, "weight_scale_2", fp4.model_optimizer, ("weight_scale",), _two_per_byte),
    Scheme("scaled FP8", "weight", _FP8, "weight_scale", scaled.fp8, _COMPRESSED),
    Scheme("scaled FP8", "weight", _FP8, "weight_scale_inv", scaled.fp8),
    Scheme("scaled FP8", "weight", _FP8, "scale_weight", scaled.fp8),
    Scheme("scaled FP8", "weight", _FP8, "scale", scaled.fp8),
    Scheme("scaled FP8", "", _FP8, "_scale_inv", scaled.fp8, weight=""),
    Scheme("scaled FP8", "", _FP8, "_scale", scaled.fp8, weight=""),
    Scheme("scaled int8", "weight", _INT8, "weight_scale", scaled.int8, _COMPRESSED),
    Scheme("scaled int8", "weight", _UINT8, "weight_scale", None, _COMPRESSED),
    Scheme("scaled int8", "weight", _INT8, "weight_scales"),
    Scheme("scaled int8", "weight", _INT8, "scales"),
    Scheme("MXFP4", "_blocks", _UINT8, "_scales", fp4.transposed_blocks, (), _two_per_byte, weight=""),
    Scheme("MXFP4", ".blocks", _UINT8, ".scales", fp4.blocks, (), _two_per_byte, weight=""),
    Scheme("MLX", "weight", frozenset(("uint32",)), "scales", None, ("biases",), _packed_by_config),
    Scheme("torchao", "_weight_qdata", _INT8, "_weight_scale", scaled.int8, _TORCHAO),
    Scheme("torchao", "_weight_qdata", _FP8, "_weight_scale", scaled.fp8, _TORCHAO),
    Scheme("torchao", "_weight_qdata", _UINT8 | _INT32, "_weight_scale", None, _TORCHAO, _two_per_byte),
    Scheme("torchao", "_weight_qdata", _INT32, "_weight_scale_and_zero", None, (), _two_per_byte),
    Scheme("quanto", "weight._data", _INT8 | _FP8, "weight._scale"),
    Scheme("quanto", "weight._data._data", _UINT8, "weight._scale", None, ("weight._shift",), _two_per_byte),
)
