"""A watcher's line to `weightlint run`."""

import json
import os
import sys
from contextlib import suppress

from .facts import STOP, Report


def send(address: str, report: Report) -> None:
    """Waits until the report is judged, so that `--strict` can stop the program before its next step."""
    from multiprocessing.connection import Client  # Most Pythons of a command never report.

    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # The program may have closed or replaced it.
            stream.flush()
    with Client(address) as connection:
        connection.send_bytes(json.dumps(report).encode())
        if connection.recv_bytes() == STOP:
            os._exit(1)  # An exception could be caught, and a handler could save a checkpoint.
