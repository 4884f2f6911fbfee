"""The jobs behind diagnostics. Each result says what it read, so that the server can tell when it is out of date."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from weightlint.code.analysis import analyze
from weightlint.code.results import Problem, Span
from weightlint.ide.code.context import EditorState, fresh_analysis, kept_analysis, shown_problems, spans_of
from weightlint.project import workspace
from weightlint.records import WeightlintError
from weightlint.runtime import files

#: A batch ends after this long, so that a keystroke or a hover gets its turn.
_BATCH_SECONDS = 0.05


@dataclass
class LintResult:
    problems: list[Problem] = field(default_factory=list)
    #: Whether it meets any load, and so may have something to say in the other files that it read.
    loads: bool = False
    suited: set[Span] = field(default_factory=set)
    #: For a folder, the scripts in it.
    scripts: list[str] = field(default_factory=list)
    #: Why there is no answer.
    failure: str | None = None
    #: The closed files that the problems point into.
    texts: dict[str, str] = field(default_factory=dict)
    stamps: files.Stamps = field(default_factory=dict)
    #: The open documents that it read, as they were.
    buffers: dict[str, str] = field(default_factory=dict)
    expired: bool = False

    def is_current(self, editor: EditorState) -> bool:
        return not self.expired and self.buffers == self.buffers_read(editor)

    def buffers_read(self, editor: EditorState) -> dict[str, str]:
        return {path: text for path, text in editor.buffers if path in self.stamps}


Linter = Callable[[str, EditorState], LintResult]


def batch(linter: Linter, entries: Iterable[str], editor: EditorState) -> dict[str, LintResult]:
    """The first few entries; always at least one."""
    done: dict[str, LintResult] = {}
    deadline = time.monotonic() + _BATCH_SECONDS
    for entry in entries:
        with files.recording() as stamps:
            files.stamp(entry)
            try:
                result = linter(entry, editor)
                result.texts = editor.texts(spans_of(result.problems))
            except Exception as error:  # One script must not silence the rest.
                result = LintResult(failure=str(WeightlintError.explaining(error)))
        result.stamps = stamps
        result.buffers = result.buffers_read(editor)
        done[entry] = result
        if time.monotonic() > deadline:
            break
    return done


def folder(path: str, _: EditorState) -> LintResult:
    return LintResult(scripts=list(map(str, workspace.scripts_under(Path(path)))))


def script(path: str, editor: EditorState) -> LintResult:
    is_open = path in dict(editor.buffers)
    analysis = kept_analysis(path, editor, "everything") if is_open else fresh_analysis(path, editor)
    meets_a_load = bool(analysis.loads or analysis.problems or analysis.module_choices)
    return LintResult(shown_problems([analysis]), loads=meets_a_load, suited=analysis.suited)


def builds(path: str, editor: EditorState) -> LintResult:
    """Builds the models that a script's analysis went without. They reach it through the store."""
    analyze(path, editor.project(path), "everything")
    return LintResult()


def description(path: str, editor: EditorState) -> LintResult:
    from weightlint.ide.code.descriptions import problems_in  # The server's own process never needs it.

    return LintResult(problems_in(Path(path), editor))
