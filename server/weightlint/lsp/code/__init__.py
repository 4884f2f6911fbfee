"""The features that show the analysis of code."""

from weightlint.lsp.code import assists
from weightlint.lsp.code.diagnostics import Diagnostics
from weightlint.lsp.server import Server


def register(server: Server) -> None:
    assists.register(server, Diagnostics(server))
