"""Tells a client when a file behind the answers to its `weightlint/*` requests has changed.

A request joins a watch with the param `watch: {id, eager}`. At a change the server sends `weightlint/changed {id}` and
forgets the watch's files, since the client will ask again. `weightlint/watch {id, eager}` changes a watch's pace, and
`weightlint/unwatch {id}` ends it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from weightlint.lsp.server import Server, as_mapping
from weightlint.runtime import files
from weightlint.runtime.rotation import Rotation

#: Paths in a tick, for all eager watches together (the panels on show) and for all others.
_EAGER_BUDGET = 200
_LAZY_BUDGET = 4


@dataclass
class _Watch:
    eager: bool = False
    stamps: files.Stamps = field(default_factory=dict)


class Watches:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._watches: dict[str, _Watch] = {}
        self._eager, self._lazy = Rotation(), Rotation()
        self._rotations_outdated = False
        server.listen("weightlint/watch", self._open)
        server.listen("weightlint/unwatch", self._close)
        server.poller.subscribe(self)

    @contextmanager
    def recording(self, params: Any) -> Iterator[None]:
        """Adds what the block reads to the watch that `params` name, if any. An error depends on files too."""
        watch = self._open(params)
        with files.recording() as stamps:
            try:
                yield
            finally:
                if watch:
                    # The older stamp stays, as the answer that came from it may still be on show.
                    watch.stamps = stamps | watch.stamps
                    self._rotations_outdated = True

    def rotations(self) -> list[tuple[Rotation, int]]:
        if self._rotations_outdated:
            self._rotations_outdated = False
            self._eager.follow(self._stamps(eager=True))
            self._lazy.follow(self._stamps(eager=False))
        return [(self._eager, _EAGER_BUDGET), (self._lazy, _LAZY_BUDGET)]

    def notice(self, current: files.Stamps) -> set[str]:
        all_changed: set[str] = set()
        for name, watch in self._watches.items():
            if changed := files.differences(watch.stamps, current):
                all_changed |= changed
                watch.stamps = {}
                self._rotations_outdated = True
                self._server.protocol.notify("weightlint/changed", {"id": name})
        return all_changed

    def _stamps(self, eager: bool) -> files.Stamps:
        stamps: files.Stamps = {}
        for watch in self._watches.values():
            if watch.eager == eager:
                stamps |= watch.stamps
        return stamps

    def _open(self, params: Any) -> _Watch | None:
        fields = as_mapping(params)
        if not isinstance(name := fields.get("id"), str):
            return None
        watch = self._watches.setdefault(name, _Watch())
        watch.eager = fields.get("eager") is True
        self._rotations_outdated = True
        self._server.poller.start()
        return watch

    def _close(self, params: Any) -> None:
        self._watches.pop(str(as_mapping(params).get("id")), None)
        self._rotations_outdated = True
