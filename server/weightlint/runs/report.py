"""What a run has shown so far: its loads and findings, each once however many ranks report it."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from weightlint.records import Finding
from weightlint.runs.judging import Verdict, has_value_from_a_file, judge_load, judge_optimizer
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
        text = f"{self.file or 'a stream'} → {self.model}: {self.loaded:,} of {self.total:,} parameters"
        return text if self.from_this_file == self.loaded else f"{text}, {self.from_this_file:,} from this file"


@dataclass(frozen=True)
class RunReport:
    loads: list[Load] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


class Collector:
    """Judges the watchers' reports, and announces each load and finding that is new."""

    def __init__(self, announce: Callable[[Load | Finding], None]) -> None:
        self.report = RunReport()
        #: The facts behind `report.loads`, in the same order.
        self.observed: list[facts.Load] = []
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
            self._add_verdict(judge_optimizer(optimizer))
        judged = {load["file"] for load in report.get("loads", ())}
        for file, stack in report.get("unused_files", ()) if is_first_rank else ():
            if file not in judged:
                message = f"{quoted(shown(file))} was read, but no model had its values when one was first used."
                self._add_verdict(Verdict("weights-not-loaded", "info", message, stack))
        if reason := report.get("gave_up"):
            message = f"The watcher stepped aside, so later loads were not examined: {shortened(reason, 300)}."
            self.add_finding(Finding("not-watched", "warning", message, "."))

    def add_finding(self, finding: Finding) -> None:
        if finding not in self.report.findings:
            self.report.findings.append(finding)
            self._announce(finding)

    def _add_loads(self, loads: list[facts.Load], is_listed: bool) -> None:
        """One line may load layer after layer from a file. That is one load, with its first fault."""
        load = loads[0]
        verdicts = (judge_load(part, shown(part["file"])) for part in loads)
        verdict = next(filter(None, verdicts), None)
        path, line = place_of(load["stack"])
        parameters = [parameter for part in loads for parameter in part["parameters"]]
        record = Load(
            path,
            line,
            shown(load["file"]),
            load["model"],
            loaded=sum(map(has_value_from_a_file, parameters)),
            from_this_file=sum(parameter["origin"] == "this" for parameter in parameters),
            total=len(parameters),
            is_sound=verdict is None,
        )
        if is_listed and record not in self.report.loads:
            self.report.loads.append(record)
            self.observed.append(load)
            self._announce(record)
        self._add_verdict(verdict)

    def _add_verdict(self, verdict: Verdict | None) -> None:
        if verdict:
            path, line = place_of(verdict.stack)
            self.add_finding(Finding(verdict.code, verdict.severity, verdict.message, path, line or None))


def place_of(stack: facts.Stack) -> tuple[str, int]:
    if not stack:
        return ".", 0
    path, line = stack[0]
    return shown(path), line


def shown(path: str) -> str:
    """Relative to the working directory, where it lies inside that."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))
