"""Quantized layers that a file stores as ordinary tensors: integer or FP8 codes, with their scales beside them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Quantization, Tensor
from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.formats.tree import flatten

_WIDE_FLOATS = frozenset(("float16", "bfloat16", "float32", "float64"))
_FP8 = frozenset(dtype for dtype in ITEM_SIZES if dtype.startswith("float8"))
_INT8, _UINT8, _INT32 = frozenset(("int8",)), frozenset(("uint8",)), frozenset(("int32",))
_ANY = frozenset(ITEM_SIZES)

#: A layer's tensors, by the endings of their names.
Parts = Mapping[str, Tensor]
#: The number of weights that a layer's codes stand for, given its other parts and the model's `quantization_config`.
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
    bits = next(_stated_bits(config), 4)
    return 8 * codes.elements * ITEM_SIZES[codes.dtype] // bits


def _stated_bits(config: Mapping[str, Any]) -> Iterator[int]:
    stated = [config.get("bits")]
    groups = config.get("config_groups")
    for group in groups.values() if isinstance(groups, dict) else ():
        if isinstance(group, dict) and isinstance(group.get("weights"), dict):
            stated.append(group["weights"].get("num_bits"))
    return (bits for bits in stated if type(bits) is int and bits > 0)


class Scheme(NamedTuple):
    """One way to store a quantized layer. Each tensor's name is the layer's prefix and one of these endings."""

    name: str
    codes: str
    code_dtypes: frozenset[str]
    #: The tensor that must be beside the codes.
    scale: str
    #: Those that may be.
    extras: tuple[str, ...] = ()
    count: Counter = _one_per_element


_BNB_EXTRAS = (
    "weight.quant_map",
    "weight.nested_absmax",
    "weight.nested_quant_map",
    "weight.quant_state.bitsandbytes__nf4",
    "weight.quant_state.bitsandbytes__fp4",
)
_SCALED_EXTRAS = (
    "weight_zero_point",
    "weight_shape",
    "weight_g_idx",
    "weight_global_scale",
    "weight_scale_2",
    "input_scale",
    "input_zero_point",
    "input_global_scale",
)
#: The first row that fits a layer is its scheme.
SCHEMES = (
    Scheme("bitsandbytes 4-bit", "weight", _ANY, "weight.absmax", _BNB_EXTRAS, _two_per_byte),
    Scheme("bitsandbytes int8", "weight", _INT8, "SCB", ("weight_format",)),
    Scheme("GPTQ or AWQ", "qweight", _INT32, "scales", ("qzeros", "g_idx"), _packed_like_zeros),
    Scheme("compressed-tensors", "weight_packed", _INT32, "weight_scale", _SCALED_EXTRAS, _packed_by_config),
    Scheme("compressed-tensors", "weight_packed", _UINT8, "weight_scale", _SCALED_EXTRAS, _two_per_byte),
    Scheme("NVFP4", "weight", _UINT8, "weight_scale_2", ("weight_scale", "input_scale"), _two_per_byte),
    Scheme("scaled FP8", "weight", _FP8, "weight_scale", _SCALED_EXTRAS),
    Scheme("scaled FP8", "weight", _FP8, "scale_weight", ("scale_input",)),
    Scheme("scaled FP8", "weight", _FP8, "scale"),
    Scheme("scaled FP8", "", _FP8, "_scale_inv"),
    Scheme("scaled FP8", "", _FP8, "_scale"),
    Scheme("scaled int8", "weight", _INT8 | _UINT8, "weight_scale", _SCALED_EXTRAS),
    Scheme("scaled int8", "weight", _INT8, "weight_scales"),
    Scheme("scaled int8", "weight", _INT8, "scales"),
    Scheme("MXFP4", "blocks", _UINT8, "scales", (), _two_per_byte),
    Scheme("MLX", "weight", frozenset(("uint32",)), "scales", ("biases",), _packed_by_config),
    Scheme("torchao", "_weight_qdata", _INT8 | _FP8, "_weight_scale", ("_weight_zero_point",)),
    Scheme("torchao", "_weight_qdata", _UINT8 | _INT32, "_weight_scale", ("_weight_zero_point",), _two_per_byte),
    Scheme("torchao", "_weight_qdata", _INT32, "_weight_scale_and_zero", (), _two_per_byte),
    Scheme("quanto", "weight._data", _INT8 | _FP8, "weight._scale", ("input_scale", "output_scale")),
    Scheme("quanto", "weight._data._data", _UINT8, "weight._scale", ("weight._shift",), _two_per_byte),
)
_SCALE_ENDINGS = tuple({scheme.scale for scheme in SCHEMES})


class QuantizedLayer(NamedTuple):
    scheme: Scheme
    #: What the names of its tensors begin with.
    prefix: str
    parts: Parts

    @property
    def codes_name(self) -> str:
        return self.prefix + self.scheme.codes

    @property
    def names(self) -> list[str]:
        return [self.prefix + ending for ending in self.parts]


def quantized_layers(tensors: Mapping[str, Tensor]) -> list[QuantizedLayer]:
    """The layers that a row of `SCHEMES` describes."""
    scale_names = [name for name in tensors if name.endswith(_SCALE_ENDINGS)]
    layers: dict[str, QuantizedLayer] = {}
    for scheme in SCHEMES:
        for name in scale_names:
            if not name.endswith(scheme.scale):
                continue
            prefix = name.removesuffix(scheme.scale)
            codes = tensors.get(prefix + scheme.codes)
            if codes is None or codes.dtype not in scheme.code_dtypes:
                continue
            endings = (scheme.codes, scheme.scale, *scheme.extras)
            parts = {ending: tensors[prefix + ending] for ending in endings if prefix + ending in tensors}
            layers.setdefault(prefix + scheme.codes, QuantizedLayer(scheme, prefix, parts))
    return list(layers.values())


def with_quantization(checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint with each quantized layer's tensors marked, so that nothing takes codes for weights."""
    layers = quantized_layers(checkpoint.tensors)
    if not layers or checkpoint.root is None:
        return checkpoint
    stated = (checkpoint.config or {}).get("quantization_config")
    config = stated if isinstance(stated, dict) else {}
    marked: dict[str, Tensor] = {}
    for layer in layers:
        marked.update(_marked_parts(layer, config))
    root = _replaced(checkpoint.root, "", marked)
    return replace(checkpoint, root=root, tensors=flatten(root))


def _marked_parts(layer: QuantizedLayer, config: Mapping[str, Any]) -> Iterator[tuple[str, Tensor]]:
    """A scale in a wide float stays readable: a NaN there spoils the weights."""
    scheme = layer.scheme
    for ending, tensor in layer.parts.items():
        is_codes = ending == scheme.codes
        weights = scheme.count(tensor, layer.parts, config) if is_codes else 0
        marked = tensor._replace(quantization=Quantization(scheme.name, weights))
        if tensor.layout == "dense" and (is_codes or tensor.dtype not in _WIDE_FLOATS):
            marked = marked._replace(layout="packed")
        yield layer.prefix + ending, marked


def _replaced(node: Node, prefix: str, marked: Mapping[str, Tensor]) -> Node:
    if isinstance(node, Tensor):
        replacement = marked.get(prefix[:-1])
        return replacement if replacement and replacement.storage == node.storage else node
    if not isinstance(node, Branch):
        return node
    children = {}
    for key, child in node.children.items():
        children[key] = _replaced(child, f"{prefix}{key}.", marked)
    return node._replace(children=children)
