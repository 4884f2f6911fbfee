"""Trying a fix before it is offered: it is safe if it parses, fixes its load, and changes no other."""

import os
from collections import Counter
from collections.abc import Iterable

from weightlint.code.editing import edits
from weightlint.code.editing.shared_literals import other_use
from weightlint.code.results import Analysis, Fix, LoadSite, Problem, Span
from weightlint.ide.code.context import DocumentContext, EditorState, fresh_analysis, kept_analysis
from weightlint.runtime import progress
from weightlint.runtime.cache import cached
from weightlint.wording import counted, quoted

#: Each script that a fix may affect costs an analysis.
_MAX_SCRIPTS = 12


def well_formed(fix: Fix, editor: EditorState) -> Fix | None:
    """The fix with quotes that suit its place, or None if it would leave a syntax error."""
    requoted = [edits.requoted(edit, editor.text(edit.span.path)) for edit in fix.edits]
    for path in {edit.span.path for edit in requoted}:
        in_file = [edit for edit in requoted if edit.span.path == path]
        if not edits.keeps_syntax(path, editor.text(path), in_file):
            return None
    return fix._replace(edits=tuple(requoted))


@cached(64)
def checked(context: DocumentContext, problem: Problem, fix: Fix) -> Fix | None:
    """The fix as it may be offered, with any risk that trying it shows. None if it is of no use."""
    offered = well_formed(fix, context.editor)
    if offered is None:
        return None
    scripts = list(dict.fromkeys([*context.entries, *context.neighbors]))
    if len(scripts) > _MAX_SCRIPTS:
        return offered._replace(risk=fix.risk or f"not tried on the {counted(len(scripts), 'script')} that share this")
    before = [kept_analysis(script, context.editor, "everything") for script in scripts]
    editor = _after(offered, context.editor)
    after = []
    for done, script in enumerate(scripts):
        progress.report("Trying a fix", done, len(scripts))
        after.append(fresh_analysis(script, editor, "everything"))
    if _count(problem, after) >= _count(problem, before):
        return None
    risk = (
        _changed_load(fix, before, after)
        or _shared_literal(fix, scripts, context.editor, before)
        or _shared_code(fix, before)
        or fix.risk
        or _new_problem(fix, before, after)
    )
    return offered._replace(risk=risk or "")


def _after(fix: Fix, editor: EditorState) -> EditorState:
    buffers = dict(editor.buffers)
    for path in {edit.span.path for edit in fix.edits}:
        in_file = [edit for edit in fix.edits if edit.span.path == path]
        buffers[path] = edits.applied(editor.text(path), in_file)
    return EditorState(editor.folders, tuple(buffers.items()))


def _problems(analyses: list[Analysis]) -> Iterable[Problem]:
    for result in analyses:
        yield from result.problems


def _loads(analyses: list[Analysis]) -> Iterable[LoadSite]:
    for result in analyses:
        yield from result.loads


def _count(problem: Problem, analyses: list[Analysis]) -> int:
    """Problems are told apart by their words, since an edit moves their places."""
    return sum(other.code == problem.code and other.message == problem.message for other in _problems(analyses))


def _changed_load(fix: Fix, before: list[Analysis], after: list[Analysis]) -> str | None:
    """Finds a run of a loader that does not need the fix, and that it changes all the same."""
    remaining = Counter(map(_behavior, _loads(after)))
    for load in _loads(before):
        if fix in load.fixes:
            continue
        remaining[_behavior(load)] -= 1
        if remaining[_behavior(load)] < 0 or _is_edited(fix, [load.span, *load.uses]):
            if not load.wanted:
                return "also changes the load of another file"
            return f"also changes the load of {quoted(os.path.basename(load.wanted))}"
    if _known_files(after) < _known_files(before):
        return "the result could not be checked"
    return None


def _behavior(load: LoadSite) -> object:
    return load.loader, load.wanted, load.path, tuple(load.keys)


def _known_files(analyses: list[Analysis]) -> int:
    return sum(bool(load.path) for load in _loads(analyses))


def _is_edited(fix: Fix, places: list[Span]) -> bool:
    for edit in fix.edits:
        for place in places:
            if place.path == edit.span.path and place.start < edit.span.end and edit.span.start < place.end:
                return True
    return False


def _shared_literal(fix: Fix, scripts: list[str], editor: EditorState, before: list[Analysis]) -> str | None:
    """Finds a use, other than a load, of a constant, default or config value that the fix changes."""
    if not fix.changes_literals:
        return None
    faulty = []
    for problem in _problems(before):
        if fix in problem.fixes:
            faulty.append(problem.span)
            faulty += problem.callers
    faulty += [load.span for load in _loads(before) if fix in load.fixes]
    paths = [*scripts, *(span.path for span in faulty), *(edit.span.path for edit in fix.edits)]
    texts = {path: editor.text(path) for path in paths}
    for edit in fix.edits:
        if reason := other_use(edit.span, texts, faulty):
            return reason
    return None


def _shared_code(fix: Fix, before: list[Analysis]) -> str | None:
    """Finds an edit to a call or subscript, as in a helper or a loop, that runs more often than it is at fault."""
    for result in before:
        faults = sum(load.fixes.count(fix) for load in result.loads)
        faults = max(faults, sum(fix in problem.fixes for problem in result.problems))
        for edit in fix.edits:
            if edit.span.start < edit.span.end and _times_run(edit.span, result) > faults:
                return "this code also runs where nothing is wrong"
    return None


def _times_run(edited: Span, result: Analysis) -> int:
    """How often the innermost call or subscript around a span ran."""
    around = []
    for (block, node), count in result.evaluations.items():
        if block.path == edited.path and block.start <= edited.start < block.end:
            span = block.span(node)
            if span.contains(edited):
                around.append((span.end - span.start, count))
    return min(around)[1] if around else 0


def _new_problem(fix: Fix, before: list[Analysis], after: list[Analysis]) -> str | None:
    expected = Counter(problem.code for problem in _problems(before) if fix not in problem.fixes)
    for problem in _problems(after):
        if problem.severity == "info":
            continue
        expected[problem.code] -= 1
        if expected[problem.code] < 0:
            return f"then {problem.code} is reported"
    return None
