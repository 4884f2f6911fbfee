"""After any edits, the server's text is the client's."""

import io
import re

from hypothesis import given
from hypothesis import strategies as st

from weightlint.lsp.server import Server

FILE, NOTEBOOK = "file:///project/a.py", "file:///project/a.ipynb"
CELLS = [f"vscode-notebook-cell:/project/a.ipynb#W{number}%3D" for number in range(2)]
UNITS = {"utf-8": lambda c: len(c.encode()), "utf-16": lambda c: 1 + (ord(c) > 0xFFFF), "utf-32": lambda c: 1}
PIECES = ["a", " ", "权", "🙂", "\f", "\u2028", "\x85", "\n", "\r\n", "\r"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def started(encoding):
    server = Server(pool=None)
    server.protocol.set_writer(io.BytesIO())
    capabilities = {"general": {"positionEncodings": [encoding]}}
    params = {"processId": None, "rootUri": None, "capabilities": capabilities}
    server.protocol.handle_message({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    return server


def notify(server, method, **params):
    server.protocol.handle_message({"jsonrpc": "2.0", "method": method, "params": params})


def position(text, offset, encoding):
    lines = re.split("\r\n|\r|\n", text[:offset])
    return {"line": len(lines) - 1, "character": sum(map(UNITS[encoding], lines[-1]))}


def draw_change(data, text, encoding):
    """A change as the client sends it, and the text after it."""
    typed = data.draw(TEXTS)
    if data.draw(st.integers(0, 9)) == 9:
        return {"text": typed}, typed
    cursors = st.sampled_from([at for at in range(len(text) + 1) if text[max(at - 1, 0) : at + 1] != "\r\n" or not at])
    start, end = sorted([data.draw(cursors), data.draw(cursors)])
    span = {"start": position(text, start, encoding), "end": position(text, end, encoding)}
    return {"range": span, "text": typed}, text[:start] + typed + text[end:]


@given(st.data(), st.sampled_from(sorted(UNITS)))
def test_files_and_cells_follow_any_sequence_of_edits(data, encoding):
    server = started(encoding)
    texts = {uri: data.draw(TEXTS) for uri in (FILE, *CELLS)}
    items = [{"uri": uri, "languageId": "python", "version": 0, "text": text} for uri, text in texts.items()]
    cells = [{"kind": 2, "document": uri} for uri in CELLS]
    notebook = {"uri": NOTEBOOK, "notebookType": "jupyter-notebook", "version": 0, "cells": cells}
    notify(server, "textDocument/didOpen", textDocument=items[0])
    notify(server, "notebookDocument/didOpen", notebookDocument=notebook, cellTextDocuments=items[1:])

    for version, uri in enumerate(data.draw(st.lists(st.sampled_from(sorted(texts)), min_size=1, max_size=6)), 1):
        changes = []
        for _ in range(data.draw(st.integers(1, 3))):
            change, texts[uri] = draw_change(data, texts[uri], encoding)
            changes.append(change)
        document = {"uri": uri, "version": version}
        if uri == FILE:
            notify(server, "textDocument/didChange", textDocument=document, contentChanges=changes)
        else:
            change = {"cells": {"textContent": [{"document": document, "changes": changes}]}}
            edited = {"uri": NOTEBOOK, "version": version}
            notify(server, "notebookDocument/didChange", notebookDocument=edited, change=change)
        assert {uri: server.document(uri).source for uri in texts} == texts
        assert server.document(uri).version == version
