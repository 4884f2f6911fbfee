"""`weightlint run`: a command, watched or dry-run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from weightlint.records import Finding, WeightlintError, has_error
from weightlint.runs.absent_entry import absent_entry
from weightlint.runs.history.recorder import Recorder
from weightlint.runs.launching import run_watched
from weightlint.runs.report import Collector, Load, RunReport, place_of
from weightlint.runs.scratch import dry_environment, scratch_folder
from weightlint.runs.verdict import Verdict
from weightlint.watch import facts
from weightlint.wording import shortened

Announce = Callable[[Load | Finding], None]


@dataclass(frozen=True)
class Outcome:
    report: RunReport
    status: int
    #: `train.py:40`, where the command was stopped; empty if it ended by itself.
    stopped_at: str = ""


def watch_command(command: Sequence[str], announce: Announce, strict: bool = False) -> Outcome:
    run = _Run(announce, Recorder(command, is_dry=False))

    def must_stop(report: facts.Report) -> bool:
        run.add(report)
        return has_error(run.collector.report.findings)

    status = run_watched(command, must_stop, dict(os.environ), may_stop=strict)
    run.recorder.finish(run.collector)
    return Outcome(run.collector.report, 1 if status is None else status, run.used_at if status is None else "")


def dry_run_command(command: Sequence[str], announce: Announce) -> Outcome:
    run = _Run(announce, Recorder(command, is_dry=True))

    def must_stop(report: facts.Report) -> bool:
        run.add(report)
        return "used_at" in report or run.has_given_up

    with scratch_folder(run.weight_files) as scratch:
        status = run_watched(command, must_stop, dry_environment(scratch), scratch, may_stop=True)
    report = run.collector.report
    if status and not any(finding.severity == "error" for finding in report.findings if finding.line):
        run.collector.add_verdict(absent_entry(run.failure, run.unused_files) or _failure(run.failure, status, report))
    elif status == 0 and not run.has_reported:
        message = "No watched Python imported torch, so nothing was examined. Does the command clear PYTHONPATH?"
        run.collector.add_verdict(Verdict("not-watched", "error", message, ()))
    run.recorder.finish(run.collector)
    has_failed = has_error(report.findings) or run.has_given_up
    return Outcome(report, int(has_failed), run.used_at)


class _Run:
    """The watchers' reports, as they come."""

    def __init__(self, announce: Announce, recorder: Recorder) -> None:
        self.recorder = recorder
        self.collector = Collector(announce)
        self.weight_files: set[str] = set()
        self.unused_files: list[str] = []
        self.used_at = ""
        #: The first error is the cause; a launcher then fails of it too.
        self.failure: tuple[str, facts.Stack] | None = None
        self.has_reported = False
        self.has_given_up = False

    def add(self, report: facts.Report) -> None:
        self.has_reported = self.has_reported or "failure" not in report
        self.failure = self.failure or report.get("failure")
        self.weight_files.update(load["file"] for load in report.get("loads", ()))
        self.unused_files += [file for file, _ in report.get("unused_files", ()) if file]
        if "used_at" in report:
            self.used_at = "{}:{}".format(*place_of(report["used_at"]))
        try:
            self.collector.add(report)
            self.recorder.note(report, self.collector)
        except Exception as error:  # A fault of ours must not break the user's run.
            if os.environ.get("WEIGHTLINT_DEBUG"):
                raise
            report = {"gave_up": str(WeightlintError.explaining(error))}
            self.collector.add(report)
        self.has_given_up = self.has_given_up or "gave_up" in report


def _failure(failure: tuple[str, facts.Stack] | None, status: int, report: RunReport) -> Verdict:
    error, stack = failure or ("", ())
    cause = shortened(" ".join(error.split()), 300).rstrip(".") or f"it exited with status {status}"
    what = "later loads were" if report.loads else "its loads were"
    message = f"The command failed before it used a model, so {what} not examined: {cause}."
    return Verdict("run-failed", "error", message, stack)
