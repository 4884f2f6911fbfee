"""Document links on the paths of models."""

from functools import partial

from lsprotocol import types

from weightlint.ide.mentions import cards
from weightlint.lsp.server import Server, language_of


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_DOCUMENT_LINK)
    async def document_links(params: types.DocumentLinkParams) -> list[types.DocumentLink]:
        if not (document := server.document(params.text_document.uri)):
            return []
        text = document.source
        job = partial(cards.links, text, language_of(document), server.place_of(document), server.command_links)
        links = await server.run_for_keystroke(job, document.uri, "links")
        positions = server.positions(text)
        shown = []
        for link in links:
            tooltip = link.label if server.client_support.link_tooltips else None
            shown.append(types.DocumentLink(positions.range(link.start, link.end), link.target, tooltip))
        return shown
