"""Sends the client the diagnostics that differ from those it has."""

from lsprotocol import types

from weightlint.code.results import Problem, merged
from weightlint.ide.code.lint_cache import LintCache
from weightlint.lsp.code.snapshot import Document, Snapshot
from weightlint.lsp.server import Server, log


class Publisher:
    def __init__(self, server: Server) -> None:
        self._server = server
        #: By URI. A closed file has no document.
        self._published: dict[str, tuple[Document | None, list[types.Diagnostic]]] = {}
        self._failures: set[str] = set()

    def publish(self, snapshot: Snapshot, caches: list[LintCache], waiting: list[str]) -> None:
        """The documents at the `waiting` paths keep what they have."""
        documents = {document.uri: document for buffer in snapshot.buffers.values() for document in buffer.documents}
        problems: list[Problem] = []
        closed_texts: dict[str, str] = {}
        for cache in caches:
            problems += cache.problems(snapshot.buffers)
            for result in cache.values():
                closed_texts |= result.texts

        by_uri: dict[str, list[types.Diagnostic]] = {uri: [] for uri in (*self._published, *documents)}
        for problem in merged(problems):
            uri = snapshot.location(problem.span).uri
            by_uri.setdefault(uri, []).append(snapshot.diagnostic(problem, closed_texts))
        for path in waiting:
            del by_uri[snapshot.buffers[path].documents[0].uri]
        for uri, diagnostics in by_uri.items():
            self._send(uri, documents.get(uri), diagnostics)

    def warn_once(self, path: str, failure: str) -> None:
        if failure not in self._failures:
            self._failures.add(failure)
            log.error("%s: %s", path, failure)
            self._server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, failure))

    def _send(self, uri: str, document: Document | None, diagnostics: list[types.Diagnostic]) -> None:
        if self._published.get(uri) != (document, diagnostics):
            params = types.PublishDiagnosticsParams(uri, diagnostics)
            if document and self._server.client_support.diagnostic_versions:
                params.version = document.version
            self._server.text_document_publish_diagnostics(params)
        if document or diagnostics:
            self._published[uri] = document, diagnostics
        else:
            self._published.pop(uri, None)
