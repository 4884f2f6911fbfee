"""What a model's own `load_state_dict` hooks do to a checkpoint's keys. It imports torch, like `models`."""

import copy
import itertools
import warnings
from collections import OrderedDict
from dataclasses import replace
from typing import Any

from weightlint.matching.comparison import Keys, compare
from weightlint.matching.target import Target


def with_hooks(target: Target, model: Any, keys: Keys, versions: object = None) -> Target:
    """The target as it takes these keys, learned by loading them into a copy of the model on the meta device.

    `versions` is the `_metadata` of a saved state dict, by which some modules read their keys.
    """
    import torch

    if not any(map(_has_own_hook, model.modules())) or compare(keys, target).fits:
        return target
    state: Any = OrderedDict()
    state._metadata = versions
    for name, shape in keys.items():
        if isinstance(shape, tuple):
            state[name] = torch.empty(tuple(shape), device="meta")
    try:
        received, unexpected = _rehearse(model, state)
    except Exception:  # A hook may need real values, or reject these keys. Then they are judged as they are.
        return target

    saved_names = {id(value): name for name, value in state.items() if name not in target.shapes}
    aliases = {}
    computed = set()
    for name, value in received.items():
        if name not in target.shapes:
            continue
        if id(value) in saved_names:
            aliases[saved_names[id(value)]] = name
        if state.get(name) is not value:
            computed.add(name)
    return replace(
        target,
        shapes={**target.shapes, **dict.fromkeys(computed - set(aliases.values()))},
        optional=target.optional | computed,
        aliases={**target.aliases, **aliases},
        consumed=frozenset(saved_names.values()).difference(aliases, unexpected),
    )


def _has_own_hook(module: Any) -> bool:
    is_overridden = not module._load_from_state_dict.__module__.startswith("torch.")
    return is_overridden or bool(module._load_state_dict_pre_hooks)


def _rehearse(model: Any, state: Any) -> tuple[dict[str, Any], list[str]]:
    """The value that reaches each name once all hooks have run, and the keys that torch finds unexpected."""
    import torch

    stand_ins = {}
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        empty = torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        stand_ins[id(tensor)] = torch.nn.Parameter(empty, requires_grad=False) if is_parameter else empty
    twin = copy.deepcopy(model, stand_ins)
    received = {}

    def record(_module: Any, entries: dict[str, Any], prefix: str, *_: Any) -> None:
        for name, value in entries.items():
            if name.startswith(prefix) and "." not in name.removeprefix(prefix):
                received[name] = value

    for module in twin.modules():
        module.register_load_state_dict_pre_hook(record)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return received, twin.load_state_dict(state, strict=False).unexpected_keys
