"""The tensors that each of torch's layers has."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Value, Weight
from weightlint.code.domain.knowledge import known
from weightlint.code.models.networks import Network
from weightlint.code.state.table import Call, knows

#: Takes the arguments as Python values, None where unknown. Gives each tensor's shape, or False if it is absent.
Tensors = Callable[..., dict[str, Any]]


class Layer(NamedTuple):
    names: str
    #: As its constructor's, up to the last that matters.
    parameters: dict[str, Any]
    tensors: Tensors


def _sizes(size: Any, count: int = 1) -> tuple[Any, ...]:
    return tuple(size) if isinstance(size, tuple | list) else (size,) * count


def _convolution(axes: int, transposed: bool, **a: Any) -> dict[str, Any]:
    whole, split = (a["in_channels"], a["out_channels"]) if transposed else (a["out_channels"], a["in_channels"])
    part = split // a["groups"] if split and a["groups"] else None
    weight = (whole, part, *_sizes(a["kernel_size"], axes))
    return {"weight": weight, "bias": a["bias"] and (a["out_channels"],)}


def _running_norm(num_features: Any, affine: Any, track_running_stats: Any, **_: Any) -> dict[str, Any]:
    statistics = {"running_mean": (num_features,), "running_var": (num_features,), "num_batches_tracked": ()}
    learned = dict.fromkeys(("weight", "bias"), affine and (num_features,))
    return learned | {name: track_running_stats and shape for name, shape in statistics.items()}


def _recurrent(
    gates: int, suffixes: list[str], input_size: Any, hidden_size: Any, bias: Any, **a: Any
) -> dict[str, Any]:
    rows, directions = hidden_size and gates * hidden_size, 1 + bool(a.get("bidirectional"))
    tensors: dict[str, Any] = {}
    for suffix in suffixes:
        inputs = input_size if suffix[:4] in ("", "_l0", "_l0_") else hidden_size and hidden_size * directions
        tensors |= {f"weight_ih{suffix}": (rows, inputs), f"weight_hh{suffix}": (rows, hidden_size)}
        tensors |= {f"bias_ih{suffix}": bias and (rows,), f"bias_hh{suffix}": bias and (rows,)}
    return tensors


def _stacked(gates: int, **a: Any) -> dict[str, Any]:
    if a["proj_size"] != 0 or a["bidirectional"] is None or a["num_layers"] > 256:
        raise TypeError
    ways = ("", "_reverse") if a["bidirectional"] else ("",)
    return _recurrent(gates, [f"_l{index}{way}" for index in range(a["num_layers"]) for way in ways], **a)


def _linear(name: str, outputs: Any, inputs: Any, bias: Any) -> dict[str, Any]:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": bias and (outputs,)}


def _attention(embed_dim: Any, bias: Any, name: str = "", **a: Any) -> dict[str, Any]:
    if a.get("add_bias_kv", False) is not False or {a.get("kdim", 0), a.get("vdim", 0)} - {0, embed_dim or 0}:
        raise TypeError
    fused = embed_dim and 3 * embed_dim
    own = {f"{name}in_proj_weight": (fused, embed_dim), f"{name}in_proj_bias": bias and (fused,)}
    return own | _linear(f"{name}out_proj", embed_dim, embed_dim, bias)


def _transformer(
    attentions: tuple[str, ...], d_model: Any, dim_feedforward: Any, bias: Any, **_: Any
) -> dict[str, Any]:
    tensors = {key: shape for name in attentions for key, shape in _attention(d_model, bias, f"{name}.").items()}
    tensors |= _linear("linear1", dim_feedforward, d_model, bias) | _linear("linear2", d_model, dim_feedforward, bias)
    for index in range(1, len(attentions) + 2):
        tensors |= {f"norm{index}.weight": (d_model,), f"norm{index}.bias": bias and (d_model,)}
    return tensors


def _signature(required: str, **defaults: Any) -> dict[str, Any]:
    return dict.fromkeys(required.split()) | defaults


_CONV = "in_channels out_channels kernel_size stride padding"
_RNN = _signature(
    "input_size hidden_size", num_layers=1, bias=True, batch_first=0, dropout=0, bidirectional=False, proj_size=0
)
_CELL = _signature("input_size hidden_size", bias=True)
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
# fmt: off
LAYERS = (
    Layer("Linear", _signature("in_features out_features", bias=True),
          lambda in_features, out_features, bias: {"weight": (out_features, in_features),
                                                   "bias": bias and (out_features,)}),
    Layer("Bilinear", _signature("in1_features in2_features out_features", bias=True),
          lambda bias, **a: {"weight": (a["out_features"], a["in1_features"], a["in2_features"]),
                             "bias": bias and (a["out_features"],)}),
    Layer("Embedding EmbeddingBag", _signature("num_embeddings embedding_dim"),
          lambda num_embeddings, embedding_dim: {"weight": (num_embeddings, embedding_dim)}),
    *(Layer(f"Conv{axes}d", _signature(_CONV, dilation=1, groups=1, bias=True), partial(_convolution, axes, False))
      for axes in (1, 2, 3)),
    *(Layer(f"ConvTranspose{axes}d", _signature(_CONV, output_padding=0, groups=1, bias=True),
            partial(_convolution, axes, True)) for axes in (1, 2, 3)),
    Layer("BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm",
          _signature("num_features eps momentum", affine=True, track_running_stats=True), _running_norm),
    Layer("InstanceNorm1d InstanceNorm2d InstanceNorm3d",
          _signature("num_features eps momentum", affine=False, track_running_stats=False), _running_norm),
    Layer("LayerNorm", _signature("normalized_shape eps", elementwise_affine=True, bias=True),
          lambda normalized_shape, elementwise_affine, bias, **_: {
              "weight": elementwise_affine and _sizes(normalized_shape),
              "bias": elementwise_affine and bias and _sizes(normalized_shape)}),
    Layer("RMSNorm", _signature("normalized_shape eps", elementwise_affine=True),
          lambda normalized_shape, elementwise_affine, **_: {
              "weight": elementwise_affine and _sizes(normalized_shape)}),
    Layer("GroupNorm", _signature("num_groups num_channels eps", affine=True),
          lambda num_channels, affine, **_: dict.fromkeys(("weight", "bias"), affine and (num_channels,))),
    Layer("PReLU", {"num_parameters": 1}, lambda num_parameters: {"weight": (num_parameters,)}),
    Layer("LSTM", _RNN, partial(_stacked, 4)),
    Layer("GRU", _RNN, partial(_stacked, 3)),
    Layer("RNN", _signature("input_size hidden_size", num_layers=1, nonlinearity=0) | _RNN, partial(_stacked, 1)),
    Layer("LSTMCell", _CELL, partial(_recurrent, 4, [""])),
    Layer("GRUCell", _CELL, partial(_recurrent, 3, [""])),
    Layer("RNNCell", _CELL, partial(_recurrent, 1, [""])),
    Layer("MultiheadAttention",
          _signature("embed_dim num_heads dropout", bias=True, add_bias_kv=False, add_zero_attn=0, kdim=0, vdim=0),
          _attention),
    Layer("TransformerEncoderLayer", _BLOCK, partial(_transformer, ("self_attn",))),
    Layer("TransformerDecoderLayer", _BLOCK, partial(_transformer, ("self_attn", "multihead_attn"))),
    Layer("Module Identity Flatten Unflatten Upsample* Fold Unfold Pixel* Channel* *Pool*d *Pad*d *Dropout* *ELU *eLU "
          "ReLU6 SiLU Mish GLU Sigmoid Tanh* Soft* Hard* LogS* Threshold LocalResponseNorm CosineSimilarity", {}, dict),
)
# fmt: on
STEPS_PER_LAYER = 100
#: The layers inside those of the table.
_INNER_KINDS = {"linear": "Linear", "out_proj": "Linear", "norm": "LayerNorm"}


def _initialize(layer: Layer, call: Call) -> Value | None:
    network, arguments = call.get(0), {}
    if not isinstance(network, Network):
        return None
    call.run.earn(STEPS_PER_LAYER)
    for position, (name, default) in enumerate(layer.parameters.items(), 1):
        arguments[name] = call.get(position, name, Const(default))
    network.guessed |= any(value.guessed for value in arguments.values())
    try:
        tensors = layer.tensors(**{name: known(value) for name, value in arguments.items()})
    except (TypeError, ArithmeticError):
        network.open = True
        return NONE
    network.slots.update(
        (name, value) for name, value in arguments.items() if name not in tensors and value is not UNKNOWN
    )
    for name, shape in tensors.items():
        *parents, leaf = name.split(".")
        holder: Any = network
        for parent in parents:
            kind = _INNER_KINDS.get(parent.rstrip("123"), "MultiheadAttention")
            holder = holder.slots.setdefault(parent, Network(f"torch.nn.{kind}"))
        if isinstance(shape, tuple):
            sizes = tuple(size if isinstance(size, int) else None for size in shape)
            holder.slots[leaf] = Weight(sizes, registered=True, sizes=tuple(arguments.values()))
        else:
            holder.slots[leaf] = UNKNOWN if shape is None else NONE
    return NONE


def _construct(layer: Layer, call: Call) -> Value:
    network = Network(call.name)
    _initialize(layer, Call(call.frame, call.node, [network, *call.args], call.kwargs, call.complete))
    return network


for _layer in LAYERS:
    knows(_layer.names, prefix="torch.nn.")(partial(_construct, _layer))
    knows(*(f"torch.nn.{name}.__init__" for name in _layer.names.split()))(partial(_initialize, _layer))
