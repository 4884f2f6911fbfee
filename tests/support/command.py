"""Running the command line."""

import contextlib
import io
import json
import subprocess
import sys
from typing import NamedTuple

from weightlint.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


def weightlint(*arguments, cwd=None):
    """In this process, which is quick."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(cwd or "."), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return checked(Outcome(status, out.getvalue(), err.getvalue()))


def weightlint_process(*arguments, **options):
    """As a process of its own."""
    command = [sys.executable, "-m", "weightlint", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)
    return checked(Outcome(done.returncode, done.stdout, done.stderr))


def checked(outcome):
    assert "Traceback" not in outcome.err and "weightlint: Unexpected" not in outcome.err, outcome.err
    return outcome
