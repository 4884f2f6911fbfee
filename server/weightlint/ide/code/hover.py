"""Hover on an expression: the file that it names, or the part of a checkpoint that it holds."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from weightlint.code.results import FileReference, Subtree
from weightlint.formats.checkpoint import Branch, Node, Plain, Tensor
from weightlint.ide import cards, markdown
from weightlint.ide.code.hints import tensor_summary
from weightlint.ide.code.scene import Scene
from weightlint.wording import abbreviated, counted, printable, shape_text

_MAX_ROWS = 14
#: A helper function has one answer for each caller.
_MAX_ANSWERS = 3


class Hover(NamedTuple):
    start: int
    end: int
    markdown: str


def hover(scene: Scene, offset: int, command_links: bool) -> Hover | None:
    analyses = scene.analyses()
    known: list[FileReference | Subtree] = [each for found in analyses for each in (*found.files, *found.subtrees)]
    here = [each for each in known if scene.touches(each.span, offset + 1, offset)]
    if not here:
        return None
    span = min((each.span for each in here), key=lambda span: span.end - span.start)
    # The last value is the one that a loop leaves; each file is shown once.
    answers = {(type(each), each.path): each for each in here if each.span == span}
    texts = (
        _subtree(each) if isinstance(each, Subtree) else cards.card(Path(each.path), command_links)
        for each in islice(answers.values(), _MAX_ANSWERS)
    )
    text = "\n\n---\n\n".join(filter(None, texts))
    return Hover(span.start, span.end, text) if text else None


def describe(node: Node) -> str:
    """One line: `float32 [3, 8]`, `int 3`, `dict · 8 tensors · fp32`."""
    if isinstance(node, Tensor):
        return f"{node.dtype} {shape_text(node.shape)}"
    if isinstance(node, Plain):
        return printable(node.type_name if node.text == node.type_name else f"{node.type_name} {node.text}")
    tensors = list(_tensors(node))
    size = counted(len(node.children), "item" if node.kind == "list" else "key")
    return printable(f"{node.type_name} · {tensor_summary(tensors) if tensors else size}")


def _subtree(subtree: Subtree) -> str:
    node = subtree.node
    title = markdown.code(describe(node))
    if elements := sum(tensor.elements for tensor in _tensors(node)):
        title += f" · {abbreviated(elements)} {'value' if elements == 1 else 'values'}"
    lines = [f"{title} from {markdown.code(Path(subtree.path).name)}"]
    if isinstance(node, Branch) and node.children:
        rows = islice(node.children.items(), _MAX_ROWS)
        lines += ["", *(f"- {markdown.code(key)} {markdown.sentence(describe(child))}" for key, child in rows)]
        if (rest := len(node.children) - _MAX_ROWS) > 0:
            lines.append(f"- … and {rest:,} more")
    return "\n".join(lines)


def _tensors(root: Node) -> Iterator[Tensor]:
    """A container that is shared, or holds itself, is entered once."""
    waiting, seen = [root], set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, Tensor):
            yield node
        elif isinstance(node, Branch) and id(node) not in seen:
            seen.add(id(node))
            waiting += node.children.values()
