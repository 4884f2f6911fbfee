"""A LoRA on bare parameters, such as stacked experts, which a config names in `target_parameters`."""

from collections.abc import Sequence

from weightlint.adapters import AdaptedModule
from weightlint.adapters.config import Config, suffixes
from weightlint.matching import peft_layout
from weightlint.matching.peft.shapes import Pairing
from weightlint.matching.target import Shape, Target

#: The shapes of a LoRA's two factors, by role.
Factors = dict[str, Shape]


def pair_parameters(
    pairing: Pairing, modules: Sequence[AdaptedModule], target: Target, config: Config
) -> list[AdaptedModule]:
    """Pairs the modules that adapt parameters, and returns the others."""
    entries = config.fields.get("target_parameters")
    if not entries or not isinstance(entries, list):
        return list(modules)
    endings = set(map(str, entries))
    by_name = {module.name: module for module in modules}
    paired = set()
    for owner, keys in _targeted_by_owner(target, endings).items():
        # peft wraps the owner once for each parameter, so the first parameter's adapter is the innermost.
        names = [peft_layout.nested(owner, depth) for depth in reversed(range(len(keys)))]
        paired.update(names)
        for name in names:
            key, factors = _next_parameter(pairing, by_name.get(name), keys, target, config)
            keys.remove(key)
            _want(pairing, name, by_name.get(name), factors)
    others = []
    for module in modules:
        if module.name in paired:
            continue
        if _is_stored_apart(module, target, endings):
            pairing.want_module(module, None, module.rank)
        else:
            others.append(module)
    return others


def _targeted_by_owner(target: Target, endings: set[str]) -> dict[str, list[str]]:
    by_owner: dict[str, list[str]] = {}
    for key in target.shapes:
        if not endings.isdisjoint(suffixes(key)):
            by_owner.setdefault(key.rpartition(".")[0], []).append(key)
    return by_owner


def _next_parameter(
    pairing: Pairing, module: AdaptedModule | None, keys: list[str], target: Target, config: Config
) -> tuple[str, Factors | None]:
    """The parameter that the module adapts, and the factors that it needs."""
    owner = target.modules.get(keys[0].rpartition(".")[0])
    if module and not owner:
        # Headers show neither the parameters' order nor which way round experts are stored.
        own = {role: pairing.keys[name] for role, name in module.tensors.items()}
        for key in keys:
            for is_transposed in (False, True):
                if own == _factors(target.shapes[key], config.rank(key), is_transposed):
                    return key, own
    return keys[0], _factors(target.shapes[keys[0]], config.rank(keys[0]), bool(owner and owner.is_transposed))


def _factors(shape: Shape | None, rank: int | None, is_transposed: bool) -> Factors | None:
    """The factors of all experts are stacked along the rank."""
    if shape is None or rank is None or len(shape) not in (2, 3):
        return None
    experts = 1
    outputs, inputs = shape[-2:]
    if len(shape) == 3:
        experts = shape[0]
        if is_transposed:
            outputs, inputs = inputs, outputs
    return {"down": (rank * experts, inputs), "up": (outputs, rank * experts)}


def _want(pairing: Pairing, name: str, module: AdaptedModule | None, factors: Factors | None) -> None:
    if module and factors is None:
        pairing.unchecked.append(module.path)
    for role, ending in peft_layout.lora_endings("Linear").items():
        pairing.wanted[f"{name}.{ending}"] = factors[role] if factors else None
    if module and factors and any(pairing.keys[key] != factors.get(role) for role, key in module.tensors.items()):
        pairing.misshapen_parameters.append(module)


def _is_stored_apart(module: AdaptedModule, target: Target, endings: set[str]) -> bool:
    """Whether the base's files keep each expert by itself, where the model stacks them as it loads."""
    if target.modules:
        return False
    owner = peft_layout.unwrapped(module.name)
    is_named = any("." not in ending or ending.rpartition(".")[0] in suffixes(owner) for ending in endings)
    if not is_named or f"{owner}.weight" in target.shapes:
        return False
    return any(key.startswith(f"{owner}.") for key in target.shapes)
