"""A checkpoint's tensors, grouped into the modules that they adapt."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from weightlint.adapters.algorithms import (
    ALGORITHMS,
    MARKS,
    Algorithm,
    Sizes,
    algorithm_of,
    axis,
    parse_key,
    parse_peft_key,
)
from weightlint.adapters.config import Config, configs, number
from weightlint.adapters.conventions import PREFIXES, parse_stem
from weightlint.adapters.variants import Variant
from weightlint.formats.checkpoint import Branch, Checkpoint
from weightlint.records import WeightlintError

#: Tensors that belong to a module where they stand beside it, and prove nothing alone: suffix and role.
_COMPANIONS = {"alpha": "alpha", "lora_B.bias": "up_bias"}
#: Roles that make no module by themselves.
_SIDE_ROLES = {"magnitude", "on_input", "alpha"}
#: Holds the alphas of a whole adapter where they lie side by side, and costs little where they do not.
_READ_AHEAD = 16 * 2**10


class AdaptedModule(NamedTuple):
    """One adapted layer."""

    #: As the file has it, up to the tensors' suffixes.
    name: str
    algorithm: str
    #: The names in `Checkpoint.tensors`, by role: `down`, `up`, `mid`, `magnitude`, `alpha`, `up_bias`, and for
    #: other algorithms the word in the key (`lora_E`, `hada_w1_a`, `lokr_w2`, `ia3_l`, `oft_R`, `vera_lambda_b`).
    tensors: Mapping[str, str]
    rank: int | None
    #: None where no file gives one.
    alpha: float | None
    #: What multiplies the update.
    scale: float
    sizes: Sizes
    convention: str
    #: A text encoder as diffusers calls it, or "" for the main model.
    component: str
    #: The layer's name within its component. Some conventions have made each dot an underscore.
    path: str
    #: Set where the config makes it act otherwise than a plain LoRA, as PiSSA does.
    variant: Variant | None = None

    @property
    def is_embedding(self) -> bool:
        """Its base weight is [in, out], and it starts with `down` at zero."""
        return any("lora_embedding_" in name for name in self.tensors.values())


class _Group(NamedTuple):
    """The tensors of one module."""

    #: What their names share.
    stem: str
    algorithm: Algorithm
    roles: Mapping[str, str]


_cache: WeakKeyDictionary[Checkpoint, tuple[AdaptedModule, ...]] = WeakKeyDictionary()


def modules(checkpoint: Checkpoint) -> tuple[AdaptedModule, ...]:
    """The adapted modules, in the file's order. Empty for a prompt, and for all that is no adapter."""
    if checkpoint not in _cache:
        _cache[checkpoint] = _known_modules(checkpoint) or _rarer_modules(checkpoint)
    return _cache[checkpoint]


def extras(checkpoint: Checkpoint) -> dict[str, str]:
    """The whole tensors that ride along, such as heads and norms: the name in `Checkpoint.tensors` by own key."""
    used = [name for module in modules(checkpoint) for name in module.tensors.values()]
    wrapper = _wrapper(checkpoint, used[0]) if used else ""
    skipped = set(used)
    rest = {}
    for name in checkpoint.tensors:
        if name.startswith(wrapper) and name not in skipped:
            rest[name.removeprefix(wrapper)] = name
    return rest


def _known_modules(checkpoint: Checkpoint) -> tuple[AdaptedModule, ...]:
    """Those of an algorithm that its keys' suffixes tell."""
    all_names = "\n".join(checkpoint.tensors)
    if not any(mark in all_names for mark in MARKS):
        return ()
    keys = {name: key for name in checkpoint.tensors if (key := parse_key(name))}
    wrapper = _wrapper(checkpoint, next(iter(keys), ""))
    roles_by_module: dict[tuple[str, str], dict[str, str]] = {}
    for name, key in keys.items():
        if name.startswith(wrapper):
            roles_by_module.setdefault((key.stem, key.adapter_name), {})[key.role] = name

    groups = []
    for (stem, _), roles in roles_by_module.items():
        roles.update(_companions(checkpoint, stem, is_ia3="on_input" in roles))
        algorithm = algorithm_of(roles)
        if algorithm and not roles.keys() <= _SIDE_ROLES:
            groups.append(_Group(stem, algorithm, roles))
    alphas = _scalars(checkpoint, [group.roles["alpha"] for group in groups if "alpha" in group.roles])
    by_component = configs(checkpoint)
    return tuple(_module(checkpoint, wrapper, group, alphas, by_component) for group in groups)


