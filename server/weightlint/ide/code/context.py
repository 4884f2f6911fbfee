"""What a worker is told about the editor, and the analyses that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from weightlint.code.analysis import analyze
from weightlint.code.results import Analysis, Goal, Problem, Span, merged, unexcused
from weightlint.matching.targets import builder
from weightlint.project import workspace
from weightlint.project.sources import Project
from weightlint.runtime.cache import cached

CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".jinja")


@dataclass(frozen=True)
class EditorState:
    """The workspace's folders and the unsaved texts, at one moment."""

    folders: tuple[Path, ...]
    #: Each open document's path and text. A notebook's text is its cells, joined.
    buffers: tuple[tuple[str, str], ...]
    #: Each job gets a fresh copy, so its analyses share work and never an outdated file.
    _projects: dict[tuple[Path, ...], Project] = field(default_factory=dict, compare=False)

    def project(self, path: str) -> Project:
        roots = workspace.roots_for(Path(path).parent, self.folders)
        return self._projects.setdefault(roots, Project(roots, dict(self.buffers)))

    def text(self, path: str) -> str:
        return Project((), dict(self.buffers)).text(path) or ""

    def texts(self, spans: Iterable[Span]) -> dict[str, str]:
        """Those of the closed files among the spans, without which no offset becomes a line."""
        return {path: self.text(path) for path in {span.path for span in spans} - dict(self.buffers).keys()}


class DocumentContext(NamedTuple):
    """An open document, with what is needed to analyze it."""

    editor: EditorState
    path: str
    #: The scripts that reach it: itself, if it is one, and its callers.
    entries: tuple[str, ...]
    #: Other scripts that reach a file which a fix of its problems would edit.
    neighbors: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return self.editor.text(self.path)

    def with_text(self, text: str) -> "DocumentContext":
        buffers = dict(self.editor.buffers) | {self.path: text}
        return self._replace(editor=EditorState(self.editor.folders, tuple(buffers.items())))

    def analyses(self, goal: Goal = "everything") -> list[Analysis]:
        return [kept_analysis(entry, self.editor, goal) for entry in self.entries]

    def touches(self, span: Span, start: int, end: int) -> bool:
        return span.path == self.path and span.start <= end and start <= span.end

    def anchor(self, problem: Problem) -> Span | None:
        """Where a problem shows in this document: at its own place, or at the outermost call that leads to it."""
        spans = (problem.span, *(span for span, _ in reversed(problem.related)))
        return next((span for span in spans if span.path == self.path), None)


def fresh_analysis(entry: str, editor: EditorState, goal: Goal = "problems") -> Analysis:
    """It goes without a model that has yet to be built, and expires once `linting.builds` has built it."""
    with builder.never_waiting():
        return analyze(entry, editor.project(entry), goal)


@cached(24)
def kept_analysis(entry: str, editor: EditorState, goal: Goal) -> Analysis:
    """Diagnostics, hints, completion and fixes all ask for it after one keystroke."""
    return fresh_analysis(entry, editor, goal)


def shown_problems(analyses: Sequence[Analysis]) -> list[Problem]:
    suited = (load for analysis in analyses for load in analysis.suited)
    problems = merged(unexcused((problem for analysis in analyses for problem in analysis.problems), suited))
    return [problem for problem in problems if workspace.is_shown(problem.code, problem.span.path)]


def spans_of(problems: Iterable[Problem]) -> list[Span]:
    return [span for problem in problems for span in (problem.span, *(span for span, _ in problem.related))]
