"""Inlay hints: what a load gives, and how much of a model it fills."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from weightlint import formats
from weightlint.code.results import Analysis, Span
from weightlint.ide.code.context import DocumentContext, shown_problems
from weightlint.ide.code.summaries import tensor_summary, tensors_in
from weightlint.runtime.cache import cached
from weightlint.wording import counted, printable

#: A helper function has one answer for each caller.
_MAX_ANSWERS = 2
_FROM_RUN = " (last run)"


class Hint(NamedTuple):
    offset: int
    label: str
    tooltip: str


def hints(context: DocumentContext, start: int, end: int, loads: bool, state_dicts: bool) -> list[Hint]:
    analyses = context.analyses()
    labels: list[tuple[Span, str, str]] = []
    for analysis in analyses if loads else ():
        labels += _loads(context, analysis)
    for analysis in analyses if state_dicts else ():
        labels += _counts(analysis)
    if loads:
        labels += _faults_elsewhere(context, analyses)
    answers: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for span, label, tooltip in labels:
        if context.touches(span, start, end):
            answers[span.end].setdefault(label, tooltip)
    return [Hint(offset, _joined(list(said)), "\n".join(said.values())) for offset, said in sorted(answers.items())]


def _loads(context: DocumentContext, analysis: Analysis) -> Iterator[tuple[Span, str, str]]:
    """Most code loads through a helper, so `name = helper(...)` counts as a load too."""
    sites = [(load.span, load.path) for load in analysis.loads if load.path]
    text, ends = context.text, {span.end for span, _ in sites if span.path == context.path}
    for span, path, node in analysis.subtrees:
        is_call = span.path == context.path and span.end not in ends and text[span.end - 1 : span.end] == ")"
        if is_call and text.endswith("= ", 0, span.start) and (tensors := list(tensors_in(node))):
            yield span, _with_source(tensor_summary(tensors), analysis, span, path), printable(path)
    for span, path in sites:
        if summary := _file_summary(path):
            yield span, _with_source(summary, analysis, span, path), printable(path)


def _with_source(summary: str, analysis: Analysis, span: Span, path: str) -> str:
    if (span, path) in analysis.from_run:
        return f"{printable(Path(path).name)} · {summary}{_FROM_RUN}"
    return summary


def _faults_elsewhere(context: DocumentContext, analyses: list[Analysis]) -> Iterator[tuple[Span, str, str]]:
    """The diagnostic stands in the helper's file, which the user may not have open."""
    for problem in shown_problems(analyses):
        if problem.severity != "info" and problem.span.path != context.path and (span := context.anchor(problem)):
            yield span, f"⚠ {problem.code} in {printable(Path(problem.span.path).name)}", problem.message


def _counts(analysis: Analysis) -> Iterator[tuple[Span, str, str]]:
    for span, loaded, total, is_from_run in analysis.counts:
        label = f"loads {loaded:,} of {total:,}"
        tooltip = f"{loaded:,} of the model's {counted(total, 'tensor')} get a value"
        yield span, label + _FROM_RUN if is_from_run else label, tooltip


@cached(64)
def _file_summary(path: str) -> str | None:
    tensors = formats.read(Path(path)).tensors
    return tensor_summary(tensors.values()) if tensors else None


def _joined(labels: list[str]) -> str:
    shown = labels[:_MAX_ANSWERS]
    if len(labels) > _MAX_ANSWERS:
        shown.append("…")
    return " | ".join(shown)
