"""Workers shared by a server's requests, so that slow work never holds up other work."""

import asyncio
import contextlib
import contextvars
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakValueDictionary

from weightlint.records import Cancelled
from weightlint.runtime import progress
from weightlint.runtime.worker import Worker

T = TypeVar("T")

MAX_WORKERS = 8
#: How long a job may go without reporting progress.
SILENCE_SECONDS = 180.0
#: How long a job waits for the worker that has its subject cached, before it takes another.
_PATIENCE_SECONDS = 0.15
#: How long a cancelled job gets to end by itself, which keeps its worker warm.
_GRACE_SECONDS = 2.0
#: Workers beyond the first two give their memory back after this long without work.
_IDLE_SECONDS = 300.0


@dataclass(eq=False)
class _Slot:
    worker: Worker = field(default_factory=Worker)
    subjects: deque[Hashable] = field(default_factory=lambda: deque(maxlen=16))
    busy: bool = False
    used: float = 0.0


class Pool:
    def __init__(self) -> None:
        self._slots = [_Slot() for _ in range(MAX_WORKERS)]
        self._threads = ThreadPoolExecutor(MAX_WORKERS)
        self._lanes: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._freed = asyncio.Event()

    def warm_up(self, job: Callable[[], object]) -> None:
        """Start the first worker on a job, such as imports, before there is an event loop."""
        self._slots[0].worker.start(job)

    async def run(
        self, job: Callable[[], T], subject: Hashable, kind: str, listener: progress.Listener | None = None
    ) -> T:
        """Jobs of one kind on one subject run in turn; no other job waits for them.

        `listener` is called on the event loop. The files that the job read count as read by the caller.
        """
        loop = asyncio.get_running_loop()

        def relay(title: str, done: int, total: int) -> None:
            if listener:
                loop.call_soon_threadsafe(listener, title, done, total)

        async with self._lanes.setdefault((subject, kind), asyncio.Lock()):
            slot = await self._take(subject)
            call = contextvars.copy_context().run
            future = loop.run_in_executor(self._threads, call, slot.worker.call, job, SILENCE_SECONDS, relay)
            future.add_done_callback(lambda _: self._release(slot, future))
            try:
                return await asyncio.shield(future)
            except asyncio.CancelledError:
                slot.worker.cancel()
                loop.call_later(_GRACE_SECONDS, lambda: None if future.done() else slot.worker.stop())
                raise
            except Cancelled:
                raise asyncio.CancelledError from None

    def close(self) -> None:
        """Running jobs get a moment to tidy up. No job starts afterwards."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for slot in self._slots:
            slot.worker.hang_up()
        deadline = time.monotonic() + _GRACE_SECONDS
        for slot in self._slots:
            slot.worker.stop(after=max(0.0, deadline - time.monotonic()))

    async def _take(self, subject: Hashable) -> _Slot:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            warm = [slot for slot in self._slots if subject in slot.subjects]
            patience = deadline - time.monotonic() if warm else 0
            choices = warm if patience > 0 else warm + self._slots
            if slot := next((slot for slot in choices if not slot.busy), None):
                if subject in slot.subjects:
                    slot.subjects.remove(subject)
                slot.subjects.append(subject)
                slot.busy = True
                return slot
            self._freed.clear()
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._freed.wait(), patience if patience > 0 else None)

    def _release(self, slot: _Slot, future: "asyncio.Future[T]") -> None:
        if not future.cancelled():
            future.exception()  # Nobody else looks at a cancelled job's, and asyncio would log it.
        slot.busy, slot.used = False, time.monotonic()
        self._freed.set()
        if slot in self._slots[2:]:
            future.get_loop().call_later(_IDLE_SECONDS, self._retire, slot, slot.used)

    def _retire(self, slot: _Slot, last_used: float) -> None:
        if not slot.busy and slot.used == last_used:
            slot.worker.stop()
            slot.subjects.clear()
