"""The libraries' functions that read files and load models. Each still does what it did, and tells the watcher."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

import torch

from . import libraries, stacks
from .calls import Call, OptimizerCall, reads_behind
from .facts import Stack
from .marks import Mark, Read, add_marks
from .models import shape_of
from .opened import SafeOpen
from .patching import when_imported, wrap, wrap_everywhere
from .reading import keys_of, mark_contents

if TYPE_CHECKING:
    from .watcher import Watcher


class _ThreadState(threading.local):
    #: What a loading function does inside is part of its own load.
    is_loading = False


class Hooks:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._thread = _ThreadState()

    def install(self) -> None:
        SafeOpen.watcher = self._watcher
        self._wrap_function(torch.serialization, "load", self._load_pickle)
        wrap(torch.nn.Module, "load_state_dict", self._load_state_dict)
        wrap(torch.optim.Optimizer, "load_state_dict", self._load_optimizer)
        when_imported("safetensors", SafeOpen.install)
        when_imported(libraries.SAFETENSORS_TORCH, partial(self._wrap_function, name="load", around=self._load_bytes))
        for module in libraries.FABRIC:
            when_imported(module, partial(self._wrap_function, name="_lazy_load", around=self._load_lazily))
        for module, owner in libraries.PRETRAINED.items():
            when_imported(module, partial(self._wrap_from_pretrained, owner))

    def _wrap_function(self, module: ModuleType, name: str, around: Any) -> None:
        with self._watcher.guarded():
            wrap_everywhere(module, name, around)

    def _wrap_from_pretrained(self, owner: str, module: ModuleType) -> None:
        with self._watcher.guarded():
            wrap(getattr(module, owner), "from_pretrained", self._from_pretrained)

    # Files

    def _load_pickle(self, load: Any, f: Any, *arguments: Any, **options: Any) -> Any:
        content = self._watcher.load_pickle(load, f, *arguments, **options)
        self._mark(f, content)
        return content

    def _load_bytes(self, load: Any, data: bytes) -> Any:
        content = load(data)
        self._mark(data, content)
        return content

    def _mark(self, source: Any, content: Any) -> None:
        with self._watcher.guarded():
            if read := self._watcher.begin_read(source):
                mark_contents(read, content)

    def _load_lazily(self, load: Any, filename: Any) -> Any:
        """Fabric gives stand-ins, each of which reads its tensor when that is needed."""
        content = load(filename)
        with self._watcher.guarded():
            if read := self._watcher.begin_read(filename):
                _mark_when_loaded(read, (), content)
        return content

    # Models

    def _load_state_dict(self, load: Any, model: Any, state_dict: Any, *arguments: Any, **options: Any) -> Any:
        watcher = self._watcher
        call = partial(load, model, state_dict, *arguments, **options)
        if self._thread.is_loading or not isinstance(state_dict, Mapping):
            return call()
        stack: Stack = ()
        reads: set[Read] = set()
        is_watched = False
        with watcher.guarded():
            stack = stacks.current_or_library()
            if not watcher.is_ignored(stack):
                reads = reads_behind(state_dict, model)
                is_watched = bool(reads or watcher.reads)
            if is_watched:
                watcher.wake()
        if not is_watched:
            return call()
        failure = ""
        try:
            return call()
        except Exception as error:
            failure = str(error)
            raise
        finally:
            with watcher.guarded():
                record = Call.on(model, stack, reads)
                record.given = keys_of(state_dict)
                record.is_strict = bool(arguments[0] if arguments else options.get("strict", True))
                record.error = failure
                self._keep(record)

    def _from_pretrained(self, load: Any, /, *arguments: Any, **options: Any) -> Any:
        watcher = self._watcher
        if self._thread.is_loading or watcher.has_given_up:
            return load(*arguments, **options)
        with watcher.guarded():
            watcher.wake()
        before = set(watcher.reads.values())
        self._thread.is_loading = True
        try:
            result = load(*arguments, **options)
        finally:
            self._thread.is_loading = False
        with watcher.guarded():
            stack = stacks.current_or_library()
            model = result[0] if isinstance(result, tuple) else result
            # A loop may load one folder twice, and then its read is not a new one.
            reads = set(watcher.reads.values()) - before or {read for read in before if read.stack == stack}
            if reads:
                self._keep(Call.on(model, stack, reads))
        return result

    def _keep(self, call: Call) -> None:
        """A loop that loads shard after shard makes one load."""
        calls = self._watcher.calls
        for earlier in calls:
            if earlier.stack == call.stack and earlier.model() is call.model() and earlier.reads == call.reads:
                if earlier.given and call.given and not earlier.error:
                    call.given = {**earlier.given, **call.given}
                calls.remove(earlier)
                break
        calls.append(call)

    def _load_optimizer(self, load: Any, optimizer: Any, state_dict: Any) -> Any:
        watcher = self._watcher
        record = None
        with watcher.guarded():
            # accelerate passes an optimizer's own state through here, and then no file is being loaded.
            if watcher.reads and isinstance(state_dict, Mapping) and {"state", "param_groups"} <= state_dict.keys():
                record = OptimizerCall.on(optimizer, state_dict, stacks.current_or_library())
                watcher.optimizer_calls.append(record)
        try:
            return load(optimizer, state_dict)
        except Exception as error:
            if record:
                record.error = str(error)
            raise


def _mark_when_loaded(read: Read, entry: tuple[str, ...], content: Any) -> None:
    for key, value in content.items() if isinstance(content, dict) else ():
        if hasattr(value, "_load_tensor"):
            read.entries.setdefault(entry, {})[str(key)] = shape_of(value.metatensor) or ()
            value._load_tensor = partial(_marked, value._load_tensor, Mark(read, entry, str(key)))
        else:
            _mark_when_loaded(read, (*entry, str(key)), value)


def _marked(load: Any, mark: Mark) -> Any:
    tensor = load()
    add_marks(tensor, frozenset({mark}))
    return tensor
