"""Passing marks from each operator's inputs to its outputs, between a file's read and a model's first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.utils import _python_dispatch as dispatch

from . import stacks
from .marks import NONE, OUTSIDE, Marks, add_marks, intact, marks_of, reads_of, set_marks, storage_of

#: In-place operators that keep nothing of the old values.
_OVERWRITING = frozenset({"copy_", "_foreach_copy_", "fill_", "zero_", "_foreach_zero_", "normal_", "uniform_"})
#: A tensor computed from more keys than this is no weight, and its marks would only cost time.
_MAX_MARKS = 4096


class Operator(NamedTuple):
    name: str
    #: The positions and names of the arguments that it writes to.
    written: tuple[tuple[int, str], ...]

    @property
    def takes_only_shapes(self) -> bool:
        return self.name.endswith("_like") or self.name.startswith("new_")

    def targets(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> list[Any]:
        return [arguments[at] if at < len(arguments) else options.get(name) for at, name in self.written]


@cache
def describe(function: Any) -> Operator:
    schema = getattr(function, "_schema", None)
    written = []
    for position, argument in enumerate(schema.arguments if schema else ()):
        if argument.alias_info and argument.alias_info.is_write:
            written.append((position, argument.name))
    return Operator(function.__name__.partition(".")[0], tuple(written))


def tensors_in(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from tensors_in(value)


class Follower(dispatch.TorchDispatchMode):  # type: ignore[misc]
    """Sees each operator of the threads that it is attached to, and runs it unchanged."""

    supports_higher_order_operators = True

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        super().__init__()
        self.is_on = False
        self._on_error = on_error

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first operator would import torch._dynamo, which takes a second.

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Or `torch.compile` would give up.

    @property
    def is_attached(self) -> bool:
        return self in dispatch._get_current_dispatch_mode_stack()

    def attach(self) -> None:
        """Below any of the program's own modes, since each of those pops the topmost when it ends."""
        if not self.is_attached:
            self._set_modes([self, *dispatch._get_current_dispatch_mode_stack()])

    def detach(self) -> None:
        if self.is_attached:
            self._set_modes([mode for mode in dispatch._get_current_dispatch_mode_stack() if mode is not self])

    def compute(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return function(*arguments, **options)

    def __torch_dispatch__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        result = self.compute(function, args, options)
        if self.is_on:
            try:
                _pass_marks(describe(function), args, options, result)
            except Exception as error:
                self._on_error(error)
        return result

    @staticmethod
    def _set_modes(modes: list[Any]) -> None:
        for mode in reversed(dispatch._get_current_dispatch_mode_stack()):
            dispatch._pop_mode(getattr(mode, "_mode_key", None))
        for mode in modes:
            dispatch._push_mode(mode)


def _pass_marks(operator: Operator, arguments: tuple[Any, ...], options: dict[str, Any], result: Any) -> None:
    if operator.name == "lift_fresh":
        if result.numel() > 1:
            add_marks(result, OUTSIDE)
    elif operator.written and operator.name.startswith("_foreach_"):
        lists = [argument for argument in arguments if isinstance(argument, list)]
        for target, *sources in zip(*lists):
            _write(operator, target, _marks_in(sources))
    elif operator.written:
        targets = list(tensors_in(operator.targets(arguments, options)))
        written = set(map(id, targets))
        sources = [tensor for tensor in tensors_in(arguments) if id(tensor) not in written]
        incoming = _marks_in(sources)
        for target in targets:
            _write(operator, target, incoming)
    elif not operator.takes_only_shapes and (incoming := _marks_in(arguments)):
        for output in tensors_in([result]):
            add_marks(output, incoming)


def _marks_in(values: Iterable[Any]) -> Marks:
    marks = NONE
    for tensor in tensors_in(values):
        if len(marks) < _MAX_MARKS:
            marks |= marks_of(tensor)
    return marks


def _write(operator: Operator, target: Any, incoming: Marks) -> None:
    if operator.name not in _OVERWRITING or not _fills_its_storage(target):
        if incoming:
            add_marks(target, incoming)
        return
    old = marks_of(target)
    if intact(incoming):
        for read in reads_of(old) - reads_of(incoming):
            read.was_replaced = True
        set_marks(target, incoming)
    elif intact(old):
        stack = stacks.current_or_library()
        set_marks(target, frozenset(mark._replace(overwritten_at=stack) for mark in old if mark.read))


def _fills_its_storage(tensor: Any) -> bool:
    storage = storage_of(tensor)
    return storage is None or bool(tensor.numel() * tensor.element_size() >= storage.nbytes())
