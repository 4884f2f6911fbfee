"""Applying edits to a text, and checking that the result is still Python, YAML or JSON."""

import ast
import json
import re
import warnings
from collections.abc import Iterable

from weightlint.code.results import Edit, Span
from weightlint.code.source import syntax

YAML_SUFFIXES = (".yaml", ".yml")


def applied(text: str, edits: Iterable[Edit]) -> str:
    for span, new in sorted(edits, key=lambda edit: edit.span, reverse=True):
        text = text[: span.start] + new + text[span.end :]
    return text


def is_python(path: str) -> bool:
    return not path.lower().endswith((*YAML_SUFFIXES, ".json", ".toml", ".jinja"))


def _block_at(span: Span, text: str) -> syntax.Block:
    blocks = syntax.parse(span.path, text)
    return next((block for block in blocks if span.start < block.end), blocks[-1])


def nodes_around(span: Span, text: str) -> list[ast.AST]:
    """The statements, expressions and keywords that hold a span of Python, outermost first."""
    block = _block_at(span, text)
    around: list[ast.AST] = []
    for statement in block.body:
        if not block.span(statement).contains(span):
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.stmt | ast.expr | ast.keyword) and block.span(node).contains(span):
                around.append(node)
    return around


def simple_statement_around(span: Span, text: str) -> Span | None:
    """None in the header of an `if`, a `with` or the like, and in a config."""
    if not is_python(span.path):
        return None
    for node in nodes_around(span, text):
        if isinstance(node, ast.stmt) and not hasattr(node, "body"):
            return _block_at(span, text).span(node)
    return None


def requoted(edit: Edit, text: str) -> Edit:
    """Within an f-string's braces, Python before 3.12 refuses that string's own quotes."""
    if not is_python(edit.span.path) or '"' not in edit.text:
        return edit
    around = nodes_around(edit.span, text)
    for node in around:
        if isinstance(node, ast.FormattedValue) and node.value in around:
            openings = re.findall(r"""\b[rR]?[fF][rR]?(["'])""", text[: edit.span.start])
            if openings[-1:] == ['"']:
                return edit._replace(text=edit.text.replace('"', "'"))
    return edit


def keeps_syntax(path: str, text: str, edits: list[Edit]) -> bool:
    """Whether what parsed before the edits parses after them. Other code may be half typed."""
    if not is_python(path):
        return _config_values(path, applied(text, edits)) is not None
    for block in syntax.parse(path, text):
        whole = Span(path, block.start, block.end)
        if not any(whole.contains(edit.span) for edit in edits):
            continue
        parts = [whole] if _compiles(block.code.text) else list(map(block.span, block.body))
        if any(_breaks(part, text, edits) for part in parts):
            return False
    return True


def _breaks(part: Span, text: str, edits: list[Edit]) -> bool:
    """Whether a part of the text compiles now, and does not after the edits that lie in it."""
    inside = [edit for edit in edits if part.contains(edit.span)]
    if not inside:
        return False
    edited = applied(text[: part.end], inside)[part.start :]
    return not _compiles(edited) and _compiles(text[part.start : part.end])


def _compiles(source: str) -> bool:
    """Compiling finds more than parsing does, such as a repeated keyword. Nothing is run."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "<fix>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def is_only_comment(edit: Edit, text: str) -> bool:
    """Whether the text means the same after the edit: it does not if a comment lands in a string."""
    path, start, end = edit.span
    if not is_python(path):
        return _config_values(path, text) == _config_values(path, applied(text, [edit]))
    block = _block_at(edit.span, text)
    changed = syntax.Code(text[block.start : start] + edit.text + text[end : block.end])
    return list(map(ast.dump, changed.body)) == list(map(ast.dump, block.body))


def _config_values(path: str, text: str) -> object:
    """None if it does not parse."""
    import yaml

    try:
        if path.lower().endswith(".json"):
            return json.loads(text)
        return [getattr(event, "value", type(event)) for event in yaml.parse(text, yaml.SafeLoader)]
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
