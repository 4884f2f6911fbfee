"""Hover over a string that looks like a special token."""

from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.workspace import TextDocument

from weightlint.ide.mentions import markers
from weightlint.ide.uris import local_path
from weightlint.lsp.hover import shown
from weightlint.lsp.server import Server, language_of


def register(server: Server) -> None:
    active: Path | None = None

    def choose(params: Any) -> None:
        nonlocal active
        active = local_path(str(params.get("uri"))) if isinstance(params, dict) else None

    async def hover(document: TextDocument, offset: int) -> types.Hover | None:
        text, language = document.source, language_of(document)
        if not (marker := markers.marker_at(text, offset, language)):
            return None
        job = partial(markers.describe, marker.text, text, language, server.place_of(document), active)
        return shown(server, document, marker.start, marker.end, await server.pool.run(job, "markers", "hover"))

    server.listen("weightlint/activeTokenizer", choose)
    server.hover_sources.append(hover)
