"""Analysing many scripts, shared among processes where there are enough to repay starting them."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path

from weightlint.code.analysis import analyze
from weightlint.code.project import Project
from weightlint.code.results import Problem
from weightlint.records import WeightlintError
from weightlint.runtime import cores, progress
from weightlint.runtime.worker import Worker

#: A script, and its roots.
Entry = tuple[Path, tuple[Path, ...]]
#: By script: its problems, or the error that stopped its analysis.
Outcomes = dict[Path, list[Problem] | WeightlintError]

SCRIPTS_FOR_A_PROCESS = 250
_MAX_PROCESSES = 8
_SILENCE_SECONDS = 600.0
_TITLE = "Checking code"


def problems_of(entries: list[Entry]) -> Outcomes:
    count = min(len(entries) // SCRIPTS_FOR_A_PROCESS, cores.available(), _MAX_PROCESSES)
    if count < 2:
        return _in_turn(entries)
    workers, done = [Worker() for _ in range(count)], [0] * count

    def run(share: int) -> Outcomes:
        job = partial(_in_turn, entries[share::count])
        return workers[share].call(job, _SILENCE_SECONDS, lambda _, number, __: done.__setitem__(share, number))

    with ThreadPoolExecutor(count) as threads:
        try:
            shares = [threads.submit(run, share) for share in range(count)]
            while wait(shares, timeout=0.1).not_done:
                progress.report(_TITLE, sum(done), len(entries))
        finally:
            for worker in workers:
                worker.stop()
    return {script: problems for share in shares for script, problems in share.result().items()}


def _in_turn(entries: list[Entry]) -> Outcomes:
    project_for = cache(Project)  # Analyses that share a project share its search of the imports.
    outcomes: Outcomes = {}
    for done, (script, roots) in enumerate(entries):
        progress.report(_TITLE, done, len(entries))
        try:
            outcomes[script] = analyze(script, project_for(roots), "problems").problems
        except Exception as error:  # One script must not silence the rest.
            if os.environ.get("WEIGHTLINT_DEBUG"):
                raise
            outcomes[script] = WeightlintError.explaining(error)
    return outcomes
