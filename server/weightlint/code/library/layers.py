"""The tensors that each of torch's layers has.

A layer's function takes the constructor's arguments as Python values, with None for an unknown one. For each tensor it
gives a shape, or False if the tensor is absent, or None if that is unknown: hence `bias and (size,)`.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace as Arguments
from typing import Any, NamedTuple

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    Value,
    Weight,
)
from weightlint.code.domain.knowledge import known
from weightlint.code.library.tensors import as_shape
from weightlint.code.models.networks import Network
from weightlint.code.state.call import Call
from weightlint.code.state.table import knows

STEPS_PER_LAYER = 100
MAX_RECURRENT_LAYERS = 256
#: The layers inside those of the table, by their names without a number. Any other is an attention.
_INNER_KINDS = {"linear": "Linear", "out_proj": "Linear", "norm": "LayerNorm"}

Shapes = dict[str, Any]


class UnknownLayout(Exception):
    """Even the names of the layer's tensors cannot be told."""


class Layer(NamedTuple):
    names: str
    #: Its constructor's parameters with their defaults, up to the last that matters.
    parameters: dict[str, Any]
    shapes: Callable[[Arguments], Shapes]


def _times(size: Any, factor: int) -> Any:
    return size and size * factor


def _sizes(size: Any, count: int = 1) -> tuple[Any, ...]:
    """A size for each axis, from one for all or from a sequence."""
    if isinstance(size, tuple | list):
        return tuple(size)
    return (size,) * count


