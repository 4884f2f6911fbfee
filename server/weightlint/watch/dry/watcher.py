"""The watcher of a dry run. It never sleeps, and its process ends at the first use of a model."""

from __future__ import annotations

import builtins
import socketserver
import sys
import traceback
from collections import Counter
from typing import Any

import torch

from ..facts import Deliver
from ..patching import when_imported, wrap
from ..watcher import Watcher, texts_of
from . import devices, ranks, weight_files
from .ending import Ending
from .hollow import HollowFollower

#: A summary or a count of operations calls a model once or twice before its load. More calls are a loop.
_MAX_TRIAL_CALLS = 2


class DryWatcher(Watcher):
    follower_class = HollowFollower

    def __init__(self, deliver: Deliver, ending: Ending) -> None:
        super().__init__(deliver)
        self._ending = ending
        self._trial_calls: Counter[int] = Counter()
        self._has_optimizer = False

    def install(self) -> None:
        super().install()
        weight_files.stop_saves()
        devices.install()
        ranks.install()
        wrap(torch.optim.Optimizer, "__init__", self._build_optimizer)
        wrap(builtins, "input", self._wait)
        wrap(socketserver.BaseServer, "serve_forever", self._wait)
        when_imported("asyncio.base_events", lambda module: wrap(module.BaseEventLoop, "create_server", self._wait))
        self.wake()

    def load_pickle(self, load: Any, source: Any, *arguments: Any, **options: Any) -> Any:
        return weight_files.load_pickle(load, source, *arguments, **options)

    def open_safetensors(self, safe_open: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        return weight_files.open_safetensors(safe_open, path, *arguments, **options)

    def is_use(self, module: Any) -> bool:
        if not super().is_use(module):
            return False
        if self._has_loaded() or self._has_optimizer:
            return True
        if _is_inside_a_model():
            return False
        self._trial_calls[id(module)] += 1
        return self._trial_calls[id(module)] > _MAX_TRIAL_CALLS

    def after_fork(self) -> None:
        self.reads, self.calls, self.optimizer_calls = {}, [], []

    def finish(self) -> None:
        """Also where nothing was read, which tells that the program was watched."""
        with self.guarded():
            self.report(None, {}, texts_of(self._ending.error))

    def _has_loaded(self) -> bool:
        return bool(self.calls) or any(read.looks_like_weights for read in self.reads.values())

    def _wait(self, wait: Any, /, *arguments: Any, **options: Any) -> Any:
        """A program that waits for a prompt or a request has its models ready."""
        with self.guarded():
            if self._has_loaded():
                self.on_use(None)
        return wait(*arguments, **options)

    def _build_optimizer(self, initialize: Any, /, *arguments: Any, **options: Any) -> None:
        self._has_optimizer = True
        initialize(*arguments, **options)


def _is_inside_a_model() -> bool:
    return any(frame.f_code.co_name == "_call_impl" for frame, _ in traceback.walk_stack(sys._getframe()))
