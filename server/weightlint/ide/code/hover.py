"""Hover on an expression: the file that it names, or the part of a checkpoint that it holds."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from weightlint.code import from_runs
from weightlint.code.results import FileReference, Subtree
from weightlint.formats.checkpoint import Branch
from weightlint.ide import markdown
from weightlint.ide.code.context import DocumentContext
from weightlint.ide.code.summaries import describe, tensors_in
from weightlint.ide.mentions import cards
from weightlint.wording import abbreviated

_MAX_ROWS = 10
#: A helper function has one answer for each caller.
_MAX_ANSWERS = 3


class Hover(NamedTuple):
    start: int
    end: int
    markdown: str


def hover(context: DocumentContext, offset: int, command_links: bool) -> Hover | None:
    known: list[FileReference | Subtree] = []
    from_run = set()
    for analysis in context.analyses():
        from_run |= analysis.from_run
        known += analysis.files
        known += analysis.subtrees
    here = [answer for answer in known if context.touches(answer.span, offset + 1, offset)]
    if not here:
        return None
    span = min((answer.span for answer in here), key=lambda span: span.end - span.start)
    # The last value is the one that a loop leaves; each file is shown once.
    answers = {(type(answer), answer.path): answer for answer in here if answer.span == span}
    texts = (
        _subtree(answer) if isinstance(answer, Subtree) else cards.card(Path(answer.path), command_links)
        for answer in islice(answers.values(), _MAX_ANSWERS)
    )
    text = "\n\n---\n\n".join(filter(None, texts))
    if text and any((span, answer.path) in from_run for answer in answers.values()):
        text += f"\n\n{from_runs.NOTE}"
    return Hover(span.start, span.end, text) if text else None


def _subtree(subtree: Subtree) -> str:
    node = subtree.node
    title = markdown.code(describe(node))
    if elements := sum(tensor.elements for tensor in tensors_in(node)):
        title += f" · {abbreviated(elements)} {'value' if elements == 1 else 'values'}"
    lines = [f"{title} from {markdown.code(Path(subtree.path).name)}"]
    if isinstance(node, Branch) and node.children:
        rows = islice(node.children.items(), _MAX_ROWS)
        lines += ["", *(f"- {markdown.code(key)} {markdown.sentence(describe(child))}" for key, child in rows)]
        if (rest := len(node.children) - _MAX_ROWS) > 0:
            lines.append(f"- … and {rest:,} more")
    return "\n".join(lines)
