"""The layers of a model, and their kinds. Where only keys and shapes are known, this is the one place that guesses."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from weightlint.formats.vocabulary import is_token_embedding
from weightlint.matching.target import Shape, Target

#: What stands in for `.weight` in GPTQ and AWQ, compressed-tensors, bitsandbytes and torchao.
_PACKED = r"\.qweight|\.weight_packed|\.weight\.absmax|\._weight_qdata"
_WEIGHT = re.compile(rf"(.+)(?:\.weight|(?<=in_proj)_weight|({_PACKED}))")
_EMBEDDING_ENDINGS = ("wpe", "embedding", "embeddings", "embed_positions", "tok_emb", "pos_emb")
#: The model types whose `c_attn`, `c_proj` and `c_fc` are transformers' `Conv1D`.
_USE_CONV1D = ("gpt2", "openai-gpt", "imagegpt", "decision_transformer")


class LayerWeight(NamedTuple):
    """A layer's weight."""

    #: torch's layer, such as Linear. From headers alone it is a guess.
    layer: str
    #: [out, in, kernel…], however it is stored. None where it is packed or not known.
    shape: Shape | None


def weights(target: Target) -> dict[str, LayerWeight]:
    """The weight of each module that has one, by the module's name."""
    by_module: dict[str, LayerWeight] = {}
    for key, shape in target.shapes.items():
        match = _WEIGHT.fullmatch(key)
        if not match:
            continue
        name, packed = match.groups()
        if packed:
            by_module[name] = LayerWeight("Linear", None)
        elif name not in by_module:
            by_module[name] = _weight(target, name, shape)
    return by_module


def _weight(target: Target, name: str, shape: Shape | None) -> LayerWeight:
    if name in target.modules:
        layer = target.modules[name].layer
    else:
        layer = guess_layer(name, target.shapes, target.model_type)
    if shape and layer in ("Conv1D", "Embedding"):
        return LayerWeight(layer, shape[::-1])
    return LayerWeight(layer, shape)


def guess_layer(name: str, shapes: Mapping[str, Shape | None], model_type: str = "") -> str:
    """The kind of layer that a module with a weight is, such as Linear or Embedding. Empty for a norm."""
    shape, bias = shapes.get(f"{name}.weight"), shapes.get(f"{name}.bias")
    if shape and len(shape) == 1:
        return ""
    if shape and len(shape) > 2:
        return f"Conv{len(shape) - 2}d"
    if shape and bias == shape[1:] != shape[:1]:
        return "Conv1D"
    if model_type in _USE_CONV1D and name.rpartition(".")[2].startswith("c_"):
        return "Conv1D"
    looks_up = is_token_embedding(f"{name}.weight") or name.endswith(_EMBEDDING_ENDINGS)
    return "Embedding" if looks_up and not bias else "Linear"
