"""The state that every feature shares: open documents, roots, settings and the workers."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from weightlint import __version__
from weightlint.formats.names import WEIGHT_SUFFIXES
from weightlint.ide import markdown
from weightlint.ide.mentions.paths import DocumentLocation
from weightlint.ide.uris import local_path
from weightlint.lsp.capabilities import ClientSupport, client_support
from weightlint.lsp.positions import Positions
from weightlint.lsp.protocol import Protocol
from weightlint.runtime import stat_cache
from weightlint.runtime.poller import Poller
from weightlint.runtime.pool import Pool
from weightlint.runtime.worker import WorkerDied

T = TypeVar("T")

log = logging.getLogger("weightlint")

#: Takes an open document and an offset in it.
HoverSource = Callable[[TextDocument, int], Awaitable[types.Hover | None]]

_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])]
)
_positions = lru_cache(maxsize=8)(Positions)


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self, pool: Pool) -> None:
        super().__init__("weightlint", __version__, types.TextDocumentSyncKind.Full, _NOTEBOOKS, protocol_cls=Protocol)
        self.pool = pool
        self.poller = Poller()
        self.client_support = ClientSupport()
        #: Whether the client has our commands, so that hovers and links may name them.
        self.command_links = False
        #: The client's `weightlint.*` settings, nested.
        self.settings: Mapping[str, Any] = {}
        #: Asked in order where the cursor is not on the path of a model.
        self.hover_sources: list[HoverSource] = []
        self._listeners: dict[str, list[Callable[[Any], object]]] = {}
        self.listen(types.INITIALIZE, self._take_options)
        self.listen(types.WORKSPACE_DID_CHANGE_CONFIGURATION, self._take_settings)

    def listen(self, method: str, listener: Callable[[Any], object]) -> None:
        """Like `feature`, for a notification that several features may want."""
        if method not in self._listeners:
            listeners = self._listeners[method] = []

            @self.feature(method)
            def tell_all(params: Any) -> None:
                for listener in listeners:
                    listener(params)

        self._listeners[method].append(listener)

    async def run_for_keystroke(self, job: Callable[[], T], subject: str, kind: str) -> T:
        """For a job that only reads, and that typing repeats. It spares the disk, and outlives one killed worker."""
        sparing = partial(stat_cache.run, job, self.poller.generation, WEIGHT_SUFFIXES)
        try:
            return await self.pool.run(sparing, subject, kind)
        except WorkerDied:
            return await self.pool.run(sparing, subject, kind)

    @property
    def roots(self) -> tuple[Path, ...]:
        uris = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri or ""]
        return tuple(filter(None, map(local_path, uris)))

    def document(self, uri: str) -> TextDocument | None:
        """Only an open one: pygls would read any other from the disk."""
        return self.workspace.get_text_document(uri) if unquote(uri) in self.workspace.text_documents else None

    def path_of(self, document: TextDocument) -> Path | None:
        """The document's file, or a cell's notebook. An untitled one has none."""
        notebook = self.workspace.get_notebook_document(cell_uri=document.uri)
        return local_path(notebook.uri if notebook else document.uri)

    def place_of(self, document: TextDocument) -> DocumentLocation:
        return DocumentLocation(self.path_of(document), self.roots)

    def positions(self, text: str) -> Positions:
        return _positions(text, self.protocol.documents.encoding)

    def hover_content(self, text: str) -> types.MarkupContent:
        """Our Markdown, in a form that the client can show."""
        if self.client_support.markdown_hovers:
            return types.MarkupContent(types.MarkupKind.Markdown, text)
        return types.MarkupContent(types.MarkupKind.PlainText, markdown.plain_text(text))

    def report_server_error(self, error: Exception, source: object) -> None:
        """Only to the log: telling a client that has just left fails in turn, for ever."""
        log.error("%s", error)

    def _take_options(self, params: types.InitializeParams) -> None:
        self.protocol.adopt_workspace()
        self.client_support = client_support(params.capabilities)
        options = as_mapping(params.initialization_options)
        self.command_links = options.get("commandLinks") is True
        self.settings = as_mapping(options.get("settings"))

    def _take_settings(self, params: types.DidChangeConfigurationParams) -> None:
        self.settings = as_mapping(as_mapping(params.settings).get("weightlint")) or self.settings


def language_of(document: TextDocument) -> str:
    """By VS Code's names."""
    return "shellscript" if document.language_id in ("sh", "bash", "zsh") else document.language_id or ""


def as_mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
