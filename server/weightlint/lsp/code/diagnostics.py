"""Pushed diagnostics: what `check` finds in the open files, kept fresh as they and the disk change.

A fault in a helper or a config shows only from its callers, so the workspace's other scripts are reviewed too,
in short batches between the user's own requests.
"""

import asyncio
import time
from collections import ChainMap
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from lsprotocol import types

from weightlint.code import workspace
from weightlint.ide.code import review
from weightlint.ide.code.ledger import Ledger, expire
from weightlint.ide.code.scene import Scene
from weightlint.lsp.code.desk import Desk
from weightlint.lsp.server import Server, log
from weightlint.records import WeightlintError

#: The pool's subject and kind. All jobs on open files take turns, as each would repeat the analysis of the one before.
FOREGROUND = "code", "open files"
_BACKGROUND = "code", "workspace"
_DESCRIPTIONS = "descriptions", "open files"

_CHANGES = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.NOTEBOOK_DOCUMENT_DID_OPEN,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
)
_DEBOUNCE_SECONDS = 0.02
#: Polling needs no file watcher, which some editors lack and which misses ignored and linked folders.
_POLL_SECONDS = 1.0
_POLL_SHARE = 0.02
#: How long the first answers wait for the search for callers, so that a small project gets one whole answer.
_SURVEY_SECONDS = 2.0
_MAX_CALLERS = 8


