"""The features that show the analysis of code."""

from weightlint.lsp.code import assists, lenses
from weightlint.lsp.code.diagnostics import Diagnostics
from weightlint.lsp.server import Server


def register(server: Server) -> None:
    diagnostics = Diagnostics(server)
    assists.register(server, diagnostics)
    lenses.register(server, diagnostics)
