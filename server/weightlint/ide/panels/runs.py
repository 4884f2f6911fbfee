"""For Check by Running, and for the side bar's view of the last run."""

import pickle
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weightlint.formats.names import display_name
from weightlint.ide.panels import request
from weightlint.project import workspace
from weightlint.project.commands import Command, commands_for, joined
from weightlint.project.sources import Project
from weightlint.records import Severity, UsageError
from weightlint.runs.history.recollection import Recollection
from weightlint.runs.history.records import PastLoad, PastRun, last_run_in, last_run_through
from weightlint.runs.verdict import Verdict
from weightlint.runtime import store
from weightlint.watch.facts import Stack
from weightlint.wording import printable


@dataclass(frozen=True)
class CommandChoice:
    line: str
    folder: Path
    source: str


@dataclass(frozen=True)
class RunRow:
    """A load, or a finding that is about none."""

    label: str
    description: str
    tooltip: str
    severity: Severity | None
    #: Its place in the code now, with the line counted from 1.
    script: Path | None
    line: int
    #: Its number among the run's loads, where it has a file to open in the fit panel.
    load: int | None = None


@dataclass(frozen=True)
class LastRun:
    root: Path
    command: CommandChoice
    is_dry: bool
    rows: Sequence[RunRow]


@dataclass(frozen=True)
class SeenLoad:
    """What the fit panel is opened with."""

    title: str
    source: Path
    target: Path
    model: str
    rules: Sequence[str]


@request
def commands(uri: Path, roots: list[Path]) -> list[CommandChoice]:
    """The last one used comes first."""
    root = workspace.roots_for(uri.parent, roots)[0]
    offered = commands_for(uri, root)
    if run := last_run_through(str(uri)) or last_run_in(root):
        offered.insert(0, _command_of(run))
    distinct: dict[tuple[str, Path], Command] = {}
    for command in offered:
        distinct.setdefault(command[:2], command)
    return [CommandChoice(*command) for command in distinct.values()]


@request
def last(roots: list[Path]) -> LastRun | None:
    for root in roots:
        if run := last_run_in(root):
            past = Recollection(run, Project((root,)).text)
            rows = [_load_row(past, load, number) for number, load in enumerate(run.loads)]
            rows += [_finding_row(past, verdict) for verdict in run.other_verdicts]
            return LastRun(root, CommandChoice(*_command_of(run)), run.is_dry, rows)
    return None


@request
def seen_load(root: Path, number: int) -> SeenLoad:
    run = last_run_in(root)
    if not run or number >= len(run.loads):
        raise UsageError("That run is no longer in the cache. Run it again.")
    load = run.loads[number]
    key = uuid.uuid4().hex
    store.save(("model", key), pickle.dumps(load.target))
    script = load.stack[0][0] if load.stack else run.folder
    return SeenLoad(_title(load), Path(load.file), Path(script), key, load.rules)


def _command_of(run: PastRun) -> Command:
    """The editor starts a command line through a shell."""
    is_through_shell = len(run.command) > 2 and run.command[-2] in ("-c", "/c") and "python" not in run.command[0]
    return Command(run.command[-1] if is_through_shell else joined(run.command), Path(run.folder), "last used")


def _title(load: PastLoad) -> str:
    return printable(f"{display_name(load.file) if load.file else 'a stream'} → {load.target.class_name}")


def _load_row(past: Recollection, load: PastLoad, number: int) -> RunRow:
    script, line = _place(past, load.stack)
    count = f"{load.loaded:,} of {load.total:,} parameters"
    tooltip = load.verdict.message if load.verdict else f"{count} got their values from a file."
    severity = load.verdict.severity if load.verdict else None
    if load.file and not past.has_same_outcome(load):
        count, severity = f"{count}, before a change", "info"
        tooltip += " The code or the file has changed since, so run it again."
    return RunRow(_title(load), count, printable(tooltip), severity, script, line, number if load.file else None)


def _finding_row(past: Recollection, verdict: Verdict) -> RunRow:
    message = printable(verdict.message)
    return RunRow(verdict.code, message, message, verdict.severity, *_place(past, verdict.stack))


def _place(past: Recollection, stack: Stack) -> tuple[Path | None, int]:
    if not stack or stack[0][0] not in past.run.sources:
        return None, 1
    return Path(stack[0][0]), past.line_now(stack[0]) or stack[0][1]
