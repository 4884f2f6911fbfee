"""What hover and completion are told of the values that a run meets."""

import ast

from weightlint import formats
from weightlint.code.domain.abstract import Const, Container, Dict, Instance, List, Load, Value, Weight
from weightlint.code.domain.knowledge import filled
from weightlint.code.results import FileReference, KeyChoice, Subtree
from weightlint.code.source.syntax import Block
from weightlint.code.state.disk import path_text
from weightlint.code.state.frame import Frame
from weightlint.formats.checkpoint import Branch, Node, Plain

#: Deeper entries are not shown.
MAX_DEPTH = 12
#: Loops pass one node many times. The editor is told of the first few.
MAX_SHOWINGS = 3
MAX_REPR_LENGTH = 80


def show(frame: Frame, node: ast.expr, value: Value) -> Value:
    """Notes an expression that has something to show on hover, and gives its value back."""
    run = frame.run
    if run.goal != "everything":
        return value
    if isinstance(node, ast.Call | ast.Subscript):
        run.analysis.evaluations[frame.block, node] += 1
    if value.load or isinstance(value, Const):
        run.shown[node] += 1
        if run.shown[node] <= MAX_SHOWINGS:
            _show_subtree(frame, node, value)
            _show_path(frame, node, value)
    return value


def _show_subtree(frame: Frame, node: ast.expr, value: Value) -> None:
    if not value.saved_in or isinstance(value, List):
        return
    tree = _as_node(value)
    if tree and not isinstance(tree, Plain):
        frame.run.analysis.subtrees.append(Subtree(frame.span(node), value.saved_in, tree))


def _show_path(frame: Frame, node: ast.expr, value: Value) -> None:
    text = path_text(value) or ""
    if text.lower().endswith(formats.WEIGHT_SUFFIXES) and (file := frame.run.disk.locate(text)):
        frame.run.analysis.files.append(FileReference(frame.span(node), file.path))


def show_file(frame: Frame, node: ast.expr, value: Value, path: str) -> None:
    """A loader's argument names a file, and so does the config value that it came from."""
    if not frame.run.wants_details:
        return
    references = frame.run.analysis.files
    references.append(FileReference(frame.span(node), path))
    if not isinstance(value, Const):
        return
    for origin in reversed(value.origins):
        if not isinstance(origin.source, Block):
            references.append(FileReference(origin.span, path))
            return


def show_key(frame: Frame, owner: Dict, load: Load, key: object, node: ast.expr) -> None:
    """A literal is used as a key of a checkpoint: the others can be offered, and hover shows what it selects."""
    run = frame.run
    run.shown[node] += 1
    if run.shown[node] > MAX_SHOWINGS:
        return
    tree = _as_node(owner)
    if not isinstance(tree, Branch):
        return
    run.analysis.key_choices.append(KeyChoice(frame.span(node), tree))
    if isinstance(key, str | int) and key in tree.children:
        run.analysis.subtrees.append(Subtree(frame.span(node), load.path, tree.children[key]))


def _as_node(value: Value, depth: int = 0) -> Node | None:
    if isinstance(value, Weight):
        return value.tensor or Plain("Tensor", "a tensor")
    if isinstance(value, Const):
        return _as_plain(value.value)
    if not isinstance(value, Container) or value.open or depth > MAX_DEPTH:
        return None
    children = {}
    for key, entry in filled(value).items():
        children[key] = _as_node(entry, depth + 1) or Plain("unknown", "?")
    if isinstance(value, Instance):
        return Branch("object", "object", children)
    if isinstance(value, Dict):
        return Branch("dict", "dict", children)
    return Branch("list", "list", children)


def _as_plain(constant: object) -> Plain:
    type_name, text = type(constant).__name__, repr(constant)[:MAX_REPR_LENGTH]
    if isinstance(constant, bool | int | float | str):
        return Plain(type_name, text, constant)
    return Plain(type_name, text, None)
