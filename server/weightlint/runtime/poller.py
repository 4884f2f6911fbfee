"""Notices changed files by polling their stamps, within a budget of calls.

Polling needs no file watcher, which some editors lack, and which misses links, ignored folders and network disks.
"""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Iterable
from typing import Protocol

from weightlint.runtime import files
from weightlint.runtime.rotation import Rotation

TICK_SECONDS = 1.0
#: A file that has changed is likely to change again, so for this long it is looked at in every tick.
_ACTIVE_SECONDS = 20.0
_MAX_ACTIVE = 32
#: However many file events arrive, looks are this far apart.
_PAUSE_SECONDS = 0.25

log = logging.getLogger("weightlint")


class Subscriber(Protocol):
    """Holds results, and the stamps behind them."""

    def rotations(self) -> Iterable[tuple[Rotation, int]]:
        """Its paths as they are now, and how many of each set to look at in a tick."""

    def notice(self, current: files.Stamps) -> set[str]:
        """Acts on the stamps that differ from its own, and returns their paths."""


class Poller:
    def __init__(self) -> None:
        #: Goes up whenever a change is seen. See `stat_cache`.
        self.generation = 0
        self._subscribers: list[Subscriber] = []
        self._active_until: dict[str, float] = {}
        self._rewritten: set[str] = set()
        self._added_or_removed: set[str] = set()
        self._reported = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def subscribe(self, subscriber: Subscriber) -> None:
        self._subscribers.append(subscriber)

    def start(self) -> None:
        """Needs a running event loop. A second call does nothing."""
        if not self._task:
            self._task = asyncio.create_task(self._poll())

    def report(self, path: str, added_or_removed: bool) -> None:
        """An editor's file event. It only brings a path's turn forward: the stamp decides."""
        (self._added_or_removed if added_or_removed else self._rewritten).add(path)
        self._reported.set()

    async def check(self, paths: Iterable[str]) -> None:
        """Looks at these now, and tells every subscriber."""
        if not (wanted := set(paths)):
            return
        current = await asyncio.to_thread(lambda: {path: files.stat_now(path) for path in wanted})
        changed: set[str] = set()
        for subscriber in self._subscribers:
            changed |= subscriber.notice(current)
        if changed:
            self.generation += 1
        for path in changed:
            self._active_until.pop(path, None)
            self._active_until[path] = time.monotonic() + _ACTIVE_SECONDS

    async def _poll(self) -> None:
        next_tick = 0.0
        while True:
            self._reported.clear()
            is_tick = time.monotonic() >= next_tick
            try:
                await self.check(self._due(is_tick))
            except Exception:  # Or nothing would be refreshed until a restart.
                log.exception("Polling failed")
            if is_tick:
                next_tick = time.monotonic() + TICK_SECONDS
            await asyncio.sleep(_PAUSE_SECONDS)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._reported.wait(), next_tick - time.monotonic())

    def _due(self, is_tick: bool) -> list[str]:
        reported = self._rewritten | self._added_or_removed | set(map(os.path.dirname, self._added_or_removed))
        paths = self._active() if is_tick else []
        for subscriber in self._subscribers:
            for rotation, count in subscriber.rotations():
                if is_tick:
                    paths += rotation.take(count)
                paths += [path for path in reported if path in rotation]
                for folder in self._added_or_removed:
                    paths += rotation.under(folder)
        self._rewritten.clear()
        self._added_or_removed.clear()
        return paths

    def _active(self) -> list[str]:
        latest = list(self._active_until.items())[-_MAX_ACTIVE:]
        self._active_until = {path: until for path, until in latest if until > time.monotonic()}
        return list(self._active_until)
