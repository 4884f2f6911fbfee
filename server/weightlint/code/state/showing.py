"""What hover and completion are told of the values that a run meets."""

import ast

from weightlint import formats
from weightlint.code.domain.abstract import Const, Container, Dict, Instance, List, Load, Value, Weight
from weightlint.code.domain.knowledge import filled
from weightlint.code.results import FileReference, KeyChoice, Subtree
from weightlint.code.source.syntax import Block
from weightlint.code.state.disk import path_text
from weightlint.code.state.run import Frame
from weightlint.formats.checkpoint import Branch, Node, Plain

#: Deeper entries are not shown.
MAX_DEPTH = 12


def show(frame: Frame, node: ast.expr, value: Value) -> Value:
    """Notes an expression that has something to show on hover."""
    run = frame.run
    if run.goal == "everything" and isinstance(node, ast.Call | ast.Subscript):
        run.found.evaluations[frame.block, node] += 1
    if run.goal != "everything" or not (value.load or isinstance(value, Const)) or run.is_repeat(node):
        return value
    if value.load and value.load.path and (tree := _as_node(value, 0)) and not isinstance(tree, Plain):
        run.found.subtrees.append(Subtree(frame.span(node), value.load.path, tree))
    text = path_text(value) or ""
    if text.lower().endswith(formats.WEIGHT_SUFFIXES) and (found := run.disk.locate(text)):
        run.found.files.append(FileReference(frame.span(node), found.path))
    return value


def show_file(frame: Frame, node: ast.expr, value: Value, path: str) -> None:
    """A loader's argument names a file, and so does the config value that it came from."""
    if frame.run.details:
        origins = value.origins if isinstance(value, Const) else ()
        written = [one.span for one in origins if not isinstance(one.source, Block)][-1:]
        frame.run.found.files += [FileReference(span, path) for span in (frame.span(node), *written)]


def show_key(frame: Frame, owner: Dict, load: Load, key: object, node: ast.expr) -> None:
    if not frame.run.is_repeat(node) and isinstance(tree := _as_node(owner, 0), Branch):
        frame.run.found.key_choices.append(KeyChoice(frame.span(node), tree))
        if isinstance(key, str | int) and key in tree.children:
            frame.run.found.subtrees.append(Subtree(frame.span(node), load.path, tree.children[key]))


def _as_node(value: Value, depth: int) -> Node | None:
    if isinstance(value, Weight):
        return value.tensor or Plain("Tensor", "a tensor")
    if isinstance(value, Const):
        plain = value.value if isinstance(value.value, bool | int | float | str) else None
        return Plain(type(value.value).__name__, repr(value.value)[:80], plain)
    if not isinstance(value, Container) or value.open or depth > MAX_DEPTH or (isinstance(value, List) and not depth):
        return None
    children = {key: _as_node(one, depth + 1) or Plain("unknown", "?") for key, one in filled(value).items()}
    if isinstance(value, Instance):
        return Branch("object", "object", children)
    return Branch("dict", "dict", children) if isinstance(value, Dict) else Branch("list", "list", children)
