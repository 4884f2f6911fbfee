"""The keys that peft creates on a base from an adapter's config, beside those in the adapter's file."""

from weightlint import adapters
from weightlint.adapters import AdaptedModule
from weightlint.adapters.algorithms import ALGORITHMS
from weightlint.adapters.config import Config
from weightlint.adapters.faults import lacking
from weightlint.formats.checkpoint import Checkpoint
from weightlint.matching import peft_layout
from weightlint.matching.layers import LayerWeight, weights
from weightlint.matching.peft import config_checks, parameters, tokens
from weightlint.matching.peft.shapes import Pairing, factor_shape
from weightlint.matching.peft.targeting import saved_whole, targeted
from weightlint.matching.peft_layout import PREFIX
from weightlint.matching.target import Target

_ATTENTION = "MultiheadAttention"


def pair_as_peft(pairing: Pairing, checkpoint: Checkpoint, target: Target, config: Config) -> None:
    """Fills in `pairing` as `PeftModel.from_pretrained` would see it."""
    modules = adapters.modules(checkpoint)
    layers = _layers(target)
    head = target.output_head
    if not head and not target.modules:  # Headers do not say which layer is the head.
        head = "lm_head"
    pairing.targets = targeted(config.fields, {name: weight.layer for name, weight in layers.items()}, head)
    pairing.rejections += config_checks.invalid_fields(config.fields)
    pairing.rejections += config_checks.disagreements(config, modules)
    pairing.rejections += config_checks.unsupported_targets(config, layers)

    on_layers = parameters.pair_parameters(pairing, modules, target, config)
    served = _pair_layers(pairing, on_layers, layers, target, config, head)
    example = min(modules, key=lambda module: module.is_embedding)
    for path in pairing.targets or ():
        if path not in served:
            for key, role in _created_keys(path, example, layers[path]).items():
                pairing.wanted[key] = factor_shape(role, (), layers[path].shape, config.rank(path))

    if config.fields.get("modules_to_save"):
        for key, shape in target.shapes.items():
            if saved_whole(config.fields, key.rpartition(".")[0]):
                pairing.wanted[PREFIX + key] = shape
    for name in adapters.extras(checkpoint).values():
        pairing.want_whole(name, target)
    tokens.pair_tokens(pairing, target, config.fields)


def has_peft_suffixes(module: AdaptedModule) -> bool:
    """peft finds no key that holds another adapter's name."""
    if module.algorithm not in ALGORITHMS:
        return True
    for name in module.tensors.values():
        _, *rest = name.removeprefix(f"{module.name}.").split(".")
        if not set(rest) <= {"default", "weight", "bias"}:
            return False
    return True


def _layers(target: Target) -> dict[str, LayerWeight]:
    """peft adapts the `in_proj_weight` of torch's own attention under the name of the attention itself."""
    layers = {}
    for name, weight in weights(target).items():
        if name.endswith(".in_proj") and f"{name}_weight" in target.shapes:
            layers[name.removesuffix(".in_proj")] = LayerWeight(_ATTENTION, weight.shape)
        else:
            layers[name] = weight
    return layers


def _pair_layers(
    pairing: Pairing,
    modules: list[AdaptedModule],
    layers: dict[str, LayerWeight],
    target: Target,
    config: Config,
    head: str,
) -> set[str]:
    """Pairs each module with its layer, and returns the layers that got one."""
    adapted = set(layers if pairing.targets is None else pairing.targets)
    if config.fields.get("ensure_weight_tying") and head in layers:
        adapted.add(head)
    attentions = {path for path in adapted if layers[path].layer == _ATTENTION}
    older_layers = target.pretrained.saved if target.pretrained else {}
    served = set()
    for module in modules:
        path = module.name.removeprefix(PREFIX)
        attention = path.removesuffix(f".{peft_layout.BASE_LAYER}.out_proj")
        if path == module.name or not has_peft_suffixes(module):
            pairing.unplaced.append(module)
        elif any(map(peft_layout.token_rows_layer, module.tensors.values())):
            served.add(path)
        elif path in adapted:
            served.add(path)
            _want_on_layer(pairing, module, path, layers[path], config)
        elif attention in attentions and (projection := layers.get(f"{attention}.out_proj")):
            served.add(f"{attention}.out_proj")
            pairing.want_module(module, projection.shape, module.rank)
        elif older := older_layers.get(f"{path}.weight"):  # transformers has since renamed or fused it; peft follows.
            served.update(key.removesuffix(".weight") for key in older.fills)
            pairing.want_module(module, older.shape, module.rank)
        else:
            pairing.unplaced.append(module)
    return served


def _want_on_layer(pairing: Pairing, module: AdaptedModule, path: str, weight: LayerWeight, config: Config) -> None:
    rank = module.rank and (config.rank(path) or module.rank)
    pairing.want_module(module, weight.shape, rank)
    if lacking(module):
        for key in _created_keys(path, module, weight):
            pairing.wanted.setdefault(key, None)
    if module.algorithm not in ("lora", "dora"):
        return
    for option in config_checks.LORA_OPTIONS:
        is_asked_for = config.fields.get(option.field)
        if is_asked_for and option.role not in module.tensors:
            pairing.wanted[f"{module.name}.{option.ending}"] = None
        elif not is_asked_for and option.role in module.tensors:
            del pairing.wanted[module.tensors[option.role]]


def _created_keys(path: str, example: AdaptedModule, weight: LayerWeight) -> dict[str, str]:
    """The keys that peft makes for a layer, with their roles. `example` shows the algorithm."""
    endings = {role: name.removeprefix(f"{example.name}.") for role, name in example.tensors.items()}
    if example.algorithm in ("lora", "dora"):
        optional_roles = [option.role for option in config_checks.LORA_OPTIONS]
        endings = {role: endings[role] for role in optional_roles if role in endings}
        endings |= peft_layout.lora_endings(weight.layer)
    return {f"{PREFIX}{path}.{ending}": role for role, ending in endings.items()}
