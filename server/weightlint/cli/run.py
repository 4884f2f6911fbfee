"""`weightlint run`."""

import argparse
import contextlib
import json
import sys
from pathlib import Path

from weightlint.api.running import Outcome, dry_run_command, watch_command
from weightlint.cli import output
from weightlint.records import Finding, UsageError
from weightlint.runs.report import Load
from weightlint.serialize import document

_DRY_NOTICE = (
    "Dry run. Your code does run, up to its first use of a model, without weights or a GPU. "
    "Python's writes are held back; those of other programs, and the network, are not."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry", action="store_true", help="stop at a model's first use; no GPU, weights or saves")
    parser.add_argument("--strict", action="store_true", help="stop the command at the first error")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write the loads and findings there, as JSON")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the command, as you run it")


def run(options: argparse.Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise UsageError("Give the command to run, as in `weightlint run -- python train.py`.")
    if options.report and not options.report.absolute().parent.is_dir():
        raise UsageError(f"There is no folder for the report: {options.report.parent}")
    if options.dry:
        _say(_DRY_NOTICE, "dim")
        outcome = dry_run_command(command, _announce)
    else:
        outcome = watch_command(command, _announce, options.strict)
    if options.report:
        options.report.write_text(json.dumps(document(outcome.report)) + "\n", encoding="utf-8")
    _conclude(outcome, options.dry)
    return outcome.status


def _announce(news: Load | Finding) -> None:
    if sys.stderr.isatty():
        print(end="\r\x1b[K", file=sys.stderr)  # A progress bar may have the line. It draws itself again below.
    if isinstance(news, Finding):
        with contextlib.redirect_stdout(sys.stderr):
            output.print_findings([news])
    elif news.is_sound:
        _say(news.describe(), "good")


def _conclude(outcome: Outcome, is_dry: bool) -> None:
    if not outcome.report.loads and not outcome.report.findings:
        _say("No load of weights was seen.", "dim")
    if outcome.stopped_at:
        later = " Any later load was not examined." if is_dry else ""
        _say(f"Stopped at {outcome.stopped_at}, where a model is first used.{later}", "dim")


def _say(text: str, style: output.Style) -> None:
    """On standard error: standard output is the command's."""
    with contextlib.redirect_stdout(sys.stderr):
        print(output.styled(f"weightlint: {text}", style), flush=True)
