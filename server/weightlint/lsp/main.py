"""Puts the server together and runs it."""

import logging
from typing import BinaryIO

from weightlint.lsp import code, file_events, hover, links, panels, rows, tokens
from weightlint.lsp.server import Server
from weightlint.runtime.pool import Pool

FEATURES = (panels, hover, links, tokens, rows, code, file_events)


def serve(pool: Pool, incoming: BinaryIO, outgoing: BinaryIO) -> int:
    """Returns the exit status."""
    logging.basicConfig(format="%(levelname)s %(message)s")
    # pygls logs a traceback for each error that it also reports to us.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    server = Server(pool)
    for feature in FEATURES:
        feature.register(server)
    server.start_io(incoming, outgoing)
    return server.protocol.exit_status
