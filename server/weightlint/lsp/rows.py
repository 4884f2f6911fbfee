"""Squiggles and hover in an open `.jsonl` of training data, while a tokenizer is active.

`weightlint/trainingChoices {uri, tokenizer, choices}` gives a file the settings that its panel shows.
"""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.workspace import TextDocument

from weightlint.ide import markdown
from weightlint.ide.rows import jobs
from weightlint.ide.rows.problem import RowProblem
from weightlint.ide.uris import local_path
from weightlint.lsp.findings import diagnostic_at
from weightlint.lsp.hover import shown
from weightlint.lsp.server import Server, as_mapping, log
from weightlint.records import WeightlintError
from weightlint.runtime import files
from weightlint.runtime.rotation import Rotation

_DEBOUNCE_SECONDS = 0.15
#: Paths in a tick of the poller.
_POLL_BUDGET = 4
_PAST_ANY_LINE = 2**31 - 1
_LANE = "open rows"


@dataclass(frozen=True)
class _Setup:
    tokenizer: Path
    #: TrainingChoices, as the client sent them.
    choices: Any = None


class OpenRows:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._active: Path | None = None
        self._setups: dict[Path, _Setup] = {}
        #: By URI.
        self._reviews: dict[str, asyncio.Task[None]] = {}
        self._with_squiggles: set[str] = set()
        #: The tokenizers' files, behind the squiggles on show.
        self._stamps: files.Stamps = {}
        self._rotation = Rotation()
        for method in (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE, types.TEXT_DOCUMENT_DID_CLOSE):
            server.listen(method, lambda params: self._schedule(params.text_document.uri))
        server.listen("weightlint/activeTokenizer", self._take_tokenizer)
        server.listen("weightlint/trainingChoices", self._take_choices)
        server.hover_sources.append(self._hover)
        server.poller.subscribe(self)

    def rotations(self) -> list[tuple[Rotation, int]]:
        """For the poller."""
        return [(self._rotation, _POLL_BUDGET)] if self._reviews else []

    def notice(self, current: files.Stamps) -> set[str]:
        """For the poller."""
        if changed := files.differences(self._stamps, current):
            self._schedule_all()
        return changed

    def _take_tokenizer(self, params: Any) -> None:
        active = local_path(str(as_mapping(params).get("uri")))
        if active and self._active:
            self._setups = {path: _Setup(active, setup.choices) for path, setup in self._setups.items()}
        elif not active:
            self._setups.clear()
        self._active = active
        self._schedule_all()

    def _take_choices(self, params: Any) -> None:
        fields = as_mapping(params)
        path, tokenizer = local_path(str(fields.get("uri"))), local_path(str(fields.get("tokenizer")))
        if path and tokenizer:
            self._setups[path] = _Setup(tokenizer, fields.get("choices"))
            self._schedule_all()

    def _setup_of(self, document: TextDocument | None) -> _Setup | None:
        if not document:
            return None
        if document.language_id != "jsonl" and not document.uri.lower().endswith((".jsonl", ".ndjson")):
            return None
        if (path := local_path(document.uri)) and path in self._setups:
            return self._setups[path]
        return _Setup(self._active) if self._active else None

    def _schedule_all(self) -> None:
        self._stamps = {}
        for document in list(self._server.workspace.text_documents.values()):
            self._schedule(document.uri)

    def _schedule(self, uri: str) -> None:
        if outdated := self._reviews.pop(uri, None):
            outdated.cancel()
        document = self._server.document(uri)
        if document and (setup := self._setup_of(document)):
            self._reviews[uri] = asyncio.create_task(self._review(document, setup))
            self._server.poller.start()
        else:
            self._publish(uri, [])

    async def _review(self, document: TextDocument, setup: _Setup) -> None:
        await asyncio.sleep(_DEBOUNCE_SECONDS)
        job = partial(jobs.review, document.source, setup.tokenizer, setup.choices)
        with files.recording() as stamps:
            try:
                problems = await self._server.pool.run(job, _LANE, "review")
            except WeightlintError as error:
                log.error("%s: %s", document.uri, error)
                problems = [RowProblem(0, "unreadable", "info", f"These rows were not checked. {error}")]
        self._stamps = stamps | self._stamps
        self._rotation.follow(self._stamps)
        self._publish(document.uri, problems)

    def _publish(self, uri: str, problems: list[RowProblem]) -> None:
        if not problems and uri not in self._with_squiggles:
            return
        diagnostics = []
        for line, code, severity, message in problems:
            place = types.Range(types.Position(line, 0), types.Position(line, _PAST_ANY_LINE))
            diagnostics.append(diagnostic_at(self._server, place, code, severity, message))
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))
        if problems:
            self._with_squiggles.add(uri)
        else:
            self._with_squiggles.discard(uri)

    async def _hover(self, document: TextDocument, offset: int) -> types.Hover | None:
        if not (setup := self._setup_of(document)):
            return None
        positions = self._server.positions(document.source)
        line = positions.range(offset, offset).start.line
        start = positions.offset(types.Position(line, 0))
        end = positions.offset(types.Position(line, _PAST_ANY_LINE))
        link = None
        if self._server.command_links and local_path(document.uri):
            link = markdown.command_link("Show the tokens", "weightlint.openDatasetRow", document.uri, line + 1)
        job = partial(jobs.describe, document.source[start:end], setup.tokenizer, setup.choices, link)
        try:
            text = await self._server.pool.run(job, _LANE, "hover")
        except WeightlintError:  # The file's first line says why.
            return None
        return shown(self._server, document, start, end, text)


def register(server: Server) -> None:
    OpenRows(server)
