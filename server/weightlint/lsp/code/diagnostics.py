"""Pushed diagnostics: what `check` finds in the open files, kept fresh as they and the disk change.

A fault in a helper or a config shows only from its callers, so the workspace's other scripts are linted too,
in short batches between the user's own requests.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from lsprotocol import types

from weightlint.code.results import Problem, Span
from weightlint.ide.code import linting
from weightlint.ide.code.context import DocumentContext
from weightlint.ide.code.lint_cache import LintCache
from weightlint.lsp.code.publisher import Publisher
from weightlint.lsp.code.snapshot import Snapshot
from weightlint.lsp.server import Server, log
from weightlint.records import WeightlintError
from weightlint.runtime import files, store
from weightlint.runtime.rotation import Rotation

#: The pool's subject and kind. All jobs on open files take turns, as each would repeat the analysis of the one before.
FOREGROUND = "code", "open files"
_BACKGROUND = "code", "workspace"
_DESCRIPTIONS = "descriptions", "open files"
_BUILDS = "builds", "open files"

_KEYSTROKES = (types.TEXT_DOCUMENT_DID_CHANGE, types.NOTEBOOK_DOCUMENT_DID_CHANGE)
#: These are rare enough to repay a look at every file behind the open documents.
_OTHER_CHANGES = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.NOTEBOOK_DOCUMENT_DID_OPEN,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
)
_DEBOUNCE_SECONDS = 0.02
#: Paths in a tick of the poller: for the open documents, and for the rest of the workspace.
_OPEN_BUDGET = 11
_REST_BUDGET = 4
#: The open documents' budget grows with their files, so that each has its turn within about this many ticks.
_TICKS_FOR_OPEN_FILES = 8
#: How long the first answers wait for the search for callers, so that a small project gets one whole answer.
_SCAN_SECONDS = 2.0
_MAX_CALLERS = 8
_FIRST_RETRY_SECONDS = 2.0


class Diagnostics:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._publisher = Publisher(server)
        self._folders, self._scripts, self._descriptions = LintCache(), LintCache(), LintCache()
        self._builds = LintCache()
        #: Each sort of linting has its own loop and wake-up, so that a slow one holds up no other.
        steps = self._lint_open_files, self._lint_workspace, self._lint_descriptions, self._build_models
        self._wakes = {step: asyncio.Event() for step in steps}
        self._scanned = asyncio.Event()
        self._holds = 0
        self._tasks: list[asyncio.Task[None]] = []
        self._open_paths, self._other_paths = Rotation(), Rotation()
        self._other_paths_outdated = False
        self._wants_full_check = False
        self._checking = asyncio.Lock()
        #: For entries whose worker keeps dying, how long to wait after the next death.
        self._retry_seconds: dict[str, float] = {}
        for method in _KEYSTROKES:
            server.listen(method, self._wake)
        for method in _OTHER_CHANGES:
            server.listen(method, self._wake_and_check)
        server.poller.subscribe(self)

    async def context(self, snapshot: Snapshot, path: str) -> DocumentContext:
        await self._scanned.wait()
        # An open script that has not been linted since it changed may have become a caller.
        callers = [
            *self._scripts.due(snapshot.scripts, snapshot.editor),
            *self._scripts.reaching([path])[:_MAX_CALLERS],
        ]
        entries = dict.fromkeys([path] * (path in snapshot.scripts) + callers)
        return DocumentContext(snapshot.editor, path, tuple(entries), self._scripts.sharing_fixes(entries, path))

    @contextmanager
    def held(self) -> Iterator[None]:
        """For what the user is waiting for: no linting begins until a moment after it."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self._wake()

    def in_description(self, snapshot: Snapshot, at: Span) -> list[Problem]:
        """The problems at a place in a model's own JSON, if they are of this very text."""
        if self._descriptions.due([at.path], snapshot.editor):
            return []
        problems = [problem for problem in self._descriptions[at.path].problems if problem.span.path == at.path]
        return [problem for problem in problems if problem.span.start <= at.end and at.start <= problem.span.end]

    def refresh_hints(self, _: object = None) -> None:
        """For a change that the client cannot know to bear on a document."""
        if self._server.client_support.hint_refresh:
            self._server.workspace_inlay_hint_refresh(None)

    def rotations(self) -> list[tuple[Rotation, int]]:
        """For the poller. With no document open there is nothing to keep fresh."""
        snapshot = Snapshot(self._server)
        if not snapshot.buffers:
            return []
        self._open_paths.follow(self._open_stamps(snapshot))
        if self._other_paths_outdated:
            self._other_paths_outdated = False
            self._other_paths.follow(self._folders.stamps(self._folders) | self._scripts.stamps(self._scripts))
        open_budget = _OPEN_BUDGET + self._open_paths.file_count // _TICKS_FOR_OPEN_FILES
        return [(self._open_paths, open_budget), (self._other_paths, _REST_BUDGET)]

    def notice(self, current: files.Stamps) -> set[str]:
        """For the poller."""
        changed = self._folders.expire(current) | self._scripts.expire(current) | self._descriptions.expire(current)
        self._builds.expire(current)
        if changed:
            self._wake()
            self.refresh_hints()
        return changed

    def _open_stamps(self, snapshot: Snapshot) -> files.Stamps:
        entries = [*snapshot.scripts, *self._scripts.reaching(snapshot.buffers)[:_MAX_CALLERS]]
        return self._scripts.stamps(entries) | self._descriptions.stamps(self._descriptions)

    def _wake(self, _: object = None) -> None:
        if not self._tasks:
            self._tasks = [asyncio.create_task(self._follow(wake, step)) for step, wake in self._wakes.items()]
            self._server.poller.start()
        for wake in self._wakes.values():
            wake.set()

    def _wake_and_check(self, _: object) -> None:
        self._server.poller.generation += 1
        self._wants_full_check = self._other_paths_outdated = True
        self._wake()

    def _end_scan(self) -> None:
        if not self._scanned.is_set():
            self._scanned.set()
            self._wake()

    async def _follow(self, wake: asyncio.Event, step: Callable[[Snapshot], Awaitable[bool]]) -> None:
        """After each change, takes steps until none is left or the next change comes."""
        while await wake.wait():
            wake.clear()
            await asyncio.sleep(_DEBOUNCE_SECONDS)
            if wake.is_set() or (self._holds and self._scanned.is_set()):
                continue
            try:
                snapshot = Snapshot(self._server)
                await self._check_if_wanted(snapshot)
                while not wake.is_set():
                    self._publish(snapshot)
                    if not await step(snapshot):
                        break
            except Exception:  # Or there would be no diagnostics until a restart.
                log.exception("Diagnostics failed")

    async def _check_if_wanted(self, snapshot: Snapshot) -> None:
        async with self._checking:  # The other loops wait, or they would publish what is about to expire.
            if self._wants_full_check:
                self._wants_full_check = False
                await self._server.poller.check(self._open_stamps(snapshot))

    def _open_scripts_and_callers(self, snapshot: Snapshot) -> list[str]:
        return list(dict.fromkeys([*snapshot.scripts, *self._scripts.reaching(snapshot.buffers)]))

    async def _lint_open_files(self, snapshot: Snapshot) -> bool:
        """The open scripts, and those that are known to reach an open file."""
        self._folders.keep(map(str, snapshot.editor.folders))
        self._scripts.keep([*snapshot.scripts, *self._listed()])
        if snapshot.buffers and not self._scanned.is_set():
            asyncio.get_running_loop().call_later(_SCAN_SECONDS, self._end_scan)
        if await self._lint(
            self._scripts, linting.script, self._open_scripts_and_callers(snapshot), snapshot, FOREGROUND
        ):
            return True
        self._wakes[self._lint_workspace].set()
        self._wakes[self._build_models].set()
        return False

    async def _lint_workspace(self, snapshot: Snapshot) -> bool:
        if not snapshot.buffers or self._scripts.due(self._open_scripts_and_callers(snapshot), snapshot.editor):
            return False
        if await self._lint(
            self._folders, linting.folder, list(map(str, snapshot.editor.folders)), snapshot, _BACKGROUND
        ):
            self._wake()  # Scripts may have gone, and their findings with them.
            return True
        if await self._lint(self._scripts, linting.script, self._listed(), snapshot, _BACKGROUND):
            # A file that was opened or changed meanwhile may have made these stale, after the open ones were done.
            if self._scripts.due(self._open_scripts_and_callers(now := Snapshot(self._server)), now.editor):
                self._wake()
            return True
        self._end_scan()
        return False

    def _listed(self) -> list[str]:
        return [script for folder in self._folders.values() for script in folder.scripts]

    async def _lint_descriptions(self, snapshot: Snapshot) -> bool:
        self._descriptions.keep(snapshot.descriptions)
        return await self._lint(self._descriptions, linting.description, snapshot.descriptions, snapshot, _DESCRIPTIONS)

    async def _build_models(self, snapshot: Snapshot) -> bool:
        """A build takes seconds, so it has a worker of its own, and the script is linted again afterwards."""
        linted = [entry for entry in self._open_scripts_and_callers(snapshot) if entry in self._scripts]
        waiting = [entry for entry in linted if store.is_awaited(self._scripts[entry].stamps)]
        self._builds.keep(waiting)
        if not await self._lint(self._builds, linting.builds, waiting, snapshot, _BUILDS):
            return False
        self._wake_and_check(None)
        return True

    async def _lint(
        self,
        cache: LintCache,
        linter: linting.Linter,
        entries: list[str],
        snapshot: Snapshot,
        lane: tuple[str, str],
    ) -> bool:
        """One batch of those that are due, if any are."""
        if not (due := cache.due(entries, snapshot.editor)):
            return False
        try:
            done = await self._server.run_for_keystroke(partial(linting.batch, linter, due, snapshot.editor), *lane)
        except WeightlintError as error:  # Workers died, or one hung.
            failed = linting.LintResult(failure=str(error))
            done = linting.batch(lambda *_: failed, due[:1], snapshot.editor)
            self._retry_later(due[0], failed)
        else:
            for entry in done:
                self._retry_seconds.pop(entry, None)
        cache.update(done)
        self._other_paths_outdated |= lane == _BACKGROUND
        for entry, outcome in done.items():
            if outcome.failure and entry in snapshot.buffers:
                self._publisher.warn_once(entry, outcome.failure)
        return True

    def _retry_later(self, entry: str, failed: linting.LintResult) -> None:
        """Ever more rarely, as this very script may be what kills its workers."""

        def retry() -> None:
            failed.expired = True
            self._wake()
            self.refresh_hints()

        seconds = self._retry_seconds.get(entry, _FIRST_RETRY_SECONDS)
        self._retry_seconds[entry] = 2 * seconds
        asyncio.get_running_loop().call_later(seconds, retry)

    def _publish(self, snapshot: Snapshot) -> None:
        """Only what is current for this very text: a stale offset would underline the wrong place."""
        if snapshot.buffers and not self._scanned.is_set():
            return
        if self._scripts.due(self._open_scripts_and_callers(snapshot), snapshot.editor):
            return
        waiting = self._descriptions.due(snapshot.descriptions, snapshot.editor)
        self._publisher.publish(snapshot, [self._scripts, self._descriptions], waiting)
