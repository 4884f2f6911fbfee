"""The commonest layouts, compared with a config without any library. Only what every such model has is expected."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from weightlint.matching.comparison import ShapeMismatch
from weightlint.matching.target import Shape
from weightlint.soundness.loads import corrections
from weightlint.soundness.loads.outcome import Outcome, Rehearsal
from weightlint.soundness.loads.stacks import layer_of

_HEAD = "lm_head.weight"


class Tensors(NamedTuple):
    """The shapes that a config implies, by name."""

    embedding: tuple[str, Shape]
    #: Within each layer. A size that no layer holds is passed over, since some families fuse or replace these.
    layer: Mapping[str, Shape]


class Layout(NamedTuple):
    model_types: frozenset[str]
    #: The base model's attribute, which a save of the bare model leaves out of its keys.
    prefix: str
    stack: str
    depth_key: str
    tensors: Callable[[Mapping[str, Any]], Tensors]


def _llama(config: Mapping[str, Any]) -> Tensors:
    width = config["hidden_size"]
    layer: dict[str, Shape] = {"input_layernorm.weight": (width,)}
    if "num_experts" not in config and "num_local_experts" not in config:
        inner = config["intermediate_size"]
        layer["mlp.gate_proj.weight"] = layer["mlp.up_proj.weight"] = (inner, width)
        layer["mlp.down_proj.weight"] = (width, inner)
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or width // heads
    # These families have a default of their own for the size of a head.
    if config.get("head_dim") or not config["model_type"].startswith(("gemma", "qwen3")):
        layer["self_attn.q_proj.weight"] = (heads * head_size, width)
        layer["self_attn.o_proj.weight"] = (width, heads * head_size)
        if key_value_heads := config.get("num_key_value_heads"):
            layer["self_attn.k_proj.weight"] = layer["self_attn.v_proj.weight"] = (key_value_heads * head_size, width)
    return Tensors(("embed_tokens.weight", (config["vocab_size"], width)), layer)


def _bert(config: Mapping[str, Any]) -> Tensors:
    width, inner = config["hidden_size"], config["intermediate_size"]
    layer = {f"attention.self.{name}.weight": (width, width) for name in ("query", "key", "value")}
    layer["intermediate.dense.weight"] = (inner, width)
    layer["output.dense.weight"] = (width, inner)
    return Tensors(("embeddings.word_embeddings.weight", (config["vocab_size"], width)), layer)


def _gpt2(config: Mapping[str, Any]) -> Tensors:
    width = config["n_embd"]
    layer = {"attn.c_attn.weight": (width, 3 * width), "mlp.c_fc.weight": (width, config.get("n_inner") or 4 * width)}
    return Tensors(("wte.weight", (config["vocab_size"], width)), layer)


_LIKE_LLAMA = frozenset(
    (
        *("llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "gemma", "gemma2", "gemma3_text"),
        *("phi3", "olmo", "olmo2", "granite", "smollm3", "cohere", "stablelm"),
    )
)
_LAYOUTS = (
    Layout(_LIKE_LLAMA, "model.", "layers", "num_hidden_layers", _llama),
    Layout(frozenset(("bert",)), "bert.", "encoder.layer", "num_hidden_layers", _bert),
    Layout(frozenset(("roberta", "xlm-roberta")), "roberta.", "encoder.layer", "num_hidden_layers", _bert),
    Layout(frozenset(("gpt2",)), "transformer.", "h", "n_layer", _gpt2),
)
_DEEPEST = 10_000


def knows(config: Mapping[str, Any]) -> bool:
    return _layout_of(config) is not None


def _layout_of(config: Mapping[str, Any]) -> Layout | None:
    """With code of its own, a model may give any meaning to its config."""
    model_type = config.get("model_type")
    if "auto_map" in config or not isinstance(model_type, str):
        return None
    return next((layout for layout in _LAYOUTS if model_type in layout.model_types), None)


def rehearse(config: Mapping[str, Any], shapes: Mapping[str, Shape | None]) -> Rehearsal | None:
    """None where the layout is not one of these. A shape is None where a tensor is packed."""
    layout = _layout_of(config)
    if layout is None:
        return None
    prefix = layout.prefix if any(name.startswith(layout.prefix) for name in shapes) else ""
    trial = partial(_load, layout, prefix, shapes)
    outcome = trial(config)
    if outcome.rejection:
        return None
    embedding = prefix + layout.tensors(config).embedding[0]
    has_fault = not outcome.fills_the_model or bool(outcome.unexpected)
    return Rehearsal(
        outcome,
        corrections=corrections.find(config, config, shapes, outcome, trial) if has_fault else (),
        depths=((prefix + layout.stack, config[layout.depth_key]),),
        embedding=embedding,
        head=_HEAD if _HEAD in shapes else "",
        ties_head=config.get("tie_word_embeddings") is True,
    )


def _load(layout: Layout, prefix: str, shapes: Mapping[str, Shape | None], config: Mapping[str, Any]) -> Outcome:
    try:
        (embedding, embedding_shape), layer = layout.tensors(config)
        depth = len(range(config[layout.depth_key]))
    except (KeyError, TypeError, ZeroDivisionError, OverflowError):
        return Outcome(rejection="a size is absent from the config")
    stack = prefix + layout.stack
    saved = {name: place[1] for name in shapes if (place := layer_of(name)) and place[0] == stack}
    if not saved or prefix + embedding not in shapes or depth > _DEEPEST:
        return Outcome(rejection="its keys are of another layout")

    wanted = {prefix + embedding: embedding_shape}
    is_causal = "ForCausalLM" in str(config.get("architectures")) and layout.model_types is _LIKE_LLAMA
    if is_causal and config.get("tie_word_embeddings") is False:
        wanted[_HEAD] = embedding_shape
    endings = {name.removeprefix(f"{stack}.{number}.") for name, number in saved.items()}
    for ending in endings & layer.keys():
        wanted |= {f"{stack}.{number}.{ending}": layer[ending] for number in range(depth)}

    modules = {name.rpartition(".")[0] for name in shapes}  # A quantized layer may name its weight otherwise.
    misshapen = []
    for name in sorted(wanted):
        shape = shapes.get(name)
        if shape is not None and shape != wanted[name]:
            misshapen.append(ShapeMismatch(name, shape, wanted[name]))
    return Outcome(
        missing=tuple(sorted(name for name in wanted if name.rpartition(".")[0] not in modules)),
        unexpected=tuple(sorted(name for name, number in saved.items() if number >= depth)),
        misshapen=tuple(misshapen),
        total=len(wanted),
    )
