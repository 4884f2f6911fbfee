"""Sends the client the diagnostics that differ from those it has."""

from lsprotocol import types

from weightlint.code.results import Problem, merged
from weightlint.ide.code.review_cache import ReviewCache
from weightlint.lsp.code.snapshot import Page, Snapshot
from weightlint.lsp.server import Server, log


class Publisher:
    def __init__(self, server: Server) -> None:
        self._server = server
        #: By URI. A closed file has no page.
        self._published: dict[str, tuple[Page | None, list[types.Diagnostic]]] = {}
        self._failures: set[str] = set()

    def publish(self, snapshot: Snapshot, caches: list[ReviewCache], waiting: list[str]) -> None:
        """The documents at the `waiting` paths keep what they have."""
        pages = {page.uri: page for buffer in snapshot.buffers.values() for page in buffer.pages}
        problems: list[Problem] = []
        closed_texts: dict[str, str] = {}
        for cache in caches:
            problems += cache.problems(snapshot.buffers)
            for review in cache.values():
                closed_texts |= review.texts

        by_uri: dict[str, list[types.Diagnostic]] = {uri: [] for uri in (*self._published, *pages)}
        for problem in merged(problems):
            uri = snapshot.location(problem.span).uri
            by_uri.setdefault(uri, []).append(snapshot.diagnostic(problem, closed_texts))
        for path in waiting:
            del by_uri[snapshot.buffers[path].pages[0].uri]
        for uri, diagnostics in by_uri.items():
            self._send(uri, pages.get(uri), diagnostics)

    def warn_once(self, path: str, failure: str) -> None:
        if failure not in self._failures:
            self._failures.add(failure)
            log.error("%s: %s", path, failure)
            self._server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, failure))

    def _send(self, uri: str, page: Page | None, diagnostics: list[types.Diagnostic]) -> None:
        if self._published.get(uri) != (page, diagnostics):
            params = types.PublishDiagnosticsParams(uri, diagnostics)
            if page and self._server.client_support.diagnostic_versions:
                params.version = page.version
            self._server.text_document_publish_diagnostics(params)
        if page or diagnostics:
            self._published[uri] = page, diagnostics
        else:
            self._published.pop(uri, None)
