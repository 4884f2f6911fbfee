"""The watcher of one process. It sleeps until a file is read, and again once a model has been used."""

from __future__ import annotations

import atexit
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from . import models, stacks
from .calls import Call, OptimizerCall
from .facts import Deliver, Line, Report, Stack
from .following import Follower
from .hooks import Hooks
from .inputs import Inputs
from .marks import Read
from .patching import Undo, wrap
from .reading import path_of, whole_of
from .survey import Survey

#: A line that reads more files than this at once, or this often to no effect, reads data and not weights.
_MAX_FILES = 1000
_MAX_FRUITLESS_ROUNDS = 2


class Watcher:
    follower_class = Follower

    def __init__(self, deliver: Deliver) -> None:
        self.deliver = deliver
        self.follower = self.follower_class(self.give_up)
        self.has_given_up = False
        self.reads: dict[tuple[Stack, str], Read] = {}
        self.calls: list[Call] = []
        self.optimizer_calls: list[OptimizerCall] = []
        self._files_read: Counter[Stack] = Counter()
        self._fruitless_rounds: Counter[Stack] = Counter()
        self._reported: set[tuple[Stack, str, str]] = set()
        self._built_at = WeakIdKeyDictionary()
        self._inputs = Inputs()
        self._while_awake: list[Undo] = []
        self._until_first_use: list[Undo] = []

    def install(self) -> None:
        Hooks(self).install()
        self._until_first_use.append(wrap(torch.nn.Module, "__init__", self._build))
        self._until_first_use += self._inputs.install()
        atexit.register(self.finish)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.after_fork)

    # How files are read. A dry run has its own ways.

    def load_pickle(self, load: Any, source: Any, *arguments: Any, **options: Any) -> Any:
        return load(source, *arguments, **options)

    def open_safetensors(self, safe_open: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        return safe_open(path, *arguments, **options)

    # The watcher's own errors

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.give_up(error)

    def give_up(self, error: Exception) -> None:
        if self.has_given_up:
            return
        self.has_given_up = True
        self.follower.is_on = False
        if os.environ.get("WEIGHTLINT_DEBUG"):
            traceback.print_exc()
        reason = f"{type(error).__name__}: {error}"
        try:
            self.deliver({"gave_up": reason})
        except Exception:
            print(f"weightlint: This process is not watched any further: {reason}", file=sys.stderr)

    # Waking and sleeping

    def is_ignored(self, stack: Stack) -> bool:
        if self.has_given_up or torch.utils.data.get_worker_info():
            return True
        return self._fruitless_rounds[stack] >= _MAX_FRUITLESS_ROUNDS or self._files_read[stack] >= _MAX_FILES

    def begin_read(self, source: Any) -> Read | None:
        stack = stacks.current_or_library()
        if self.is_ignored(stack):
            return None
        file = whole_of(path_of(source))
        if (stack, file) not in self.reads:
            self.reads[stack, file] = Read(file, stack)
            self._files_read[stack] += 1
        self.wake()
        return self.reads[stack, file]

    def wake(self) -> None:
        self.follower.is_on = True
        self.follower.attach()
        if not self._while_awake:
            self._while_awake = [
                wrap(torch.nn.Module, "__call__", self._call),
                wrap(torch.nn.Module, "_apply", self._convert),
                wrap(torch.autograd, "backward", self._backward),
                wrap(ThreadPoolExecutor, "submit", self._submit),
            ]

    def sleep(self) -> None:
        """Takes away all that costs time in a training step."""
        self.follower.is_on = False
        self.follower.detach()
        for undo in self._while_awake:
            undo()
        self._while_awake = []
        self.reads, self.calls, self.optimizer_calls = {}, [], []
        self._files_read.clear()

    @contextmanager
    def following_this_thread(self) -> Iterator[None]:
        if self.follower.is_attached:
            yield
            return
        self.follower.attach()
        try:
            yield
        finally:
            self.follower.detach()

    def after_fork(self) -> None:
        self.sleep()

    def _convert(self, apply: Any, /, *arguments: Any, **options: Any) -> Any:
        """`to` and `half` make new tensors, maybe in another thread than the one that read the file."""
        with self.following_this_thread():
            return apply(*arguments, **options)

    def _submit(self, submit: Any, pool: Any, job: Any, /, *arguments: Any, **options: Any) -> Any:
        """transformers reads and casts its tensors in a pool's threads."""
        stack = stacks.current()

        def followed_job() -> Any:
            stacks.submitter.stack = stack
            with self.following_this_thread():
                return job(*arguments, **options)

        return submit(pool, followed_job)

    # A model's construction and its first use

    def _build(self, initialize: Any, module: Any, /, *arguments: Any, **options: Any) -> None:
        initialize(module, *arguments, **options)
        if not torch.compiler.is_compiling():
            with self.guarded():
                self._built_at[module] = stacks.current()

    def _lines_that_built(self, model: Any) -> list[Line]:
        return sorted({line for module in model.modules() for line in self._built_at.get(module, ())})

    def _call(self, call: Any, module: Any, /, *arguments: Any, **options: Any) -> Any:
        if not torch.compiler.is_compiling():
            with self.guarded():
                if self.is_use(module):
                    self.on_use(module)
        return call(module, *arguments, **options)

    def _backward(self, backward: Any, *arguments: Any, **options: Any) -> Any:
        """For a model that only compiled code calls."""
        if not torch.compiler.is_compiling():
            with self.guarded():
                self.on_use(None)
        return backward(*arguments, **options)

    def is_use(self, module: Any) -> bool:
        """A transform is no model, and a constructor's trial call to learn a size is no use."""
        if not models.has_parameters(module):
            return False
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_code.co_name == "__init__" and isinstance(frame.f_locals.get("self"), torch.nn.Module):
                return False
        return True

    def on_use(self, module: Any) -> None:
        with _outside_any_trace():
            self.report(module, {"used_at": stacks.current_or_library()})
        for undo in self._until_first_use:
            undo()

    def report(self, called: Any, report: Report, fatal_errors: set[str] | None = None) -> None:
        """Surveys what has been read since the last report, adds that to this one, and sends it."""
        reads, calls, optimizer_calls = list(self.reads.values()), self.calls, self.optimizer_calls
        self.sleep()
        if self.has_given_up:
            return
        live = models.live_models() if reads or calls or optimizer_calls else []
        used = []
        if "used_at" in report:
            used = [root for root in live if called is None or models.contains(root, called)]
        survey = Survey(reads, calls, live, used, self._lines_that_built, fatal_errors or set())
        loads = survey.loads()
        seen = {(stack, load["file"], load["model"]) for load in loads for stack in (load["stack"], load["read_stack"])}
        fruitful = {stack for stack, _, _ in seen - self._reported}
        self._reported |= seen
        tried = {read.stack for read in reads} | {call.stack for call in calls}
        self._fruitless_rounds.update(tried - fruitful)
        report["rank"] = _rank()
        report["folder"] = os.getcwd()
        report["loads"] = loads
        report["optimizers"] = [call.facts(live, survey.fatal_errors) for call in optimizer_calls]
        report["unused_files"] = survey.unused_files()
        if loads:
            report.update(self._inputs.facts())
        self.deliver(report)

    def forget_repeats(self) -> None:
        self._reported.clear()
        self._fruitless_rounds.clear()

    def explain(self, error: BaseException) -> None:
        """Reports at once if a load raised this error, and the process lives on, as a notebook's does."""
        with self.guarded():
            texts = texts_of(error)
            if texts & ({call.error for call in self.calls} | {call.error for call in self.optimizer_calls}):
                self.report(None, {}, texts)

    def finish(self) -> None:
        with self.guarded():
            if self.reads or self.calls or self.optimizer_calls:
                self.report(None, {}, texts_of(getattr(sys, "last_value", None)))


@contextmanager
def _outside_any_trace() -> Iterator[None]:
    """Under `torch.jit.trace`, as in TensorBoard's `add_graph`, each size would be a tensor and join the graph."""
    trace = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        torch._C._set_tracing_state(trace)


def texts_of(error: BaseException | None) -> set[str]:
    """An error's text and its causes', but not that of one which was only being handled."""
    texts = set()
    while error is not None and str(error) not in texts:
        texts.add(str(error))
        error = error.__cause__
    return texts - {""}


def _rank() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())
    with suppress(ValueError):
        return max(int(os.environ.get("RANK", "0")), 0)
    return 0
