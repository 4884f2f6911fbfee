"""Calls of loading functions, kept until a model is used."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from . import models
from .facts import OptimizerLoad, Shape, Stack
from .marks import Read, marks_of, reads_of, storage_of
from .reading import tensors_under

#: The optimizers' state that has its parameter's shape. Factored and 8-bit state has other names.
_MOMENTS = ("exp_avg", "exp_avg_sq", "momentum_buffer", "square_avg", "sum")


@dataclass(eq=False)
class Call:
    """A `load_state_dict` or a `from_pretrained`, with the model as it left it."""

    stack: Stack
    model: weakref.ref[Any]
    model_name: str
    parameters: list[models.Snapshot]
    buffers: dict[str, Shape]
    reads: set[Read] = field(default_factory=set)
    given: dict[str, Any] | None = None
    is_strict: bool = False
    #: Only its text: the error itself would keep the program's frames alive.
    error: str = ""

    @staticmethod
    def on(model: Any, stack: Stack, reads: set[Read]) -> Call:
        parameters = models.snapshots(model)
        return Call(stack, weakref.ref(model), models.class_name(model), parameters, models.saved_buffers(model), reads)


@dataclass
class OptimizerCall:
    stack: Stack
    groups: list[list[Any]]
    saved_groups: list[list[Shape | None]]
    error: str = ""

    @staticmethod
    def on(optimizer: Any, state: Mapping[str, Any], stack: Stack) -> OptimizerCall:
        saved_groups = []
        for group in state["param_groups"]:
            saved_groups.append([_saved_shape(state["state"].get(index, {})) for index in group["params"]])
        return OptimizerCall(stack, [list(group["params"]) for group in optimizer.param_groups], saved_groups)

    def facts(self, live: list[Any], fatal_errors: set[str]) -> OptimizerLoad:
        names = {id(parameter): name for model in live for name, parameter in model.named_parameters()}
        return {
            "stack": self.stack,
            "groups": [[models.shape_of(parameter) or () for parameter in group] for group in self.groups],
            "saved_groups": self.saved_groups,
            "names": [names.get(id(parameter), "") for group in self.groups for parameter in group],
            "was_caught": bool(self.error) and self.error not in fatal_errors,
        }


def reads_behind(state: Mapping[str, Any], model: Any) -> set[Read]:
    """The files that a state dict's tensors came from, leaving out the tensors that are the model's own."""
    own_storages = [storage_of(tensor) for tensor in (*model.parameters(), *model.buffers())]
    own = set(map(id, own_storages))
    reads: set[Read] = set()
    for tensor in tensors_under(dict(state)):
        if id(storage_of(tensor)) not in own:
            reads |= reads_of(marks_of(tensor))
    return reads


def _saved_shape(state: Mapping[str, Any]) -> Shape | None:
    for name in _MOMENTS:
        if isinstance(state.get(name), torch.Tensor):
            return models.shape_of(state[name])
    return None