class Diagnostics:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._folders, self._scripts, self._descriptions = Ledger(), Ledger(), Ledger()
        #: Each sort of review has its own loop and wake-up, so that a slow one holds up no other.
        self._wakes = {
            step: asyncio.Event() for step in (self._review_near, self._review_rest, self._review_descriptions)
        }
        self._surveyed = asyncio.Event()
        self._holds = 0
        self._tasks: list[asyncio.Task[None]] = []
        self._published: dict[str, tuple[object, list[types.Diagnostic]]] = {}
        self._failures: set[str] = set()
        for method in _CHANGES:
            server.listen(method, self._wake)

    async def scene(self, desk: Desk, path: str) -> Scene:
        await self._surveyed.wait()
        # An open script that has not been reviewed since it changed may have become a caller.
        callers = [*self._scripts.due(desk.scripts, desk.editor), *self._scripts.reaching([path])[:_MAX_CALLERS]]
        entries = dict.fromkeys([path] * (path in desk.scripts) + callers)
        return Scene(desk.editor, path, tuple(entries))

    @contextmanager
    def held(self) -> Iterator[None]:
        """For what the user is waiting for: no review begins until a moment after it."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self._wake()

    def refresh_hints(self, _: object = None) -> None:
        """For a change that the client cannot know to bear on a document."""
        abilities = self._server.client_capabilities.workspace
        if abilities and abilities.inlay_hint and abilities.inlay_hint.refresh_support:
            self._server.workspace_inlay_hint_refresh(None)

    def _wake(self, _: object = None) -> None:
        if not self._tasks:
            loops = [self._follow(wake, step) for step, wake in self._wakes.items()]
            self._tasks = list(map(asyncio.create_task, [*loops, self._poll()]))
        for wake in self._wakes.values():
            wake.set()

    def _end_survey(self) -> None:
        if not self._surveyed.is_set():
            self._surveyed.set()
            self._wake()

    async def _follow(self, wake: asyncio.Event, step: Callable[[Desk], Awaitable[bool]]) -> None:
        """After each change, takes steps until none is left or the next change comes."""
        while await wake.wait():
            wake.clear()
            await asyncio.sleep(_DEBOUNCE_SECONDS)
            if wake.is_set() or (self._holds and self._surveyed.is_set()):
                continue
            try:
                desk = Desk(self._server)
                nearby = [self._scripts[entry] for entry in self._near(desk) if entry in self._scripts]
                await asyncio.to_thread(expire, [*nearby, *self._descriptions.values()])
                while not wake.is_set():
                    self._publish(desk)
                    if not await step(desk):
                        break
            except Exception:  # Or there would be no diagnostics until a restart.
                log.exception("Diagnostics failed")

    async def _poll(self) -> None:
        while True:
            start = time.monotonic()
            reviews = [*self._folders.values(), *self._scripts.values(), *self._descriptions.values()]
            changed = await asyncio.to_thread(expire, reviews if self._published else ())
            if changed:
                self._wake()
                self.refresh_hints()
            await asyncio.sleep(max(_POLL_SECONDS, (time.monotonic() - start) / _POLL_SHARE))

    def _near(self, desk: Desk) -> list[str]:
        return list(dict.fromkeys([*desk.scripts, *self._scripts.reaching(desk.buffers)]))

    async def _review_near(self, desk: Desk) -> bool:
        """The open scripts, and those that are known to reach an open file."""
        self._folders.keep(map(str, desk.editor.folders))
        self._scripts.keep([*desk.scripts, *self._listed()])
        if desk.buffers and not self._surveyed.is_set():
            asyncio.get_running_loop().call_later(_SURVEY_SECONDS, self._end_survey)
        if await self._review(self._scripts, review.script, self._near(desk), desk, FOREGROUND):
            return True
        self._wakes[self._review_rest].set()
        return False

    async def _review_rest(self, desk: Desk) -> bool:
        if not desk.buffers or self._scripts.due(self._near(desk), desk.editor):
            return False
        if await self._review(self._folders, review.folder, list(map(str, desk.editor.folders)), desk, _BACKGROUND):
            self._wake()  # Scripts may have gone, and their findings with them.
            return True
        if await self._review(self._scripts, review.script, self._listed(), desk, _BACKGROUND):
            # A file that was opened or changed meanwhile may have made these stale, after the near ones were done.
            if self._scripts.due(self._near(now := Desk(self._server)), now.editor):
                self._wake()
            return True
        self._end_survey()
        return False

    def _listed(self) -> list[str]:
        return [script for folder in self._folders.values() for script in folder.scripts]

    async def _review_descriptions(self, desk: Desk) -> bool:
        self._descriptions.keep(desk.descriptions)
        return await self._review(self._descriptions, review.description, desk.descriptions, desk, _DESCRIPTIONS)

    async def _review(
        self, ledger: Ledger, reviewer: review.Reviewer, entries: list[str], desk: Desk, lane: tuple[str, str]
    ) -> bool:
        """One batch of those that are due, if any are."""
        if not (due := ledger.due(entries, desk.editor)):
            return False
        try:
            done = await self._server.pool.run(partial(review.batch, reviewer, due, desk.editor), *lane)
        except WeightlintError as error:  # The worker died. Trying again at once could kill the next one too.
            failed = review.Review(failure=str(error))
            done = review.batch(lambda *_: failed, due[:1], desk.editor)
        ledger.update(done)
        for entry, each in done.items():
            if each.failure and each.failure not in self._failures and entry in desk.buffers:
                self._failures.add(each.failure)
                log.error("%s: %s", entry, each.failure)
                self._server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, each.failure))
        return True

    def _publish(self, desk: Desk) -> None:
        """Only what is current for this very text: a stale offset would underline the wrong place."""
        if (desk.buffers and not self._surveyed.is_set()) or self._scripts.due(self._near(desk), desk.editor):
            return
        waiting = self._descriptions.due(desk.descriptions, desk.editor)
        pages = {page.uri: page for buffer in desk.buffers.values() for page in buffer.pages}
        found: dict[str, list[types.Diagnostic]] = {uri: [] for uri in (*self._published, *pages)}
        ledgers = self._scripts, self._descriptions
        closed = ChainMap(*(each.texts for ledger in ledgers for each in ledger.values() if each.texts))
        for problem in workspace.merged(each for ledger in ledgers for each in ledger.problems(desk.buffers)):
            found.setdefault(desk.location(problem.span).uri, []).append(desk.diagnostic(problem, closed))
        for path in waiting:
            del found[desk.buffers[path].pages[0].uri]
        for uri, diagnostics in found.items():
            page = pages.get(uri)
            if self._published.get(uri) != (page, diagnostics):
                params = types.PublishDiagnosticsParams(uri, diagnostics, page.version if page else None)
                self._server.text_document_publish_diagnostics(params)
            self._published[uri] = page, diagnostics
            if not (page or diagnostics):
                del self._published[uri]
