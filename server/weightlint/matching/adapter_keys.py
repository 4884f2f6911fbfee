"""The keys and shapes that an adapter should have on a base.

With a peft config the answer is peft's: the file's keys against those that the config would create on that base.
Other tools load whichever modules a file has, so there nothing can be missing.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from weightlint import adapters
from weightlint.adapters import Module
from weightlint.adapters.algorithms import ALGORITHMS
from weightlint.adapters.config import Config, configs
from weightlint.adapters.faults import lacking
from weightlint.formats.checkpoint import Checkpoint
from weightlint.matching.locating import Base, Weight, takes, weights
from weightlint.matching.target import Shape, Target
from weightlint.matching.targeting import replicated, saved_whole, targeted

_PEFT = "base_model.model."
#: Where a wrapped module's own tensors are. With `bias="all"`, peft saves the biases under these names too.
_INNER = re.compile(r"\.(base_layer|original_module|modules_to_save(\.default)?)(?=\.)")
_BASE_PREFIXES = ("model", "transformer", "bert", "roberta", "distilbert", "vit")


class Pairing(NamedTuple):
    """The adapter as it is, and as it should be on this base."""

    keys: dict[str, Shape]
    wanted: dict[str, Shape | None]
    #: The adapter's modules that have no place in the base, and those whose layer there has another shape.
    homeless: list[Module]
    misshapen: list[tuple[Module, Shape]]
    #: The base's modules that the config adapts, where there is one that says so.
    targets: list[str] | None


def pair(checkpoint: Checkpoint, target: Target) -> Pairing:
    modules = adapters.modules(checkpoint)
    names = [name for module in modules for name in module.tensors.values()] + [*adapters.extras(checkpoint).values()]
    pairing = Pairing({name: checkpoint.tensors[name].shape for name in names}, {}, [], [], None)
    config = configs(checkpoint).get("") if checkpoint.adapter_config else None
    target = replicated(_under_base_prefix(target, modules), config.fields if config else {})
    if not modules:
        _want_prompt(pairing, target, config)
    elif config and _is_for_peft(modules, target):
        return _pair_as_peft(pairing, checkpoint, target, config)
    else:
        base = Base(target)
        for module in modules:
            if found := base.locate(module):
                _want(pairing, module, found.shape, module.rank)
            else:
                pairing.homeless.append(module)
        for key, name in adapters.extras(checkpoint).items():
            if key.startswith(_PEFT):
                _want_whole(pairing, name, target)
            elif len(pairing.homeless) < len(modules):  # Differences and norms, which each tool treats in its own way.
                pairing.wanted[name] = pairing.keys[name]
    return pairing


def _under_base_prefix(target: Target, modules: Sequence[Module]) -> Target:
    """Published weights, such as GPT-2's, may lack the first level of their names, which `from_pretrained` adds."""
    if target.modules or not modules or not modules[0].name.startswith(_PEFT):
        return target
    prefix, _, rest = modules[0].path.partition(".")
    if prefix not in _BASE_PREFIXES or f"{rest}.weight" not in target.shapes:
        return target
    return replace(target, shapes={f"{prefix}.{key}": shape for key, shape in target.shapes.items()})


def _is_for_peft(modules: Sequence[Module], target: Target) -> bool:
    """peft is given one model, so within a pipeline or a single file the modules are looked for as in other tools."""
    if any(module.convention not in ("peft", "other") for module in modules):
        return False
    return any(f"{module.path}.weight" in target.shapes for module in modules) or not Base(target).architecture


def _pair_as_peft(pairing: Pairing, checkpoint: Checkpoint, target: Target, config: Config) -> Pairing:
    modules, layers = adapters.modules(checkpoint), weights(target)
    kinds = {name: weight.layer for name, weight in layers.items()}
    head = target.output_head or ("" if target.modules else "lm_head")
    targets, tied_head = targeted(config.fields, kinds, head), config.fields.get("ensure_weight_tying") and head
    unserved = dict.fromkeys(targets or ())
    saved = target.pretrained.saved if target.pretrained else {}
    for module in modules:
        path = module.name.removeprefix(_PEFT)
        if path == module.name or not has_peft_suffixes(module):
            pairing.homeless.append(module)
        elif path in layers and (path in unserved or targets is None or path == tied_head):
            unserved.pop(path, None)
            _want(pairing, module, layers[path].shape, module.rank and (config.rank(path) or module.rank))
            for key in _peft_roles(path, module, layers[path]) if lacking(module) else ():
                pairing.wanted.setdefault(key, None)
        elif older := saved.get(f"{path}.weight"):  # transformers has since renamed or fused it, and peft follows.
            _want(pairing, module, older.shape, module.rank)
            for filled in older.fills:
                unserved.pop(filled.removesuffix(".weight"), None)
        elif _adapts_parameters(path.replace(".base_layer", ""), target, config):
            unserved.pop(path.replace(".base_layer", ""), None)
            _want(pairing, module, None, module.rank)
        else:
            pairing.homeless.append(module)
    like = next((module for module in modules if not module.is_embedding), modules[0])
    for path in unserved:
        for key, role in _peft_roles(path, like, layers[path]).items():
            pairing.wanted[key] = _factor_shape(role, (), layers[path].shape, config.rank(path))
    for key, shape in target.shapes.items() if config.fields.get("modules_to_save") else ():
        if saved_whole(config.fields, key.rpartition(".")[0]):
            pairing.wanted[_PEFT + key] = shape
    for name in adapters.extras(checkpoint).values():
        _want_whole(pairing, name, target)
    return pairing._replace(targets=targets)


