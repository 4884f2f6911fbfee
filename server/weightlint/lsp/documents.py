"""The texts of open files and notebook cells, kept equal to the client's."""

from lsprotocol import types
from pygls.workspace import Workspace

from weightlint.lsp.positions import Positions


class Documents(Workspace):
    """Applies ranges itself: for pygls a form feed or U+2028 ends a line, and full sync takes a range for the whole.

    A cell's changes come as ranges whatever kind of sync the server has asked for.
    """

    def update_text_document(
        self, text_doc: types.VersionedTextDocumentIdentifier, change: types.TextDocumentContentChangeEvent
    ) -> None:
        text = change.text
        if isinstance(change, types.TextDocumentContentChangePartial):
            before = self.get_text_document(text_doc.uri).source
            positions = Positions(before, self.encoding)
            start = positions.offset(change.range.start)
            end = positions.offset(change.range.end)
            text = before[:start] + change.text + before[end:]
        super().update_text_document(text_doc, types.TextDocumentContentChangeWholeDocument(text))

    @property
    def encoding(self) -> str:
        """The units in which the client counts columns."""
        return types.PositionEncodingKind(self.position_encoding or types.PositionEncodingKind.Utf16).value
