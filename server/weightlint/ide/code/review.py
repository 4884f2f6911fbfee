"""The jobs behind diagnostics. Each result says what it read, so that the server can tell when it is out of date."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from weightlint.code.results import Problem, Span
from weightlint.ide.code import scene
from weightlint.ide.code.scene import Editor
from weightlint.project import workspace
from weightlint.records import Finding, WeightlintError
from weightlint.runtime import files

#: A batch ends after this long, so that a keystroke or a hover gets its turn.
_BATCH_SECONDS = 0.05
_LINE = re.compile(r"[ \t]*([^\r\n]*)(?:\r\n?|\n|\Z)")


@dataclass
class Review:
    problems: list[Problem] = field(default_factory=list)
    #: Whether it meets any load, and so may have something to say in the other files that it read.
    loads: bool = False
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

    def is_current(self, editor: Editor) -> bool:
        return not self.expired and self.buffers == self.buffers_read(editor)

    def buffers_read(self, editor: Editor) -> dict[str, str]:
        return {path: text for path, text in editor.buffers if path in self.stamps}


Reviewer = Callable[[str, Editor], Review]


def batch(reviewer: Reviewer, entries: Iterable[str], editor: Editor) -> dict[str, Review]:
    """The first few entries; always at least one."""
    done: dict[str, Review] = {}
    deadline = time.monotonic() + _BATCH_SECONDS
    for entry in entries:
        with files.recording() as stamps:
            files.stamp(entry)
            try:
                review = reviewer(entry, editor)
                review.texts = editor.texts(scene.spans_of(review.problems))
            except Exception as error:  # One script must not silence the rest.
                review = Review(failure=str(WeightlintError.explaining(error)))
        review.stamps = stamps
        review.buffers = review.buffers_read(editor)
        done[entry] = review
        if time.monotonic() > deadline:
            break
    return done


def folder(path: str, _: Editor) -> Review:
    return Review(scripts=list(map(str, workspace.scripts_under(Path(path)))))


def script(path: str, editor: Editor) -> Review:
    is_open = path in dict(editor.buffers)
    found = scene.kept_analysis(path, editor, "everything") if is_open else scene.analysis(path, editor)
    return Review(scene.shown_problems([found]), loads=bool(found.loads or found.problems or found.module_choices))


def description(path: str, editor: Editor) -> Review:
    """A tokenizer's or model's own JSON or template, as it is saved."""
    from weightlint.api.checking.models import DESCRIPTIONS, ModelSurvey

    survey = ModelSurvey()
    survey.add_description(Path(path))
    in_text = (each for each in survey.findings if each.path.endswith(DESCRIPTIONS) and files.is_file(each.path))
    return Review([_as_problem(each, editor) for each in in_text if workspace.is_shown(each.code, each.path)])


def _as_problem(finding: Finding, editor: Editor) -> Problem:
    """It runs from the finding's column to the end of its line."""
    lines = _LINE.finditer(editor.text(finding.path))
    *_, line = (line for _, line in zip(range(finding.line or 1), lines, strict=False))
    start = min(max(line.start() + (finding.column or 1) - 1, line.start(1)), line.end(1))
    return Problem(finding.code, finding.severity, finding.message, Span(finding.path, start, line.end(1)))
