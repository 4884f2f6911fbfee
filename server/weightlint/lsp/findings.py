"""A finding as the client shows it."""

from lsprotocol import types

from weightlint import codes
from weightlint.lsp.server import Server
from weightlint.records import Severity

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


def diagnostic_at(server: Server, place: types.Range, code: str, severity: Severity, message: str) -> types.Diagnostic:
    diagnostic = types.Diagnostic(place, message, _SEVERITIES[severity], code, source="weightlint")
    if server.client_support.code_descriptions:
        diagnostic.code_description = types.CodeDescription(codes.link(code, by_line=server.command_links))
    return diagnostic
