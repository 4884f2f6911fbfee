"""The one child process that imports torch to build models, and the memory of its answers."""

import json
import pickle
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from weightlint.matching.targets.models import NotBuilt
from weightlint.runtime import packages, progress, store
from weightlint.runtime.worker import Worker, WorkerDied, WorkerTimeout
from weightlint.wording import listed

T = TypeVar("T")

BUILD_SECONDS = 120
NOT_YET = NotBuilt("it has not been built yet")
_LINGER_SECONDS = 60
_ENDLESS = re.compile(r'(_layers?|_experts|"depth)": [0-9]{5}')
#: What a config says of its own history. Checkpoints that differ only in these share one build.
_BOOKKEEPING = ("_name_or_path", "transformers_version", "_diffusers_version")


class _Builder:
    """Keeps torch imported for the next config, and gives the memory back when none comes."""

    def __init__(self) -> None:
        self._worker = Worker()
        self._timer = threading.Timer(0, self._worker.stop)

    def call(self, job: Callable[[], T]) -> T:
        self._timer.cancel()
        try:
            return self._worker.call(job, BUILD_SECONDS)
        finally:
            self._timer = threading.Timer(_LINGER_SECONDS, self._worker.stop)
            self._timer.daemon = True
            self._timer.start()


_builder = _Builder()
_may_wait: ContextVar[bool] = ContextVar("may_wait", default=True)


@contextmanager
def never_waiting() -> Iterator[None]:
    """Within the block no model is built, whoever asks: for work that a keystroke or a hover waits for."""
    token = _may_wait.set(False)
    try:
        yield
    finally:
        _may_wait.reset(token)


def may_wait() -> bool:
    return _may_wait.get()


def ask(
    job: Callable[..., T | NotBuilt],
    config: Mapping[str, Any],
    *arguments: object,
    libraries: Sequence[str] = ("torch", "transformers"),
    build: bool = True,
) -> T | NotBuilt:
    """`job(config_text, *arguments)`, from the store where the same libraries have answered it before.

    With `build` off it never waits. The answer is then `NOT_YET`, which expires once another process has built it.
    """
    identities = {name: packages.identity(name) for name in libraries}
    if absent := [name for name, identity in identities.items() if not identity]:
        return NotBuilt(f"{listed(absent)} must be installed for that")
    settings = {key: value for key, value in config.items() if key not in _BOOKKEEPING}
    text = json.dumps(settings, sort_keys=True)
    if _ENDLESS.search(text):
        return NotBuilt("it has 10,000 or more layers or experts, which is past weightlint's limit")
    key = (job.__module__, job.__name__, text, arguments, identities)
    if kept := store.load(key):
        remembered: T | NotBuilt = pickle.loads(kept)  # Written by us, never a user's file.
        return remembered
    if not (build and may_wait()):
        store.expect(key)
        return NOT_YET
    progress.report("Building the model", 0, 1)
    try:
        answer = _builder.call(partial(job, text, *arguments))
    except (WorkerDied, WorkerTimeout):
        return NotBuilt("building it took too much time or memory")
    an_install_would_help = isinstance(answer, NotBuilt) and "ImportError" in answer.reason
    if not an_install_would_help:
        store.save(key, pickle.dumps(answer))
    return answer