def has_peft_suffixes(module: Module) -> bool:
    """peft finds no key that holds another adapter's name."""
    ends = (name.removeprefix(f"{module.name}.").split(".")[1:] for name in module.tensors.values())
    return module.algorithm not in ALGORITHMS or all(set(end) <= {"default", "weight", "bias"} for end in ends)


def _peft_roles(path: str, like: Module, weight: Weight) -> dict[str, str]:
    """The keys that peft makes for a layer, with their roles. `like` shows the algorithm."""
    ends = {role: name.removeprefix(f"{like.name}.") for role, name in like.tensors.items()}
    if like.algorithm in ("lora", "dora"):
        form = "lora_embedding_{}" if weight.layer == "Embedding" else "lora_{}.weight"
        ends = {role: ends[role] for role in ("magnitude", "up_bias") if role in ends}
        ends |= {"down": form.format("A"), "up": form.format("B")}
    return {f"{_PEFT}{path}.{end}": role for role, end in ends.items()}


def _adapts_parameters(path: str, target: Target, config: Config) -> bool:
    """peft also adapts `nn.MultiheadAttention` and bare parameters, such as fused experts. Sizes are taken on trust."""
    if f"{path.removesuffix('.out_proj')}.in_proj_weight" in target.shapes:
        return True
    return bool(config.fields.get("target_parameters")) and any(key.startswith(f"{path}.") for key in target.shapes)


def _want(pairing: Pairing, module: Module, weight: Shape | None, rank: int | None) -> None:
    """Adds the module's keys, in the shapes that they need on a layer with this weight."""
    own = {name: pairing.keys[name] for name in module.tensors.values()}
    wanted: dict[str, Shape | None] = dict(own)
    fits = weight is None or module.algorithm not in ALGORITHMS or takes(weight, module)
    if weight is not None and not fits:
        pairing.misshapen.append((module, weight))
    if "mid" not in module.tensors and (not fits or rank != module.rank):
        for role, name in module.tensors.items():
            wanted[name] = _factor_shape(role, own[name], None if fits else weight, rank) or own[name]
    if not fits and wanted == own:  # Its factors' shapes do not follow from the layer's, so that stands for them.
        wanted[next(iter(own))] = weight
    pairing.wanted.update(wanted)


def _factor_shape(role: str, own: Shape, weight: Shape | None, rank: int | None) -> Shape | None:
    """On a layer with this weight, or else on the layer that it was made for."""
    if rank is None or (weight is not None and len(weight) < 2):
        return None
    if role == "down":
        return (rank, *(weight or own)[1:]) if weight or own else None
    if role == "up" and weight:
        return (weight[0], rank, *[1] * len(weight[2:]))
    return (own[0], rank, *own[2:]) if role == "up" and own else None


def _want_whole(pairing: Pairing, name: str, target: Target) -> None:
    """A tensor that replaces one of the base's, or that peft keeps for itself."""
    key = _INNER.sub("", name.partition(_PEFT)[2])
    is_pefts_own = name.startswith("base_model.") and not key
    if key in target.shapes:
        pairing.wanted[name] = target.shapes[key]
    elif is_pefts_own or ".vera_" in name or name.endswith(".trainable_tokens_delta"):
        pairing.wanted[name] = pairing.keys[name]


def _want_prompt(pairing: Pairing, target: Target, config: Config | None) -> None:
    """A prompt's token is as wide as the base's embedding, and a prefix's as its keys."""
    pairing.wanted.update(pairing.keys)
    shape = pairing.keys.get("prompt_embeddings", ())
    token = config and config.fields.get("token_dim")
    if not (config and len(shape) == 2 and isinstance(token, int) and token > 0):
        return
    is_prefix = config.fields.get("peft_type") == "PREFIX_TUNING"
    widths = [
        weight.shape[0]
        for name, weight in weights(target).items()
        if weight.shape and (name.endswith(".k_proj") if is_prefix else weight.layer == "Embedding")
    ]
    if widths and token not in widths:
        pairing.wanted["prompt_embeddings"] = (shape[0], shape[1] // token * widths[0])
