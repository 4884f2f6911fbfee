"""Keeps a run in the cache as it goes: a training may last for days, or be killed."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from weightlint.project.sources import Project
from weightlint.runs.history.records import PastLoad, PastRun, content_digest, keys_digest, save
from weightlint.runs.history.regions import Program
from weightlint.runs.judging import rules_of, takes_keys_plainly, target_of
from weightlint.runs.report import Collector, Observation
from weightlint.watch import facts


class Recorder:
    def __init__(self, command: Sequence[str], is_dry: bool) -> None:
        self._run = PastRun(list(command), os.getcwd(), is_dry)

    def note(self, report: facts.Report, collector: Collector) -> None:
        """Takes a watcher's report, after the collector has judged it."""
        run = self._run
        observations = collector.observed[len(run.loads) :]
        if not observations and collector.other_verdicts == run.other_verdicts:
            return
        run.other_verdicts = list(collector.other_verdicts)
        if script := report.get("script"):
            run.arguments[script] = report.get("arguments", [])
        used_at = report.get("used_at", ())
        self._keep_sources(used_at, *(verdict.stack for verdict in run.other_verdicts))
        for observation in observations:
            load = observation.facts
            self._keep_sources(load["stack"], load["read_stack"], load["overwritten_at"], load["built_at"])
        program = Program(run.sources)
        for observation in observations:
            run.loads.append(_past_load(observation, program, used_at))
            run.weights[observation.facts["file"]] = keys_digest(observation.facts["file"])
        run.configs |= {path: content_digest(path) for path in report.get("configs", ())}
        run.modules |= {path: content_digest(path) for path in report.get("modules", ())}
        save(run)

    def finish(self, collector: Collector) -> None:
        """A config that a dry run wrote for itself is gone by now, and was no input."""
        run = self._run
        run.configs = {path: digest for path, digest in run.configs.items() if os.path.exists(path)}
        run.other_verdicts = list(collector.other_verdicts)
        self._keep_sources(*(verdict.stack for verdict in run.other_verdicts))
        save(run)

    def _keep_sources(self, *stacks: Iterable[facts.Line]) -> None:
        paths = {path for stack in stacks for path, _ in stack}
        for path in paths - self._run.sources.keys():
            with suppress(ValueError):  # The name of a notebook's cell is no path.
                if text := Project(()).text(path):
                    self._run.sources[path] = text


def _past_load(observation: Observation, program: Program, used_at: facts.Stack) -> PastLoad:
    load = observation.facts
    around = (*load["stack"], *load["read_stack"], *load["overwritten_at"])
    return PastLoad(
        stack=load["stack"],
        read_stack=load["read_stack"],
        file=load["file"],
        target=target_of(load),
        is_plain=observation.is_alone and takes_keys_plainly(load),
        rules=rules_of(load),
        loaded=observation.load.loaded,
        total=observation.load.total,
        verdict=observation.verdict,
        building=program.building(load["built_at"], load["stack"]),
        loading=program.loading(around, used_at),
    )
