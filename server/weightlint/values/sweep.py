"""Passing over many tensors on all cores, with progress, in bounded memory.

Threads do: numpy and file reads let go of the GIL, and a process would take longer to start than most files to read.
"""

from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import numpy as np

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.runtime import cores, progress
from weightlint.values.numbers import in_storage_order

R = TypeVar("R")
#: Tensors of one shape that are read together: one for statistics, two for a difference.
Subject = tuple[Tensor, ...]
#: A subject, a piece of it, and that piece's outcome.
_Done = tuple[Subject, Subject, R | data.NoData]

#: The elements in one thread's job: few enough that a cancel is prompt.
PIECE = 2**23
#: Below this many elements the time goes to Python, and threads would only queue for the GIL.
SMALL = 2**18
#: More add memory and no speed.
_MAX_THREADS = 6


def sweep(title: str, subjects: Collection[Subject], work: Callable[..., R]) -> dict[Subject, list[R] | data.NoData]:
    """What `work(reader, *parts)` gives for each piece of each subject, or why a subject has no data.

    The pieces come in no useful order, and leave out the repeats of an expanded tensor.
    """
    ordered = {subject: in_storage_order(*subject) for subject in subjects}
    results: dict[Subject, list[R] | data.NoData] = {subject: [] for subject in ordered}
    total, done = sum(parts[0].elements for parts in ordered.values()), 0

    def wanted() -> Iterator[tuple[Subject, Subject]]:
        for subject, parts in ordered.items():
            for piece in _pieces(parts):
                if isinstance(results[subject], data.NoData):
                    break  # A damaged header may claim more pieces than could ever be counted.
                yield subject, piece

    with np.errstate(all="ignore"), data.Reader() as reader, closing(_worked(wanted(), work, reader)) as worked:
        for subject, piece, result in worked:
            if isinstance(result, data.NoData):
                results[subject] = result
            elif isinstance(so_far := results[subject], list):
                so_far.append(result)
            done += piece[0].elements
            progress.report(title, done, total)
    return results


def _pieces(parts: Subject) -> Iterable[Subject]:
    if parts[0].elements <= PIECE:
        return [parts]
    return (tuple(data.view(part, box) for part in parts) for box in data.boxes(parts[0].shape, PIECE))


def _worked(
    pieces: Iterable[tuple[Subject, Subject]], work: Callable[..., R], shared: data.Reader
) -> Generator[_Done[R], None, None]:
    def attempt(reader: data.Reader, subject: Subject, piece: Subject) -> _Done[R]:
        try:
            return subject, piece, work(reader, *piece)
        except data.NoData as reason:
            return subject, piece, reason.with_traceback(None)

    def in_thread(subject: Subject, piece: Subject) -> _Done[R]:
        with np.errstate(all="ignore"), data.Reader() as reader:
            return attempt(reader, subject, piece)

    threads = min(cores.available(), _MAX_THREADS)
    running: deque[Future[_Done[R]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for subject, piece in pieces:
            if piece[0].elements < SMALL or any(map(data.is_streamed, piece)):
                yield attempt(shared, subject, piece)
            else:
                running.append(pool.submit(in_thread, subject, piece))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        yield from (job.result() for job in running)
    finally:
        pool.shutdown(cancel_futures=True)