def _prefixed(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def _dense(outputs: Any, inputs: Any, bias: Any) -> Shapes:
    return {"weight": (outputs, inputs), "bias": bias and (outputs,)}


def _linear(args: Arguments) -> Shapes:
    return _dense(args.out_features, args.in_features, args.bias)


def _bilinear(args: Arguments) -> Shapes:
    weight = (args.out_features, args.in1_features, args.in2_features)
    return {"weight": weight, "bias": args.bias and (args.out_features,)}


def _embedding(args: Arguments) -> Shapes:
    return {"weight": (args.num_embeddings, args.embedding_dim)}


def _convolution(args: Arguments, axes: int, transposed: bool = False) -> Shapes:
    whole, grouped = args.out_channels, args.in_channels
    if transposed:
        whole, grouped = grouped, whole
    per_group = None
    if grouped and args.groups:
        per_group = grouped // args.groups
    return {"weight": (whole, per_group, *_sizes(args.kernel_size, axes)), "bias": args.bias and (args.out_channels,)}


def _running_norm(args: Arguments) -> Shapes:
    learned = args.affine and (args.num_features,)
    tracked = args.track_running_stats and (args.num_features,)
    return {
        "weight": learned,
        "bias": learned,
        "running_mean": tracked,
        "running_var": tracked,
        "num_batches_tracked": args.track_running_stats and (),
    }


def _rms_norm(args: Arguments) -> Shapes:
    return {"weight": args.elementwise_affine and _sizes(args.normalized_shape)}


def _layer_norm(args: Arguments) -> Shapes:
    return _rms_norm(args) | {"bias": args.elementwise_affine and args.bias and _sizes(args.normalized_shape)}


def _group_norm(args: Arguments) -> Shapes:
    return dict.fromkeys(("weight", "bias"), args.affine and (args.num_channels,))


def _gates(args: Arguments, gates: int, inputs: Any, suffix: str) -> Shapes:
    rows = _times(args.hidden_size, gates)
    return {
        f"weight_ih{suffix}": (rows, inputs),
        f"weight_hh{suffix}": (rows, args.hidden_size),
        f"bias_ih{suffix}": args.bias and (rows,),
        f"bias_hh{suffix}": args.bias and (rows,),
    }


def _cell(args: Arguments, gates: int) -> Shapes:
    return _gates(args, gates, args.input_size, "")


def _recurrent(args: Arguments, gates: int) -> Shapes:
    if args.proj_size != 0 or args.bidirectional is None or args.num_layers > MAX_RECURRENT_LAYERS:
        raise UnknownLayout
    directions = ("", "_reverse") if args.bidirectional else ("",)
    inputs = args.input_size
    shapes: Shapes = {}
    for index in range(args.num_layers):
        for direction in directions:
            shapes |= _gates(args, gates, inputs, f"_l{index}{direction}")
        inputs = _times(args.hidden_size, len(directions))
    return shapes


def _fused_attention(width: Any, bias: Any) -> Shapes:
    rows = _times(width, 3)
    own = {"in_proj_weight": (rows, width), "in_proj_bias": bias and (rows,)}
    return own | _prefixed("out_proj", _dense(width, width, bias))


def _attention(args: Arguments) -> Shapes:
    has_one_width = {args.kdim, args.vdim} <= {0, args.embed_dim or 0}
    if args.add_bias_kv is not False or not has_one_width:
        raise UnknownLayout
    return _fused_attention(args.embed_dim, args.bias)


def _transformer_block(args: Arguments, attentions: tuple[str, ...]) -> Shapes:
    shapes: Shapes = {}
    for name in attentions:
        shapes |= _prefixed(name, _fused_attention(args.d_model, args.bias))
    shapes |= _prefixed("linear1", _dense(args.dim_feedforward, args.d_model, args.bias))
    shapes |= _prefixed("linear2", _dense(args.d_model, args.dim_feedforward, args.bias))
    for number in range(1, len(attentions) + 2):
        shapes |= _prefixed(f"norm{number}", {"weight": (args.d_model,), "bias": args.bias and (args.d_model,)})
    return shapes


def _signature(without_defaults: str, **defaults: Any) -> dict[str, Any]:
    return dict.fromkeys(without_defaults.split()) | defaults


_CONV = _signature("in_channels out_channels kernel_size stride padding dilation", groups=1, bias=True)
_CONV_TRANSPOSE = _signature("in_channels out_channels kernel_size stride padding output_padding", groups=1, bias=True)
_BATCH_NORM = _signature("num_features eps momentum", affine=True, track_running_stats=True)
_INSTANCE_NORM = _signature("num_features eps momentum", affine=False, track_running_stats=False)
_CELL = _signature("input_size hidden_size", bias=True)
_GATED = _signature(
    "input_size hidden_size", num_layers=1, bias=True, batch_first=0, dropout=0, bidirectional=False, proj_size=0
)
_RNN = _signature("input_size hidden_size", num_layers=1, nonlinearity=0) | _GATED
_ATTENTION = _signature("embed_dim num_heads dropout", bias=True, add_bias_kv=False, add_zero_attn=0, kdim=0, vdim=0)
_BLOCK = _signature(
    "d_model nhead",
    dim_feedforward=2048,
    dropout=0,
    activation=0,
    layer_norm_eps=0,
    batch_first=0,
    norm_first=0,
    bias=True,
)
_WITHOUT_TENSORS = (
    "Module Identity Flatten Unflatten Upsampl* Fold Unfold Pixel* Channel* *Pool*d *Pad*d *Dropout* *ELU *eLU "
    "ReLU6 SiLU Mish GLU Sigmoid Tanh* Soft* Hard* LogS* Threshold LocalResponseNorm CosineSimilarity"
)

LAYERS = (
    Layer("Linear", _signature("in_features out_features", bias=True), _linear),
    Layer("Bilinear", _signature("in1_features in2_features out_features", bias=True), _bilinear),
    Layer("Embedding EmbeddingBag", _signature("num_embeddings embedding_dim"), _embedding),
    Layer("Conv1d", _CONV, partial(_convolution, axes=1)),
    Layer("Conv2d", _CONV, partial(_convolution, axes=2)),
    Layer("Conv3d", _CONV, partial(_convolution, axes=3)),
    Layer("ConvTranspose1d", _CONV_TRANSPOSE, partial(_convolution, axes=1, transposed=True)),
    Layer("ConvTranspose2d", _CONV_TRANSPOSE, partial(_convolution, axes=2, transposed=True)),
    Layer("ConvTranspose3d", _CONV_TRANSPOSE, partial(_convolution, axes=3, transposed=True)),
    Layer("BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm", _BATCH_NORM, _running_norm),
    Layer("InstanceNorm1d InstanceNorm2d InstanceNorm3d", _INSTANCE_NORM, _running_norm),
    Layer("LayerNorm", _signature("normalized_shape eps", elementwise_affine=True, bias=True), _layer_norm),
    Layer("RMSNorm", _signature("normalized_shape eps", elementwise_affine=True), _rms_norm),
    Layer("GroupNorm", _signature("num_groups num_channels eps", affine=True), _group_norm),
    Layer("PReLU", {"num_parameters": 1}, lambda args: {"weight": (args.num_parameters,)}),
    Layer("LSTM", _GATED, partial(_recurrent, gates=4)),
    Layer("GRU", _GATED, partial(_recurrent, gates=3)),
    Layer("RNN", _RNN, partial(_recurrent, gates=1)),
    Layer("LSTMCell", _CELL, partial(_cell, gates=4)),
    Layer("GRUCell", _CELL, partial(_cell, gates=3)),
    Layer("RNNCell", _CELL, partial(_cell, gates=1)),
    Layer("MultiheadAttention", _ATTENTION, _attention),
    Layer("TransformerEncoderLayer", _BLOCK, partial(_transformer_block, attentions=("self_attn",))),
    Layer("TransformerDecoderLayer", _BLOCK, partial(_transformer_block, attentions=("self_attn", "multihead_attn"))),
    Layer(_WITHOUT_TENSORS, {}, lambda args: {}),
)


def _initialize(layer: Layer, call: Call) -> Value | None:
    network = call.get(0)
    if not isinstance(network, Network):
        return None
    call.run.budget.earn(STEPS_PER_LAYER)
    arguments: dict[str, Value] = {}
    for position, (name, default) in enumerate(layer.parameters.items(), 1):
        arguments[name] = call.get(position, name, Const(default))
        network.guessed |= arguments[name].guessed
    try:
        shapes = layer.shapes(Arguments(**{name: known(value) for name, value in arguments.items()}))
    except (UnknownLayout, TypeError, ArithmeticError):
        network.open = True
        return NONE
    for name, value in arguments.items():  # Such as `in_features`, which code reads to make a new head.
        if name not in shapes and value is not UNKNOWN:
            network.slots[name] = value
    sizes = tuple(arguments.values())
    for name, shape in shapes.items():
        *parents, leaf = name.split(".")
        _inner_layer(network, parents).slots[leaf] = _tensor(shape, sizes)
    return NONE


def _inner_layer(network: Network, names: list[str]) -> Network:
    for name in names:
        inner = network.slots.get(name)
        if not isinstance(inner, Network):
            kind = _INNER_KINDS.get(name.rstrip("123"), "MultiheadAttention")
            inner = network.slots[name] = Network(f"torch.nn.{kind}")
        network = inner
    return network


def _tensor(shape: object, sizes: tuple[Value, ...]) -> Value:
    if isinstance(shape, tuple):
        return Weight(as_shape(shape), registered=True, sizes=sizes)
    if shape is None:
        return UNKNOWN
    return NONE


def _construct(layer: Layer, call: Call) -> Value:
    network = Network(call.name)
    _initialize(layer, call.with_receiver(network, f"{call.name}.__init__"))
    return network


for _layer in LAYERS:
    for _name in _layer.names.split():
        knows(f"torch.nn.{_name}")(partial(_construct, _layer))
        knows(f"torch.nn.{_name}.__init__")(partial(_initialize, _layer))
