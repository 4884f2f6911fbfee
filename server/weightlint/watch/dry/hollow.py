"""Tensors that have a shape but take no memory.

Their operators run on `meta`. But they say that they are on the CPU, because transformers, peft and accelerate take a
parameter on `meta` for one that is yet to be loaded. All of them lie over the same untouched pages of zeros.
"""

from __future__ import annotations

import mmap
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..following import Follower, describe, tensors_in
from ..marks import storage_of

#: A tensor of up to this many bytes is real, so that schedules, counters and random states work.
SMALL = 2**16
_REGION = 2**28
#: Each storage starts this far after the last, since libraries take equal addresses for tied weights.
_STAGGER = 64
_CREATING = frozenset({"empty", "empty_strided", "zeros", "ones", "full", "rand", "randn"})


class _Zeros:
    def __init__(self) -> None:
        self._ranges: list[range] = []
        self._pages: Any = b""
        self._offset = 0

    def storage(self, size: int) -> Any:
        self._offset += _STAGGER
        if self._offset + size > len(self._pages):
            self._pages = mmap.mmap(-1, size + _REGION, access=mmap.ACCESS_COPY)
            self._offset = 0
            start = self._storage_at(0, 1).data_ptr()
            self._ranges.append(range(start, start + len(self._pages)))
        return self._storage_at(self._offset, size)

    def holds(self, tensor: Any) -> bool:
        is_plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        storage = storage_of(tensor) if is_plain else None
        return storage is not None and any(storage.data_ptr() in addresses for addresses in self._ranges)

    def _storage_at(self, offset: int, size: int) -> Any:
        return storage_of(torch.frombuffer(self._pages, dtype=torch.uint8, offset=offset, count=size))


zeros = _Zeros()


class HollowFollower(Follower):
    """Follows marks as a real run does, but computes only what is small or comes from real data."""

    def compute(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        operator = describe(function)
        inputs = list(tensors_in([*arguments, *options.values()]))
        is_creating = operator.name in _CREATING or operator.takes_only_shapes
        is_subclass = any(type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for tensor in inputs)
        if is_subclass or getattr(function, "is_view", True) or torch.Tag.inplace_view in function.tags:
            return function(*arguments, **options)
        if operator.written:
            targets = operator.targets(arguments, options)
            if any(map(zeros.holds, tensors_in(targets))) and operator.name != "set_":
                return _as_returned(function, targets)
            return function(*arguments, **options)
        if operator.name == "_local_scalar_dense" or not (is_creating or any(map(zeros.holds, inputs))):
            return function(*arguments, **options)
        return _by_shape_alone(function, arguments, options, inputs, is_creating)


def _as_returned(function: Any, targets: list[Any]) -> Any:
    count = len(function._schema.returns)
    if count == 0:
        return None
    return targets[0] if count == 1 else tuple(targets)


def _by_shape_alone(
    function: Any, arguments: tuple[Any, ...], options: dict[str, Any], inputs: list[Any], is_creating: bool
) -> Any:
    device = options.get("device") or (inputs[0].device if inputs else torch.device("cpu"))
    if device.type == "meta":
        return function(*arguments, **options)
    try:
        meta_arguments, meta_options = tree_map_only(torch.Tensor, _on_meta, (arguments, options))
        if is_creating or "device" in options:
            meta_options = {**meta_options, "device": torch.device("meta")}
        shapes = function(*meta_arguments, **meta_options)
    except Exception:  # Its output's shape depends on the values, or it has no kernel for `meta`.
        return function(*arguments, **options)
    if is_creating and (_size(shapes) <= SMALL or not _may_be_weights(shapes, describe(function).name)):
        return function(*arguments, **options)
    return tree_map_only(torch.Tensor, _hollow_like, shapes)


def _may_be_weights(tensor: Any, operator: str) -> bool:
    """Indexes and masks need their values. Quantized weights are integers too, but those start empty."""
    return tensor.layout == torch.strided and (tensor.is_floating_point() or "empty" in operator or tensor.dim() > 1)


def _on_meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _size(tensor: Any) -> int:
    return int(storage_of(tensor).nbytes()) if tensor.layout == torch.strided else 0


def _hollow_like(shape: Any) -> Any:
    if _size(shape) <= SMALL:
        return torch.zeros_like(shape, device="cpu")
    tensor = torch.empty(0, dtype=shape.dtype, device="cpu")
    return tensor.set_(zeros.storage(_size(shape)), shape.storage_offset(), shape.shape, shape.stride())
