"""The worker processes that render rows, side by side with the tokenizer."""

import queue
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib import import_module

from weightlint.datasets.faults import Fault, Kind
from weightlint.datasets.preparing.drafts import Draft, Refused
from weightlint.datasets.preparing.recipe import Recipe
from weightlint.datasets.reading.batch import Content
from weightlint.runtime import cores
from weightlint.runtime.worker import Worker, WorkerDied, WorkerTimeout
from weightlint.tokenizer import chat

#: Rendering is the smaller part of the work, and the tokenizer's own threads take the other cores.
COUNT = min(max(cores.available() // 2, 1), 4)
_START_SECONDS = 60
#: For each million characters of a batch, which is parsed and sent with no sign of life.
_SECONDS_A_MILLION = 1

Drafts = list[Draft | Refused]

_threads = ThreadPoolExecutor(COUNT)
#: The one that was used last is taken first, so that a small job starts only one process.
_idle: queue.LifoQueue[Worker] = queue.LifoQueue()
for _ in range(COUNT):
    _idle.put(Worker())


def warm_up() -> None:
    """Lets a worker start, and import Jinja, while the vocabulary loads."""
    _threads.submit(_start_one)


def submit(recipe: Recipe, contents: list[Content]) -> Future[Drafts]:
    """A draft for each row, up to one on which the template has to be stopped."""
    return _threads.submit(_with_a_worker, recipe, contents)


def _start_one() -> None:
    worker = _idle.get()
    try:
        _start(worker)
    finally:
        _idle.put(worker)


def _start(worker: Worker) -> None:
    """A slow start on a busy machine must not count against the template."""
    worker.call(_import_renderer, _START_SECONDS)


def _with_a_worker(recipe: Recipe, contents: list[Content]) -> Drafts:
    worker = _idle.get()
    try:
        return _drafts(worker, recipe, contents)
    finally:
        _idle.put(worker)


def _drafts(worker: Worker, recipe: Recipe, contents: list[Content]) -> Drafts:
    _start(worker)
    characters = sum(len(content) for content in contents if isinstance(content, str))
    seconds = chat.seconds_for(recipe.templates.values()) + _SECONDS_A_MILLION * characters / 1e6
    try:
        return worker.call(partial(_draft_rows, recipe, contents), seconds, listener=lambda *_: None)
    except RecursionError:
        refused = Refused(Fault(Kind.MALFORMED, "The row is nested too deeply."))
    except (WorkerTimeout, WorkerDied) as error:
        refused = Refused(Fault(Kind.REJECTED, chat.stopped(error).sentence()), ran_away=True)
    if len(contents) == 1:
        return [refused]
    # The failure took the whole batch with it. One row at a time shows which it was.
    drafts: Drafts = []
    for content in contents:
        drafts += _drafts(worker, recipe, [content])
        if isinstance(drafts[-1], Refused) and drafts[-1].ran_away:
            break
    return drafts


def _import_renderer() -> None:
    """By name, so that only the worker pays for importing Jinja."""
    import_module("weightlint.datasets.preparing.rendering")


def _draft_rows(recipe: Recipe, contents: list[Content]) -> Drafts:
    drafts: Drafts = import_module("weightlint.datasets.preparing.rendering").draft_rows(recipe, contents)
    return drafts
