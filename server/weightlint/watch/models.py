"""The program's live models and their parameters."""

from __future__ import annotations

import gc
import weakref
from typing import Any, NamedTuple

import torch

from .facts import Shape
from .marks import OUTSIDE, Marks, marks_of

#: The attribute in which each wrapper of torch's keeps the model.
_WRAPPERS = {"DataParallel": "module", "DistributedDataParallel": "module", "OptimizedModule": "_orig_mod"}


class Snapshot(NamedTuple):
    """A parameter at one moment. It does not keep the parameter alive."""

    names: list[str]
    shape: Shape | None
    marks: Marks
    reference: weakref.ref[Any]


def shape_of(tensor: Any) -> Shape | None:
    if torch.nn.parameter.is_lazy(tensor):
        return None
    return tuple(getattr(tensor, "ds_shape", tensor.shape))  # ZeRO-3 empties a parameter between its uses.


def snapshots(model: Any) -> list[Snapshot]:
    by_identity: dict[int, Snapshot] = {}
    # accelerate keeps an offloaded parameter on `meta`, and its values where we cannot see them.
    is_offloaded = any("_hf_hook" in vars(module) for module in model.modules())
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if id(parameter) not in by_identity:
            marks = OUTSIDE if is_offloaded and parameter.is_meta else marks_of(parameter)
            by_identity[id(parameter)] = Snapshot([], shape_of(parameter), marks, weakref.ref(parameter))
        by_identity[id(parameter)].names.append(name)
    return [snapshot for snapshot in by_identity.values() if 0 not in (snapshot.shape or ())]


def saved_buffers(model: Any) -> dict[str, Shape]:
    """Without calling `state_dict`, which makes a sharded model wait for its other ranks."""
    shapes = {}
    for path, module in model.named_modules():
        for name, buffer in module._buffers.items():
            if buffer is not None and name not in module._non_persistent_buffers_set:
                shapes[f"{path}.{name}" if path else name] = shape_of(buffer) or ()
    return shapes


def has_parameters(model: Any) -> bool:
    return next(model.parameters(), None) is not None


def class_name(model: Any) -> str:
    while type(model).__name__ in _WRAPPERS:
        model = getattr(model, _WRAPPERS[type(model).__name__])
    return type(model).__name__


def live_models() -> list[Any]:
    """The modules with parameters that are part of no other."""
    modules = [value for value in gc.get_objects() if issubclass(type(value), torch.nn.Module)]
    built = [module for module in modules if "_modules" in vars(module)]
    parts = {id(child) for module in built for child in module._modules.values()}
    return [module for module in built if id(module) not in parts and has_parameters(module)]


def contains(model: Any, part: Any) -> bool:
    return any(module is part for module in model.modules())
