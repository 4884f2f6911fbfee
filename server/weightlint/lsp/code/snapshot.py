"""The open documents at one moment, and the way between their positions and our spans."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from lsprotocol import types
from pygls.workspace import TextDocument

from weightlint.code.results import Problem, Span
from weightlint.ide.code.context import CONFIG_SUFFIXES, EditorState
from weightlint.ide.uris import local_path
from weightlint.lsp.findings import diagnostic_at
from weightlint.lsp.server import Server
from weightlint.project import notebook

_joined = lru_cache(maxsize=8)(notebook.join)


class Document(NamedTuple):
    """A text document, or one cell of a notebook."""

    uri: str
    text: str
    version: int | None


class Buffer(NamedTuple):
    documents: tuple[Document, ...]
    joined: notebook.Joined
    is_script: bool


class Snapshot:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.buffers = dict(self._open_buffers())
        self.editor = EditorState(
            server.roots, tuple((path, buffer.joined.text) for path, buffer in self.buffers.items())
        )
        self.scripts = [path for path, buffer in self.buffers.items() if buffer.is_script]
        self.descriptions = [path for path in self.buffers if path.endswith(CONFIG_SUFFIXES)]

    def span(self, uri: str, start: types.Position, end: types.Position) -> Span | None:
        for path, buffer in self.buffers.items():
            for document, base in zip(buffer.documents, buffer.joined.starts, strict=True):
                if unquote(document.uri) == unquote(uri):
                    positions = self._server.positions(document.text)
                    return Span(path, base + positions.offset(start), base + positions.offset(end))
        return None

    def location(self, span: Span, closed: Mapping[str, str] = {}) -> types.Location:
        """`closed` has the texts of files that are not open."""
        if (buffer := self.buffers.get(span.path)) and buffer.documents:
            index, start = buffer.joined.locate(span.start)
            uri, text, _ = buffer.documents[index]
        else:
            # A closed notebook's cells have no address, so its start stands for them.
            uri, start = Path(span.path).as_uri(), span.start
            text = "" if notebook.is_notebook(span.path) else closed.get(span.path, "")
        end = start + span.end - span.start
        return types.Location(uri, self._server.positions(text).range(min(start, len(text)), min(end, len(text))))

    def diagnostic(self, problem: Problem, closed: Mapping[str, str]) -> types.Diagnostic:
        support = self._server.client_support
        place = self.location(problem.span, closed).range
        diagnostic = diagnostic_at(self._server, place, problem.code, problem.severity, problem.message)
        if support.related_information and problem.related:
            diagnostic.related_information = [
                types.DiagnosticRelatedInformation(self.location(at, closed), words) for at, words in problem.related
            ]
        return diagnostic

    def _open_buffers(self) -> Iterator[tuple[str, Buffer]]:
        workspace = self._server.workspace
        for book in workspace.notebook_documents.values():
            cells = (self._server.document(cell.document) for cell in book.cells)
            documents = tuple(_document(cell) for cell in cells if cell and cell.language_id == "python")
            if path := self._path(book.uri):
                yield path, Buffer(documents, _joined(tuple(document.text for document in documents)), True)
        for document in workspace.text_documents.values():
            if (path := self._path(document.uri)) and not workspace.get_notebook_document(cell_uri=document.uri):
                is_script = document.language_id == "python" or path.lower().endswith(".py")
                if is_script or path.endswith(CONFIG_SUFFIXES):
                    yield path, Buffer((_document(document),), notebook.Joined(document.source, (0,)), is_script)

    def _path(self, uri: str) -> str | None:
        """What has never been saved is taken to lie in the workspace's root."""
        if uri.startswith("untitled:") and self._server.roots:
            return str(self._server.roots[0] / Path(unquote(uri.partition(":")[2])).name)
        return str(path) if (path := local_path(uri)) else None


def _document(document: TextDocument) -> Document:
    return Document(document.uri, document.source, document.version)
