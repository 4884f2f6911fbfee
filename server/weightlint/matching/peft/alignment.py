"""The keys and shapes that an adapter should have on a base.

With a peft config the answer is peft's: the file's keys against those that the config would create on that base.
Other tools load whichever modules a file has, so there nothing can be missing.
"""

from collections.abc import Sequence
from dataclasses import replace

from weightlint import adapters
from weightlint.adapters import AdaptedModule
from weightlint.adapters.config import Config, configs
from weightlint.formats.checkpoint import Checkpoint
from weightlint.matching import peft_layout
from weightlint.matching.comparison import tensor_shape
from weightlint.matching.layers import weights
from weightlint.matching.peft import config_checks
from weightlint.matching.peft.created_keys import pair_as_peft
from weightlint.matching.peft.locating import Base
from weightlint.matching.peft.shapes import Pairing
from weightlint.matching.peft.targeting import replicated
from weightlint.matching.target import Target

_BASE_PREFIXES = ("model", "transformer", "bert", "roberta", "distilbert", "vit")


def pair(checkpoint: Checkpoint, target: Target) -> Pairing:
    """The adapter's tensors beside those that it should have on this base."""
    modules = adapters.modules(checkpoint)
    names: list[str] = []
    for module in modules:
        names += module.tensors.values()
    names += adapters.extras(checkpoint).values()
    pairing = Pairing({name: tensor_shape(checkpoint.tensors[name]) for name in names})
    config = configs(checkpoint).get("") if checkpoint.adapter_config else None
    target = _under_base_prefix(target, modules)
    if config:
        target = replicated(target, config.fields)
    if not modules:
        _pair_prompt(pairing, target, config)
    elif config and _is_for_peft(modules, target):
        pair_as_peft(pairing, checkpoint, target, config)
    else:
        _pair_as_other_tools(pairing, checkpoint, target)
    return pairing


def _under_base_prefix(target: Target, modules: Sequence[AdaptedModule]) -> Target:
    """Published weights, such as GPT-2's, may lack the first level of their names, which `from_pretrained` adds."""
    if target.modules or not modules or not modules[0].name.startswith(peft_layout.PREFIX):
        return target
    prefix, _, rest = modules[0].path.partition(".")
    if prefix not in _BASE_PREFIXES or f"{rest}.weight" not in target.shapes:
        return target
    return replace(target, shapes={f"{prefix}.{key}": shape for key, shape in target.shapes.items()})


def _is_for_peft(modules: Sequence[AdaptedModule], target: Target) -> bool:
    """peft is given one model, so within a pipeline or a single file the modules are looked for as in other tools."""
    if any(module.convention not in ("peft", "other") for module in modules):
        return False
    return any(f"{module.path}.weight" in target.shapes for module in modules) or not Base(target).architecture


def _pair_as_other_tools(pairing: Pairing, checkpoint: Checkpoint, target: Target) -> None:
    base = Base(target)
    modules = adapters.modules(checkpoint)
    for module in modules:
        if layer := base.locate(module):
            pairing.want_module(module, layer.shape, module.rank)
        else:
            pairing.unplaced.append(module)
    for key, name in adapters.extras(checkpoint).items():
        if peft_layout.token_rows_layer(key):  # Only a config says which tokens they are.
            pairing.want_unchecked(name)
        elif key.startswith(peft_layout.PREFIX):
            pairing.want_whole(name, target)
        elif len(pairing.unplaced) < len(modules):  # Differences and norms, which each tool treats in its own way.
            pairing.want_unchecked(name)


def _pair_prompt(pairing: Pairing, target: Target, config: Config | None) -> None:
    """A prompt's token is as wide as the base's embedding, and a prefix's as its keys."""
    pairing.wanted.update(pairing.keys)
    fields = config.fields if config else {}
    if "peft_type" in fields:
        pairing.rejections += config_checks.invalid_fields(fields)
    shape = pairing.keys.get("prompt_embeddings", ())
    token_width = fields.get("token_dim")
    widths = _prompt_widths(target, is_prefix=fields.get("peft_type") == "PREFIX_TUNING")
    if not (widths and len(shape) == 2 and isinstance(token_width, int) and token_width > 0):
        pairing.unchecked += pairing.keys
    elif token_width not in widths:
        pairing.wanted["prompt_embeddings"] = (shape[0], shape[1] // token_width * widths[0])


def _prompt_widths(target: Target, is_prefix: bool) -> list[int]:
    widths = []
    for name, weight in weights(target).items():
        takes_prompt = name.endswith(".k_proj") if is_prefix else weight.layer == "Embedding"
        if takes_prompt and weight.shape:
            widths.append(weight.shape[0])
    return widths
