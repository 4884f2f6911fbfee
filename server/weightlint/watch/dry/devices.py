"""The CPU in place of every GPU."""

from __future__ import annotations

from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext

from .. import stacks
from ..patching import replace, wrap

_GPUS = ("cuda", "mps", "xpu")
_MEMORY = 80 * 2**30
#: What `torch.cuda` tells the user's own code. Libraries get the truth, or they would pick kernels that cannot run.
_CLAIMS = {"is_available": True, "device_count": 1, "is_bf16_supported": True}
_ANSWERS = {
    "current_device": 0,
    "get_device_name": "the CPU of a dry run",
    "get_device_capability": (8, 0),
    "get_device_properties": SimpleNamespace(name="the CPU of a dry run", total_memory=_MEMORY, major=8, minor=0),
    "mem_get_info": (_MEMORY, _MEMORY),
    "max_memory_allocated": 0,
    "memory_allocated": 0,
    "max_memory_reserved": 0,
    "memory_reserved": 0,
    "memory_summary": "",
    "memory_stats": defaultdict(int),
}
_NO_EFFECT = ("set_device", "synchronize", "reset_peak_memory_stats", "set_rng_state", "set_rng_state_all", "init")
_TENSOR_TYPES = ("Float", "Half", "BFloat16", "Double", "Long", "Int", "Byte", "Bool")


class OnTheCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        name = getattr(function, "__name__", "")
        if name in (*_GPUS, "pin_memory"):
            return args[0]
        if name == "to":
            args = (args[0], *map(_cpu_for, args[1:2]), *args[2:])
        elif name in ("_parse_to", "device"):
            args = (*map(_cpu_for, args[:1]), *args[1:]) if name == "_parse_to" or _is_index(args) else args
        if "device" in options:
            options = {**options, "device": _cpu_for(options["device"])}
        if options.get("pin_memory"):
            options = {**options, "pin_memory": False}
        return function(*args, **options)


def install() -> None:
    for name, claim in _CLAIMS.items():
        wrap(torch.cuda, name, partial(_claim, claim))
    for name, answer in _ANSWERS.items():
        replace(torch.cuda, name, answer)
    for name in _NO_EFFECT:
        replace(torch.cuda, name)
    for name in _TENSOR_TYPES:
        setattr(torch.cuda, f"{name}Tensor", getattr(torch, f"{name}Tensor"))
    wrap(torch.cuda.device, "__enter__", lambda *_: None)
    wrap(torch.cuda.device, "__exit__", lambda *_: False)
    torch.cuda.Stream, torch.cuda.Event = _Stream, _Stream
    replace(torch.cuda, "current_stream", _Stream())
    replace(torch.cuda, "stream", nullcontext())
    wrap(DeviceContext, "__init__", lambda initialize, context, device: initialize(context, _cpu_for(device)))
    wrap(torch, "set_default_tensor_type", lambda set_type, kind: set_type(_without_cuda(kind)))
    wrap(torch.nn.Module, "to", _move_to_cpu)
    torch.Generator = _Generator
    OnTheCpu().__enter__()


class _Stream(torch.cpu.Stream):  # type: ignore[misc]
    def __init__(self, *_arguments: Any, **_options: Any) -> None:
        super().__init__()

    def synchronize(self) -> None:
        pass

    def record(self, *_arguments: Any) -> None:
        pass


_RealGenerator = torch.Generator


class _AnyGenerator(type(_RealGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _RealGenerator)


class _Generator(_RealGenerator, metaclass=_AnyGenerator):  # type: ignore[misc, valid-type]
    def __new__(cls, device: Any = "cpu") -> Any:
        return _RealGenerator(_cpu_for(device))

    def __init__(self, device: Any = "cpu") -> None:
        pass


def _move_to_cpu(move: Any, module: Any, /, *arguments: Any, **options: Any) -> Any:
    if "device" in options:
        options["device"] = _cpu_for(options["device"])
    return move(module, *map(_cpu_for, arguments[:1]), *arguments[1:], **options)


def _claim(claim: Any, ask: Any, *arguments: Any, **options: Any) -> Any:
    return claim if stacks.is_users(stacks.caller()) else ask(*arguments, **options)


def _cpu_for(device: Any) -> Any:
    is_named = isinstance(device, (str, torch.device)) and str(device).startswith(_GPUS)
    return "cpu" if is_named or type(device) is int else device


def _is_index(arguments: tuple[Any, ...]) -> bool:
    return len(arguments) == 1 and type(arguments[0]) is int


def _without_cuda(kind: Any) -> Any:
    return kind.replace(".cuda", "") if isinstance(kind, str) else kind
