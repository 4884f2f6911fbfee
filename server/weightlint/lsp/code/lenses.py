"""Show Training Data, as a lens above a trainer or on a config."""

from dataclasses import asdict
from functools import partial
from urllib.parse import unquote

from lsprotocol import types

from weightlint.ide.code import trainings
from weightlint.lsp.code.diagnostics import FOREGROUND, Diagnostics
from weightlint.lsp.code.snapshot import Snapshot
from weightlint.lsp.server import Server, log
from weightlint.records import WeightlintError


def register(server: Server, diagnostics: Diagnostics) -> None:
    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    async def on_lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
        snapshot, start = Snapshot(server), types.Position(0, 0)
        at = snapshot.span(params.text_document.uri, start, start) if server.command_links else None
        if not at or not any(sign in snapshot.editor.text(at.path) for sign in trainings.SIGNS):
            return []
        context = await diagnostics.context(snapshot, at.path)
        try:
            offers = await server.run_for_keystroke(partial(trainings.offers, context), *FOREGROUND)
        except WeightlintError as error:
            log.error("%s", error)
            return []
        lenses = []
        for offer in offers:
            place = snapshot.location(offer.span)
            if unquote(place.uri) == unquote(params.text_document.uri):  # A notebook is asked cell by cell.
                lenses.append(types.CodeLens(place.range, _command(offer)))
        return lenses


def _command(offer: trainings.Offer) -> types.Command:
    choices = {name: value for name, value in asdict(offer.choices).items() if value is not None}
    if offer.choices.chat_template:
        choices["chat_template"] = offer.choices.chat_template.as_uri()
    arguments = [offer.data.as_uri() if offer.data else None, offer.tokenizer.as_uri(), choices]
    return types.Command("Show Training Data", "weightlint.measureDataset", arguments=arguments)
