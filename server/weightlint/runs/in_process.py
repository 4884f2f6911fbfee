"""A watcher and its judge in one process, for a notebook or a script that asks for them."""

import os
import sys
from functools import cache
from typing import Any

from weightlint.records import Finding
from weightlint.runs.report import Collector, Load, RunReport
from weightlint.watch import facts
from weightlint.watch.watcher import Watcher
from weightlint.wording import printable


@cache
def start() -> RunReport:
    """The report, which grows as models are used."""
    session = _Session()
    if facts.VARIABLE not in os.environ:  # Else `weightlint run` is watching already.
        session.install()
    return session.report


class _Session:
    def __init__(self) -> None:
        self.report = RunReport()
        self._collector = Collector(self._announce)
        self._watcher = Watcher(lambda report: self._collector.add(report))
        self._shell: Any = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None

    def install(self) -> None:
        self._watcher.install()
        if self._shell:
            self._shell.events.register("pre_run_cell", self._before_cell)
            self._shell.events.register("post_run_cell", self._after_cell)

    def _before_cell(self, _cell: object) -> None:
        """A cell that is run again gets its answer again."""
        self._collector = Collector(self._announce)
        self._watcher.forget_repeats()

    def _after_cell(self, result: Any) -> None:
        if result and result.error_in_exec:
            self._watcher.explain(result.error_in_exec)

    def _announce(self, news: Load | Finding) -> None:
        if isinstance(news, Finding):
            self.report.findings.append(news)
            _say(f"{self._place_of(news)}: {news.severity}[{news.code}] {news.message}")
            return
        self.report.loads.append(news)
        if news.is_sound:
            _say(f"weightlint: {news.describe()}")

    def _place_of(self, finding: Finding) -> str:
        """A notebook's cell is compiled under the name of a temporary file."""
        cell = self._shell and self._shell.compile.format_code_name(finding.path)
        name = " ".join(cell) if cell else finding.path
        return f"{name}:{finding.line}" if finding.line else name


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
