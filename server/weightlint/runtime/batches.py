"""One long list of jobs, shared among worker processes that end with it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from weightlint.runtime import cores, progress
from weightlint.runtime.worker import Worker

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_PROCESSES = 8
_SILENCE_SECONDS = 600.0


def run_in_batches(
    work: Callable[[list[Item]], Result], items: list[Item], min_batch_size: int, title: str
) -> list[Result]:
    """Splits the items into batches, and returns what `work` makes of each.

    Where there are too few items to repay starting processes, one batch runs in this process.
    `work` reports how many of its items are done, and the sum is reported under `title`.
    """
    count = min(len(items) // min_batch_size, cores.available(), _MAX_PROCESSES)
    if count < 2:
        return [work(items)]
    workers = [Worker() for _ in range(count)]
    done_by_batch = [0] * count

    def run(batch: int) -> Result:
        def note_progress(_title: str, done: int, _total: int) -> None:
            done_by_batch[batch] = done

        return workers[batch].call(partial(work, items[batch::count]), _SILENCE_SECONDS, note_progress)

    with ThreadPoolExecutor(count) as threads:
        try:
            futures = [threads.submit(run, batch) for batch in range(count)]
            while wait(futures, timeout=0.1).not_done:
                progress.report(title, sum(done_by_batch), len(items))
        finally:
            for worker in workers:
                worker.stop()
    return [future.result() for future in futures]
