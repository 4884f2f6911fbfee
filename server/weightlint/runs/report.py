"""What a run has shown so far: its loads and findings, each once however many ranks report it."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from weightlint.formats.names import snapshot_model
from weightlint.project.comments import is_ignored_at
from weightlint.project.settings import settings_for
from weightlint.project.sources import Project
from weightlint.records import Finding
from weightlint.runs.judging import has_value_from_a_file, judge_load, judge_optimizer
from weightlint.runs.verdict import Verdict
from weightlint.watch import facts
from weightlint.wording import quoted, shortened


@dataclass(frozen=True)
class Load:
    #: The place in the user's code.
    path: str
    line: int
    #: The weights, and the class of the model.
    file: str
    model: str
    #: How many of the model's parameter tensors got their values from a file, from this file, and how many it has.
    loaded: int
    from_this_file: int
    total: int
    is_sound: bool

    def describe(self) -> str:
        text = f"{_short(self.file) or 'a stream'} → {self.model}: {self.loaded:,} of {self.total:,} parameters"
        return text if self.from_this_file == self.loaded else f"{text}, {self.from_this_file:,} from this file"


@dataclass(frozen=True)
class RunReport:
    loads: list[Load] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Observation:
    """A load, with the facts behind it."""

    load: Load
    facts: facts.Load
    verdict: Verdict | None
    #: False where its line loads several parts of a model, of which `facts` has the first.
    is_alone: bool


class Collector:
    """Judges the watchers' reports, and announces each load and finding that is new."""

    def __init__(self, announce: Callable[[Load | Finding], None]) -> None:
        self.report = RunReport()
        self.observed: list[Observation] = []
        #: Those that are not about one load.
        self.other_verdicts: list[Verdict] = []
        self._announce = announce

    def add(self, report: facts.Report) -> None:
        is_first_rank = report.get("rank", 0) == 0
        alike: defaultdict[object, list[facts.Load]] = defaultdict(list)
        for load in report.get("loads", ()):
            # Another rank may rightly wait for the first one's weights. Only its own calls can be judged.
            if is_first_rank or load["kind"] == "call":
                alike[place_of(load["stack"]), load["file"], load["model"]].append(load)
        for loads in alike.values():
            self._add_loads(loads, is_first_rank)
        for optimizer in report.get("optimizers", ()):
            self.add_verdict(judge_optimizer(optimizer))
        judged = {load["file"] for load in report.get("loads", ())}
        for file, stack in report.get("unused_files", ()) if is_first_rank else ():
            if file not in judged:
                message = f"{quoted(shown(file))} was read, but no model had its values when one was first used."
                self.add_verdict(Verdict("weights-not-loaded", "info", message, stack))
        if reason := report.get("gave_up"):
            message = f"The watcher stepped aside, so later loads were not examined: {shortened(reason, 300)}."
            self.add_verdict(Verdict("not-watched", "warning", message, ()))

    def add_verdict(self, verdict: Verdict | None) -> None:
        if verdict and not _is_ignored(verdict) and self._add_finding(verdict):
            self.other_verdicts.append(verdict)

    def _add_loads(self, loads: list[facts.Load], is_listed: bool) -> None:
        """One line may load layer after layer from a file. That is one load, with its first fault."""
        load = loads[0]
        verdicts = (judge_load(part, shown(part["file"])) for part in loads)
        verdict = next(filter(None, verdicts), None)
        is_ignored = verdict is not None and _is_ignored(verdict)
        path, line = place_of(load["stack"])
        parameters = _without_copies(loads)
        record = Load(
            path,
            line,
            shown(load["file"]),
            load["model"],
            loaded=sum(map(has_value_from_a_file, parameters)),
            from_this_file=sum(parameter["origin"] == "this" for parameter in parameters),
            total=len(parameters),
            is_sound=verdict is None or is_ignored,
        )
        if is_listed and record not in self.report.loads:
            self.report.loads.append(record)
            self.observed.append(Observation(record, load, verdict, is_alone=len(loads) == 1))
            self._announce(record)
        if verdict and not is_ignored:
            self._add_finding(verdict)

    def _add_finding(self, verdict: Verdict) -> bool:
        """Whether it is new."""
        path, line = place_of(verdict.stack)
        finding = Finding(verdict.code, verdict.severity, verdict.message, path, line or None)
        if finding in self.report.findings:
            return False
        self.report.findings.append(finding)
        self._announce(finding)
        return True


def _without_copies(loads: list[facts.Load]) -> list[facts.Parameter]:
    """A model and its copy have the same names and took the same keys. Two layers took different keys."""
    distinct = {repr(load["parameters"]): load["parameters"] for load in loads}
    return [parameter for parameters in distinct.values() for parameter in parameters]


def _is_ignored(verdict: Verdict) -> bool:
    """By the project's settings, or by a comment at its line or at a call that leads there."""
    if verdict.code in ("run-failed", "not-watched"):  # What was not examined never passes.
        return False
    for path, number in verdict.stack:
        if not os.path.isfile(path):
            continue
        text = Project(()).text(path) or ""
        offset = sum(map(len, text.splitlines(keepends=True)[: number - 1]))
        if is_ignored_at(text, offset, offset, verdict.code) or verdict.code in settings_for(Path(path).parent).ignore:
            return True
    return False


def _short(file: str) -> str:
    """A file in the Hub's cache goes by its model's name."""
    folder, name = os.path.split(file)
    model = snapshot_model(folder)
    return f"{model}/{name}" if model else file


def place_of(stack: facts.Stack) -> tuple[str, int]:
    if not stack:
        return ".", 0
    path, line = stack[0]
    return shown(path), line


def shown(path: str) -> str:
    """Relative to the working directory, where it lies inside that."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))
