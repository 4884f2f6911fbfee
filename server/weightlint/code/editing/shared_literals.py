"""Whether a literal that a fix would change serves anything besides the faulty load."""

import ast
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from weightlint.code.editing import edits
from weightlint.code.results import Span
from weightlint.code.source import syntax
from weightlint.wording import quoted

#: Calls that only show a value or ask whether a file is there.
_HARMLESS_CALLS = {"print", "debug", "info", "warning", "error", "exists", "isfile", "is_file", "isdir", "is_dir"}
#: Calls whose result is still the path that they were given.
_PATH_CALLS = {"Path", "join", "joinpath", "str", "format", "expanduser", "abspath", "resolve", "with_suffix"}
_CONFIG_KEY = re.compile(r"""(\w+)["']?\s*:(?:\s|(?<=":))""")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _Holder(NamedTuple):
    """The name by which code reaches a value."""

    name: str
    #: The function whose local variable it is.
    function: ast.AST | None = None
    #: It is the key of a dict or a config, or an attribute, and so no variable.
    is_member: bool = False


def other_use(literal: Span, texts: Mapping[str, str], faulty: Sequence[Span]) -> str | None:
    """Names a use that leads to none of the `faulty` places. `texts` holds the code to search, by path."""
    return _other_use(literal, texts, faulty, set())


def _other_use(value: Span, texts: Mapping[str, str], faulty: Sequence[Span], seen: set[_Holder]) -> str | None:
    holder = _holder(value, texts[value.path], faulty)
    if holder is None or holder in seen:
        return None
    seen.add(holder)
    uses = [use for use in _uses(holder, texts) if not _is_harmless(use, texts[use.path])]
    indirect = [use for use in uses if not any(place.contains(use) for place in faulty)]
    # One of the uses is the way to the faulty load.
    if indirect and len(uses) > 1:
        path, start, _ = indirect[-1]
        line = texts[path].count("\n", 0, start) + 1
        if path.endswith(".ipynb"):
            return f"{quoted(holder.name)} is used elsewhere too"
        return f"{quoted(holder.name)} is also used in {quoted(os.path.basename(path))}, line {line}"
    for use in indirect:
        if reason := _other_use(use, texts, faulty, seen):
            return reason
    return None


def _holder(value: Span, text: str, faulty: Sequence[Span]) -> _Holder | None:
    """What the value is stored in, or else the definition that it is part of."""
    if not edits.is_python(value.path):
        keys = _CONFIG_KEY.findall(text, 0, value.start)
        return _Holder(keys[-1], is_member=True) if keys else None
    around = edits.nodes_around(value, text)
    definitions = [node for node in around if isinstance(node, _DEFINITIONS)]
    innermost = definitions[-1] if definitions else None
    for node in reversed(around):
        if isinstance(node, ast.Call) and _called_name(node) not in _PATH_CALLS:
            break
        if isinstance(node, ast.Dict):
            for key, entry in zip(node.keys, node.values, strict=True):
                if entry in around and isinstance(key, ast.Constant):
                    return _Holder(str(key.value), is_member=True)
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            return _assigned(target, node.value, around, innermost)
    if innermost is None or any(place.contains(value) for place in faulty):
        return None
    # A default or a layer's size serves every call. A method is called through its class.
    classes = [node for node in definitions if isinstance(node, ast.ClassDef)]
    return _Holder(classes[-1].name if classes and innermost.name == "__init__" else innermost.name)


def _assigned(target: ast.expr, value: ast.expr | None, around: list[ast.AST], owner: ast.AST | None) -> _Holder | None:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        for name, element in zip(target.elts, value.elts, strict=False):
            if element in around:
                return _assigned(name, element, around, owner)
    if isinstance(target, ast.Attribute):
        return _Holder(target.attr, is_member=True)
    if not isinstance(target, ast.Name):
        return None
    if isinstance(owner, ast.ClassDef):
        return _Holder(target.id, is_member=True)
    return _Holder(target.id, owner)


def _uses(holder: _Holder, texts: Mapping[str, str]) -> Iterator[Span]:
    for path, text in texts.items():
        if not edits.is_python(path):
            if holder.is_member:
                for reference in re.finditer(rf"\$\{{[\w.]*\b{re.escape(holder.name)}\}}", text):
                    yield Span(path, *reference.span())
            continue
        for block in syntax.parse(path, text):
            if holder.name not in block.code.text:
                continue
            for statement in block.body:
                nodes = list(ast.walk(statement))
                if holder.function:
                    nodes = list(ast.walk(holder.function)) if holder.function in nodes else []
                for node in nodes:
                    if isinstance(node, ast.expr) and _reads(node, holder):
                        yield block.span(node)


def _reads(node: ast.expr, holder: _Holder) -> bool:
    if isinstance(node, ast.Name):
        return not holder.is_member and node.id == holder.name and isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.Attribute):
        return not holder.function and node.attr == holder.name and isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.Subscript):
        return holder.is_member and getattr(node.slice, "value", None) == holder.name
    if isinstance(node, ast.Call) and _called_name(node) == "get" and node.args:
        return holder.is_member and getattr(node.args[0], "value", None) == holder.name
    return False


def _is_harmless(use: Span, text: str) -> bool:
    if not edits.is_python(use.path):
        return False
    for node in reversed(edits.nodes_around(use, text)):
        if isinstance(node, ast.Call) and _called_name(node) not in _PATH_CALLS:
            return _called_name(node) in _HARMLESS_CALLS
    return False


def _called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))
