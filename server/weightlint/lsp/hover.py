"""Hover: a model's path first, then what the other features know, then a weight file that is absent."""

from functools import partial
from pathlib import Path

from lsprotocol import types
from pygls.workspace import TextDocument

from weightlint.ide import markdown
from weightlint.ide.mentions import cards, paths
from weightlint.ide.mentions.literals import literals_at
from weightlint.lsp.server import Server, language_of
from weightlint.records import WeightlintError
from weightlint.runtime import files
from weightlint.runtime.cache import Cache


def register(server: Server) -> None:
    known: Cache[str | None] = Cache(512)

    async def card(path: Path) -> str | None:
        try:
            return known[path]
        except KeyError:
            pass
        with files.recording() as stamps:
            text = await server.pool.run(partial(cards.card, path, server.command_links), path.as_uri(), "card")
        known.put(path, text, stamps)
        return text

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        if not (document := server.document(params.text_document.uri)):
            return None
        offset = server.positions(document.source).offset(params.position)
        literals = literals_at(document.source, offset, language_of(document))
        bases = server.place_of(document).bases()
        for literal in literals:
            if path := paths.resolve(literal, bases):
                try:
                    text = await card(path)
                except WeightlintError as error:
                    text = markdown.sentence(str(error))
                return shown(server, document, literal.start, literal.end, text)
        for source in server.hover_sources:
            if answer := await source(document, offset):
                return answer
        absent = next(filter(paths.names_a_weight_file, literals), None)
        return absent and shown(server, document, absent.start, absent.end, cards.absence(absent.text))


def shown(server: Server, document: TextDocument, start: int, end: int, text: str | None) -> types.Hover | None:
    if not text:
        return None
    return types.Hover(server.hover_content(text), server.positions(document.source).range(start, end))
