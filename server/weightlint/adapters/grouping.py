"""A checkpoint's tensors, grouped into the modules that they adapt."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from weightlint.adapters.algorithms import (
    ALGORITHMS,
    MARKS,
    Algorithm,
    Key,
    Sizes,
    algorithm_of,
    axis,
    parse_key,
    parse_peft_key,
)
from weightlint.adapters.config import Config, configs, number
from weightlint.adapters.conventions import PREFIXES, parse_stem
from weightlint.formats.checkpoint import Branch, Checkpoint
from weightlint.records import WeightlintError

#: Tensors that belong to a module where they stand beside it, and prove nothing alone: suffix and role.
_COMPANIONS = {"alpha": "alpha", "lora_B.bias": "up_bias"}
#: Holds the alphas of a whole adapter where they lie side by side, and costs little where they do not.
_READ_AHEAD = 16 * 2**10


class Module(NamedTuple):
    """One adapted layer."""

    #: As the file spells it, up to the tensors' suffixes.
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

    @property
    def is_embedding(self) -> bool:
        """Its base weight is [in, out], and it starts with `down` at zero."""
        return any("lora_embedding_" in name for name in self.tensors.values())


_known: WeakKeyDictionary[Checkpoint, tuple[Module, ...]] = WeakKeyDictionary()


def modules(checkpoint: Checkpoint) -> tuple[Module, ...]:
    """In the file's order. Empty for a prompt, and for all that is no adapter."""
    if checkpoint not in _known:
        _known[checkpoint] = _modules(checkpoint)
    return _known[checkpoint]


def extras(checkpoint: Checkpoint) -> dict[str, str]:
    """The whole tensors that ride along, such as heads and norms: the name in `Checkpoint.tensors` by own key."""
    found = modules(checkpoint)
    used = {name for module in found for name in module.tensors.values()}
    wrapper = _wrapper(checkpoint, next(iter(found[0].tensors.values()))) if found else ""
    return {name[len(wrapper) :]: name for name in checkpoint.tensors if name.startswith(wrapper) and name not in used}


def _modules(checkpoint: Checkpoint) -> tuple[Module, ...]:
    all_names = "\n".join(checkpoint.tensors)
    known = _known_modules(checkpoint) if any(mark in all_names for mark in MARKS) else ()
    return known or _rarer_modules(checkpoint)


def _rarer_modules(checkpoint: Checkpoint) -> tuple[Module, ...]:
    """Only the config tells a method that has no row of its own."""
    algorithm = configs(checkpoint)[""].algorithm if checkpoint.adapter_config else None
    if algorithm is None or algorithm.word in ALGORITHMS:
        return ()
    groups: dict[str, dict[str, str]] = {}
    for name in checkpoint.tensors:
        if key := parse_peft_key(name, algorithm.word):
            groups.setdefault(key.stem, {})[key.role] = name
    return tuple(_module(checkpoint, "", stem, roles, algorithm, {}, {}) for stem, roles in groups.items())


def _known_modules(checkpoint: Checkpoint) -> tuple[Module, ...]:
    keys: dict[str, Key] = {name: key for name in checkpoint.tensors if (key := parse_key(name))}
    wrapper = _wrapper(checkpoint, next(iter(keys), ""))
    groups: dict[tuple[str, str], dict[str, str]] = {}
    for name, key in keys.items():
        if name.startswith(wrapper):
            groups.setdefault((key.stem, key.adapter_name), {})[key.role] = name
    for (stem, _), roles in groups.items():
        companions = _COMPANIONS | {"weight": "weight"} if "on_input" in roles else _COMPANIONS
        roles |= {role: name for end, role in companions.items() if (name := f"{stem}.{end}") in checkpoint.tensors}
    alphas = _scalars(checkpoint, [roles["alpha"] for roles in groups.values() if "alpha" in roles])
    found = configs(checkpoint)
    return tuple(
        _module(checkpoint, wrapper, stem, roles, algorithm, alphas, found)
        for (stem, _), roles in groups.items()
        if (algorithm := algorithm_of(roles)) and not roles.keys() <= {"magnitude", "on_input", "alpha"}
    )


def _module(
    checkpoint: Checkpoint,
    wrapper: str,
    stem: str,
    roles: Mapping[str, str],
    algorithm: Algorithm,
    alphas: Mapping[str, float | None],
    found: Mapping[str, Config],
) -> Module:
    name = stem[len(wrapper) :]
    spelling = parse_stem(name, (roles.get("down") or next(iter(roles.values())))[len(wrapper) :])
    shapes = {role: checkpoint.tensors[tensor].shape for role, tensor in roles.items()}
    rank = next((axis(shapes, role, 0) for role in algorithm.rank_roles if role in shapes), None)
    alpha: float | None = None
    divisor: float | None = rank
    if algorithm.alpha_field and "alpha" in roles:
        alpha = alphas.get(roles["alpha"])
    elif algorithm.alpha_field and (config := found.get(spelling.component)):
        alpha, divisor = config.alpha(algorithm, spelling.path), config.divisor(spelling.path, rank)
    scale = alpha / divisor if alpha is not None and divisor else 1.0
    return Module(name, algorithm.word, roles, rank, alpha, scale, algorithm.sizes(shapes), *spelling)


def _scalars(checkpoint: Checkpoint, names: list[str]) -> dict[str, float | None]:
    """Those that can be read: a cut or remote file has the names without the bytes."""
    values: dict[str, float | None] = {}
    if names:
        from weightlint.formats.data import Reader

        with suppress(WeightlintError), Reader(_READ_AHEAD) as reader:
            for name in sorted(names, key=lambda name: checkpoint.tensors[name].storage or ()):
                with suppress(WeightlintError, OSError):
                    if checkpoint.tensors[name].elements == 1:
                        values[name] = number(reader.scalar(checkpoint.tensors[name]))
    return values


def _wrapper(checkpoint: Checkpoint, name: str) -> str:
    """The keys, such as `state_dict.`, under which a training checkpoint keeps the state dict that has this tensor."""
    node, wrapper = checkpoint.root, ""
    while isinstance(node, Branch) and (rest := name[len(wrapper) :]) not in node.children:
        if any(rest.startswith(prefix.text) for prefix in PREFIXES):
            return wrapper
        key = next((key for key in node.children if rest.startswith(f"{key}.")), None)
        if key is None:
            return ""
        node, wrapper = node.children[key], f"{wrapper}{key}."
    # In a dict for each layer, the outer keys are the layer's name.
    inner = parse_key(name[len(wrapper) :])
    return wrapper if inner and inner.stem else ""
