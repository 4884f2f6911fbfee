"""The entry point: one Python file or notebook, run in the abstract."""

import os

from weightlint.code.from_runs import Merger
from weightlint.code.results import Analysis, Goal
from weightlint.code.source import reach
from weightlint.project.sources import Project
from weightlint.runs.history.recollection import Recollection
from weightlint.runs.history.records import last_run_through
from weightlint.runtime import files


def analyze(path: files.AnyPath, project: Project, goal: Goal = "everything") -> Analysis:
    """What the file's code loads. Spans may lie in any file that it reaches: a helper module, a config."""
    script = os.path.abspath(path)
    analysis = _read(script, project, goal)
    if last_run := last_run_through(script):
        past = Recollection(last_run, project.text)
        Merger(script, project, past, analysis).merge(_read(script, project, goal, past))
    return analysis


def _read(script: str, project: Project, goal: Goal, past: Recollection | None = None) -> Analysis:
    is_library = not reach.loads_when_run(script, project)
    is_skimmed = is_library and goal == "problems" and project.is_skimmed(script)
    if is_skimmed and not reach.has_clue(project.text(script) or ""):
        return Analysis()
    leading = reach.leading_names(script, project)
    if not leading:
        return Analysis()
    from weightlint.code.interpreter import interpret  # Most files never need it.

    return interpret(script, project, leading, goal, is_library, past)
