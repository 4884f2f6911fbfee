"""What can be done at a place: a problem's fixes, ignoring it, and binding a load to a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from weightlint.code.editing import edits
from weightlint.code.results import Edit, Fix, LoadSite, Problem
from weightlint.ide.code import comments, safety
from weightlint.ide.code.context import DocumentContext, shown_problems, spans_of
from weightlint.ide.code.ranking import ranked_files
from weightlint.project.notebook import is_notebook
from weightlint.wording import counted

_MAX_BINDINGS = 6
#: To try a fix costs an analysis, and a selection may hold any number of problems.
_MAX_PROBLEMS_TRIED = 8
#: In the edit of a `FilePicker`, this stands for the comment that names the chosen file.
PLACEHOLDER = "# weightlint: path="


class FilePicker(NamedTuple):
    """A binding whose file the editor asks for."""

    edit: Edit
    #: The folder that a bound path counts from.
    root: Path
    takes_folder: bool


class Action(NamedTuple):
    fix: Fix
    #: What it fixes, if anything.
    problem: Problem | None = None
    is_preferred: bool = False
    picker: FilePicker | None = None
    #: The script for which the editor is to offer commands to run.
    runs: Path | None = None

    @property
    def title(self) -> str:
        return f"{self.fix.title} (risk: {self.fix.risk})" if self.fix.risk else self.fix.title


def actions(context: DocumentContext, start: int, end: int) -> tuple[list[Action], dict[str, str]]:
    """With the texts of the closed files that they mention."""
    analyses = context.analyses()
    problems = []
    for problem in shown_problems(analyses):
        anchor = context.anchor(problem)
        if anchor and context.touches(anchor, start, end):
            problems.append(problem)
    loads = [load for result in analyses for load in result.loads if context.touches(load.statement, start, end)]

    offered: list[Action] = []
    for index, problem in enumerate(problems):
        offered += _fixes(context, problem, may_try=index < _MAX_PROBLEMS_TRIED)
    offered += _bindings(context, loads)
    offered += _running(context, loads)
    for problem in problems:
        offered += _ignoring(context, problem)

    # Several callers' problems may share a fix.
    distinct: dict[Fix, Action] = {}
    for action in offered:
        if not _edits_closed_notebook(action.fix, context):
            distinct.setdefault(action.fix, action)
    edited = [edit.span for fix in distinct for edit in fix.edits]
    return list(distinct.values()), context.editor.texts([*spans_of(problems), *edited])


def _edits_closed_notebook(fix: Fix, context: DocumentContext) -> bool:
    """No client can do that."""
    open_paths = dict(context.editor.buffers)
    return any(is_notebook(edit.span.path) and edit.span.path not in open_paths for edit in fix.edits)


def _fixes(context: DocumentContext, problem: Problem, may_try: bool) -> Iterator[Action]:
    """The safe ones come first, and the first of those is preferred."""
    safe: list[Fix] = []
    risky: list[Fix] = []
    for fix in problem.fixes:
        if fix.is_fallback and (safe or not may_try):
            continue
        if may_try:
            offered = safety.checked(context, problem, fix)
        else:
            offered = safety.well_formed(fix._replace(risk=fix.risk or "not tried"), context.editor)
        if offered is None:
            continue
        if not offered.risk:
            safe.append(offered)
        elif not (fix.is_fallback and risky):
            risky.append(offered)
    for fix in safe:
        yield Action(fix, problem, is_preferred=fix is safe[0])
    for fix in risky:
        yield Action(fix, problem)


def _ignoring(context: DocumentContext, problem: Problem) -> Iterator[Action]:
    """The comment counts at the problem itself, and at the calls that lead to it."""
    if not (edits.is_python(context.path) or context.path.lower().endswith(edits.YAML_SUFFIXES)):
        return
    places = [span for span in (problem.span, *reversed(problem.callers)) if span.path == context.path]
    if places and (edit := comments.ignoring(problem.code, places[0], context.text)):
        yield Action(Fix(f"Ignore {problem.code} on this line", (edit,)), problem)


def _running(context: DocumentContext, loads: list[LoadSite]) -> Iterator[Action]:
    """Where reading has not found a load's file."""
    resolved = {load.span for load in loads if load.path}
    if context.path.endswith(".py") and any(load.span not in resolved for load in loads):
        yield Action(Fix("Check by Running…", ()), runs=Path(context.path))


def _bindings(context: DocumentContext, loads: list[LoadSite]) -> Iterator[Action]:
    """For the first load whose file no caller tells."""
    resolved = {load.span for load in loads if load.path}
    load = next((load for load in loads if load.span not in resolved), None)
    if load is None:
        return
    if comments.is_bound(edits.simple_statement_around(load.span, context.text) or load.span, context.text):
        return
    template = comments.above(load.span, context.text, PLACEHOLDER)
    if template is None:
        return
    roots = context.editor.project(context.path).roots
    fitting, doubtful = [], []
    for file in ranked_files([run for run in loads if run.span == load.span], roots)[:_MAX_BINDINGS]:
        title = f"Bind this load to a file: {file.name}"
        if file.keys_used:
            title += f" (has {file.keys_present:,} of {counted(file.keys_used, 'key')} used)"
        edit = template._replace(text=template.text.replace(PLACEHOLDER, comments.binding(file.name)))
        if file.loads_nothing:
            doubtful.append(Action(Fix(title, (edit,))))
        else:
            fitting.append(Action(Fix(title, (edit,))))
    yield from fitting
    title = "Bind this load: Other folder…" if load.takes_folder else "Bind this load: Other file…"
    yield Action(Fix(title, ()), picker=FilePicker(template, roots[0], load.takes_folder))
    yield from doubtful
