"""Adds what the last real run saw to an analysis, and marks it as coming from there."""

import os
from collections.abc import Iterator

from weightlint.code.results import CALLED_FROM, Analysis, LoadCount, Problem, Span
from weightlint.project.comments import is_ignored_at
from weightlint.project.sources import Project
from weightlint.runs.history.recollection import Recollection
from weightlint.runs.history.records import PastLoad
from weightlint.watch.facts import Line

NOTE = "(Known from the last `weightlint run`.)"


class Merger:
    """`reading` has what the code alone tells. `informed` comes from the same code with the run's files and models."""

    def __init__(self, script: str, project: Project, past: Recollection, reading: Analysis) -> None:
        self._script = script
        self._project = project
        self._past = past
        self._analysis = reading

    def merge(self, informed: Analysis) -> None:
        unchanged = [load for load in self._past.run.loads if self._past.has_same_outcome(load)]
        self._add_problems(informed, unchanged)
        self._add_details(informed)
        for load in unchanged:
            if load.stack and self._past.as_in_run(self._script) == load.stack[-1][0]:
                self._repeat_verdict(load)
                self._repeat_count(load)

    def _add_problems(self, informed: Analysis, unchanged: list[PastLoad]) -> None:
        """Where nothing has changed since the run found a load sound, the run is right."""
        sound = [load for load in unchanged if not load.verdict]
        sound_places = [list(self._spans(load.stack)) for load in sound]
        known = {(problem.span, problem.code, problem.message) for problem in self._analysis.problems}
        for problem in informed.problems:
            if (problem.span, problem.code, problem.message) in known:
                continue
            if problem.code == "missing-file":  # Last week's checkpoint may well have been cleared away.
                continue
            if not any(_lies_along(problem, places) for places in sound_places):
                self._analysis.problems.append(problem._replace(message=f"{problem.message} {NOTE}"))

    def _add_details(self, informed: Analysis) -> None:
        analysis = self._analysis
        known = _answers(analysis)
        analysis.from_run |= _answers(informed) - known
        analysis.files += [file for file in informed.files if (file.span, file.path) not in known]
        analysis.subtrees += [subtree for subtree in informed.subtrees if (subtree.span, subtree.path) not in known]
        analysis.loads += [load for load in informed.loads if load.path and (load.span, load.path) not in known]
        analysis.counts += [
            count._replace(is_from_run=True) for count in informed.counts if count not in analysis.counts
        ]
        analysis.key_choices += informed.key_choices
        analysis.module_choices += informed.module_choices

    def _repeat_verdict(self, load: PastLoad) -> None:
        """For a fault that the interpreter cannot follow. Where it can, its own problem has the fixes."""
        verdict = load.verdict
        places = list(self._spans(verdict.stack)) if verdict else []
        if not verdict or not places or len(places) < len(verdict.stack):
            return
        around = [*places, *self._spans(load.stack)]
        if any(problem.severity != "info" and _lies_along(problem, around) for problem in self._analysis.problems):
            return
        if any(is_ignored_at(self._text(span.path), span.start, span.end, verdict.code) for span in places):
            return
        callers = tuple((span, CALLED_FROM) for span in places[1:])
        message = f"{verdict.message} {NOTE}"
        self._analysis.problems.append(Problem(verdict.code, verdict.severity, message, places[0], related=callers))

    def _repeat_count(self, load: PastLoad) -> None:
        for span in self._spans(load.stack[:1]):
            if not any(count.span.overlaps(span) for count in self._analysis.counts):
                self._analysis.counts.append(LoadCount(span, load.loaded, load.total, is_from_run=True))

    def _spans(self, lines: tuple[Line, ...]) -> Iterator[Span]:
        """The code on each of the run's lines that is still there."""
        for line in lines:
            number = self._past.line_now(line)
            if number is None:
                continue
            path = self._as_in_editor(line[0])
            rows = self._text(path).split("\n")
            row = rows[number - 1] if number <= len(rows) else ""
            start = sum(map(len, rows[: number - 1])) + number - 1
            yield Span(path, start + len(row) - len(row.lstrip()), start + len(row.rstrip()))

    def _as_in_editor(self, path: str) -> str:
        """The run has resolved any link that the workspace was opened through."""
        if self._past.as_in_run(self._script) == path:
            return self._script
        for root in self._project.roots:
            inside = os.path.join(os.path.realpath(root), "")
            if path.startswith(inside):
                return os.path.join(root, path.removeprefix(inside))
        return path

    def _text(self, path: str) -> str:
        return self._project.text(path) or ""


def _answers(analysis: Analysis) -> set[tuple[Span, str]]:
    """Each place where a file is known, with that file."""
    answers = {(file.span, file.path) for file in analysis.files}
    answers |= {(subtree.span, subtree.path) for subtree in analysis.subtrees}
    return answers | {(load.span, load.path) for load in analysis.loads if load.path}


def _lies_along(problem: Problem, places: list[Span]) -> bool:
    """Whether the problem and each call that leads to it are on these lines."""
    return all(any(span.overlaps(place) for place in places) for span in (problem.span, *problem.callers))
