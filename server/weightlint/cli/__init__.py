"""The command line. Each command is a module with `configure(parser)` and `run(options) -> exit status`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import weightlint
from weightlint.records import UsageError, WeightlintError
from weightlint.runtime import collect_less_often
from weightlint.wording import printable

COMMANDS = {
    "inspect": "show what a weight file, shard index or model folder holds",
    "tokenize": "show how a tokenizer treats a text, a chat or a data set",
    "check": "find faults in weights, tokenizers, code and configs",
    "fit": "say whether weights or an adapter would load into a model, and what fixes it",
    "convert": "write a new .safetensors with keys renamed or a LoRA converted",
    "stats": "show value statistics for each tensor",
    "diff": "show what changed between two checkpoints",
    "run": "run a command, and see which parameters really get their values from a file",
    "serve": "run the language server on standard input and output",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation would stop working when a later release adds a flag. Asking for the width imports shutil.
        super().__init__(allow_abbrev=False, formatter_class=partial(argparse.HelpFormatter, width=100), **options)


def build_parser(configured: Sequence[str]) -> argparse.ArgumentParser:
    """Only the `configured` commands get their arguments: importing the others would slow the start."""
    parser = _Parser(prog="weightlint", description=weightlint.__doc__)
    parser.add_argument("--version", action="version", version=f"weightlint {weightlint.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=_Parser)
    for name, job in COMMANDS.items():
        command = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.")
        if name in configured:
            module = import_module(f"weightlint.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    collect_less_often()
    # Our matrices are small, and beside a training job BLAS's threads spend ten times the work on spinning.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = build_parser(arguments[:1]).parse_args(arguments or ["--help"])
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has enough. Python would complain at its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("WEIGHTLINT_DEBUG"):
            raise
        lines = str(WeightlintError.explaining(error)).split("\n")
        print("weightlint:", "\n".join(map(printable, lines)), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    return status
