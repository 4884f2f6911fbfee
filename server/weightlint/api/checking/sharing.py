"""Analyzing many scripts, shared among processes where there are enough to repay starting them."""

import os
from functools import cache
from pathlib import Path

from weightlint.code.analysis import analyze
from weightlint.code.results import Analysis
from weightlint.project.sources import Project
from weightlint.records import WeightlintError
from weightlint.runtime import progress
from weightlint.runtime.batches import run_in_batches

#: A script, and its roots.
Entry = tuple[Path, tuple[Path, ...]]
#: By script: its problems, or the error that stopped its analysis.
Outcomes = dict[Path, Analysis | WeightlintError]

SCRIPTS_FOR_A_PROCESS = 250
_TITLE = "Checking code"


def problems_of(entries: list[Entry]) -> Outcomes:
    outcomes: Outcomes = {}
    for batch in run_in_batches(_in_turn, entries, SCRIPTS_FOR_A_PROCESS, _TITLE):
        outcomes.update(batch)
    return outcomes


def _in_turn(entries: list[Entry]) -> Outcomes:
    project_for = cache(Project)  # Analyses that share a project share its search of the imports.
    outcomes: Outcomes = {}
    for done, (script, roots) in enumerate(entries):
        progress.report(_TITLE, done, len(entries))
        try:
            whole = analyze(script, project_for(roots), "problems")
            outcomes[script] = Analysis(whole.problems, suited=whole.suited)  # The rest need not cross processes.
        except Exception as error:  # One script must not silence the rest.
            if os.environ.get("WEIGHTLINT_DEBUG"):
                raise
            outcomes[script] = WeightlintError.explaining(error)
    return outcomes