def _companions(checkpoint: Checkpoint, stem: str, is_ia3: bool) -> dict[str, str]:
    """By role. LyCORIS calls an IA3 vector just `weight`."""
    roles = {"weight": f"{stem}.weight"} if is_ia3 else {}
    for suffix, role in _COMPANIONS.items():
        roles[role] = f"{stem}.{suffix}"
    return {role: name for role, name in roles.items() if name in checkpoint.tensors}


def _rarer_modules(checkpoint: Checkpoint) -> tuple[AdaptedModule, ...]:
    """Those of a peft method that has no row of its own, and that only the config tells."""
    if not checkpoint.adapter_config:
        return ()
    algorithm = configs(checkpoint)[""].algorithm
    if algorithm is None or algorithm.word in ALGORITHMS:
        return ()
    roles_by_stem: dict[str, dict[str, str]] = {}
    for name in checkpoint.tensors:
        if key := parse_peft_key(name, algorithm.word):
            roles_by_stem.setdefault(key.stem, {})[key.role] = name
    groups = [_Group(stem, algorithm, roles) for stem, roles in roles_by_stem.items()]
    return tuple(_module(checkpoint, "", group, {}, {}) for group in groups)


def _module(
    checkpoint: Checkpoint,
    wrapper: str,
    group: _Group,
    alphas: Mapping[str, float | None],
    config_by_component: Mapping[str, Config],
) -> AdaptedModule:
    stem, algorithm, roles = group
    name = stem[len(wrapper) :]
    sample_key = roles.get("down") or next(iter(roles.values()))
    convention, component, path = parse_stem(name, sample_key[len(wrapper) :])
    shapes = {role: checkpoint.tensors[tensor].shape for role, tensor in roles.items()}
    rank = next((axis(shapes, role, 0) for role in algorithm.rank_roles if role in shapes), None)
    config = config_by_component.get(component)

    alpha: float | None = None
    divisor: float | None = rank
    if algorithm.alpha_field and "alpha" in roles:
        alpha = alphas.get(roles["alpha"])
    elif algorithm.alpha_field and config:
        alpha = config.alpha(algorithm, path)
        divisor = config.divisor(path, rank)
    scale = alpha / divisor if alpha is not None and divisor else 1.0
    variant = config.variant(path, rank) if config else None
    sizes = algorithm.sizes(shapes)
    return AdaptedModule(name, algorithm.word, roles, rank, alpha, scale, sizes, convention, component, path, variant)


def _scalars(checkpoint: Checkpoint, names: list[str]) -> dict[str, float | None]:
    """The values of those that can be read: a cut or remote file has the names without the bytes."""
    if not names:
        return {}
    from weightlint.formats.data import Reader

    values = {}
    in_file_order = sorted(names, key=lambda name: next(checkpoint.tensors[name].storages(), ()))
    with suppress(WeightlintError), Reader(_READ_AHEAD) as reader:
        for name in in_file_order:
            with suppress(WeightlintError, OSError):
                values[name] = number(reader.scalar(checkpoint.tensors[name]))
    return values


def _wrapper(checkpoint: Checkpoint, name: str) -> str:
    """The keys, such as `state_dict.`, under which a training checkpoint keeps the state dict that has this tensor."""
    node, wrapper, rest = checkpoint.root, "", name
    while isinstance(node, Branch) and rest not in node.children:
        if any(rest.startswith(prefix.text) for prefix in PREFIXES):
            return wrapper
        key = next((key for key in node.children if rest.startswith(f"{key}.")), None)
        if key is None:
            return ""
        node = node.children[key]
        wrapper += f"{key}."
        rest = name[len(wrapper) :]
    # In a dict for each layer, the outer keys are the layer's name.
    inner = parse_key(rest)
    return wrapper if inner and inner.stem else ""
