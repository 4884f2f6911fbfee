"""`weightlint serve`."""

import argparse
from functools import partial
from importlib import import_module

from weightlint.runtime.pool import Pool
from weightlint.runtime.streams import take_standard_streams


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for the clients that pass it; the default")


def run(options: argparse.Namespace) -> int:
    incoming, outgoing = take_standard_streams()
    pool = Pool()
    try:
        # The first worker gets ready while this process imports the protocol, the slower of the two.
        pool.warm_up(partial(import_module, "weightlint.ide.mentions.cards"))
        from weightlint.lsp.main import serve

        return serve(pool, incoming, outgoing)
    finally:
        pool.close()
