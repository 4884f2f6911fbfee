"""Diagnostics in a model's or tokenizer's own JSON and templates, with the fixes that its tensors prove."""

import re
from dataclasses import replace
from pathlib import Path

from weightlint import formats
from weightlint.api.checking.models import DESCRIPTIONS, ModelSurvey
from weightlint.code.editing.edits import YAML_SUFFIXES
from weightlint.code.results import Edit, Fix, Problem, Span
from weightlint.code.rules import sft
from weightlint.ide.code.context import EditorState
from weightlint.project import workspace
from weightlint.records import Finding, serious
from weightlint.runtime import files
from weightlint.soundness import settings
from weightlint.soundness.examination import beyond_reading
from weightlint.soundness.verdict import USUAL, Correction, in_words

_LINE = re.compile(r"[ \t]*([^\r\n]*)(?:\r\n?|\n|\Z)")
#: The files that stand for their folder, and so show the findings that have no line anywhere.
_FRONT_PAGES = ("config.json", "model_index.json")


def problems_in(path: Path, editor: EditorState) -> list[Problem]:
    """A model's files are judged as they are saved."""
    if path.suffix.lower() in YAML_SUFFIXES:
        _, problems = sft.in_config(str(path), editor.project(str(path)))
        return [problem for problem in problems if workspace.is_shown(problem.code, problem.span.path)]
    survey = ModelSurvey()
    survey.add_description(path)
    problems = []
    for finding in [*survey.findings, *_of_the_folder(path)]:
        is_in_text = finding.path.endswith(DESCRIPTIONS) and files.is_file(finding.path)
        if not is_in_text or not workspace.is_shown(finding.code, finding.path):
            continue
        text = editor.text(finding.path)
        problem = Problem(finding.code, finding.severity, finding.message, _to_end_of_line(finding, text))
        correction = survey.corrections.get(finding)
        if correction is None:
            problems.append(problem)
        elif not _is_made(correction, text):
            problems.append(_with_fix(problem, correction, text))
    return problems


def _of_the_folder(path: Path) -> list[Finding]:
    if path.name not in _FRONT_PAGES or not formats.is_model_folder(path.parent):
        return []
    findings = serious(beyond_reading(formats.read(path.parent), USUAL).findings)
    return [replace(finding, path=str(path)) for finding in findings if Path(finding.path) == path.parent]


def _to_end_of_line(finding: Finding, text: str) -> Span:
    lines = _LINE.finditer(text)
    *_, line = (line for _, line in zip(range(finding.line or 1), lines, strict=False))
    start = min(max(line.start() + (finding.column or 1) - 1, line.start(1)), line.end(1))
    return Span(finding.path, start, line.end(1))


def _is_made(correction: Correction, text: str) -> bool:
    """Whether the unsaved text has it already."""
    edits = [settings.edit_for(text, change) for change in correction]
    return all(edit and text[edit.start : edit.end] == edit.text for edit in edits)


def _with_fix(problem: Problem, correction: Correction, text: str) -> Problem:
    """It lies on the setting, wherever unsaved edits have moved that."""
    path = problem.span.path
    if member := settings.find(text, correction[0].keys):
        problem = problem._replace(span=Span(path, member.start, member.end))
    edits = []
    for change in correction:
        edit = settings.edit_for(text, change)
        if edit is None:
            return problem
        edits.append(Edit(Span(path, edit.start, edit.end), edit.text))
    ties_a_head = correction[0].keys[-1] == "tie_word_embeddings" and correction[0].new
    risk = "wrong if the model had a head of its own" if ties_a_head else ""
    return problem._replace(fixes=(Fix(in_words(correction), tuple(edits), risk),))
