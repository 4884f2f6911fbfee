"""Edits that mend a fault, written in the style of the code around them."""

import ast
import difflib
import re
from collections.abc import Iterable

from weightlint.code import syntax
from weightlint.code.imports import variable
from weightlint.code.results import Edit, Span
from weightlint.code.run import Frame
from weightlint.code.table import Call
from weightlint.code.values import Const, External, Origin, Value
from weightlint.wording import string_literal

#: Text that means the same inside any kind of string literal, and as a plain YAML value.
_NEEDS_NO_ESCAPE = re.compile(r"[\w./+=-]+(?: [\w./+=-]+)*")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,18}")


def nearest(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    found = difflib.get_close_matches(name.casefold(), by_folded, 1, cutoff)
    return by_folded[found[0]] if found else None


def retyped(origin: Origin, new: object) -> Edit | None:
    """The literal with another value."""
    span = origin.span
    written, old = origin.source.text[span.start : span.end], str(origin.value)
    inner = written.find(old, 1 if written[:1] in "frbuFRBU" and written[1:2] in "\"'" else 0)
    if inner >= 0 and old and _NEEDS_NO_ESCAPE.fullmatch(str(new)):
        return Edit(Span(span.path, span.start + inner, span.start + inner + len(old)), str(new))
    is_whole = isinstance(origin.node, ast.Constant)
    return Edit(span, string_literal(new) if isinstance(new, str) else repr(new)) if is_whole else None


def respelt(value: Value, old: str, new: str) -> Edit | None:
    """Changes the one literal that covers the difference between what a string is and what it should be."""
    if not isinstance(value, Const):
        return None
    for origin in reversed(value.origins):
        piece = str(origin.value)
        for found in re.finditer(re.escape(piece), old) if piece else ():
            before, after = old[: found.start()], old[found.end() :]
            if len(before + after) >= len(new) or not (new.startswith(before) and new.endswith(after)):
                continue
            middle = new[len(before) : len(new) - len(after)]
            is_text = isinstance(origin.value, str)
            if (is_text or _NUMBER.fullmatch(middle)) and (edit := retyped(origin, middle if is_text else int(middle))):
                return edit
    return None


def spelling(frame: Frame, name: str) -> tuple[str, list[Edit]]:
    """How this code can write a library's function or class, and the import that it needs first, if any."""
    best = None
    for scope in frame.scope.chain():
        for alias in [alias for alias in scope.slots if alias in name.split(".") or alias in _aliases(frame)]:
            value = variable(frame.run, frame.scope, alias)
            if isinstance(value, External) and name in (value.name, f"{value.name}.{name.rpartition('.')[2]}"):
                return alias + name[len(value.name) :], []
            if isinstance(value, External) and value.name == "torch" and name.startswith("torch."):
                best = alias + name[len(value.name) :]
    module = "torch" if name.startswith("torch.") else name.rpartition(".")[0]
    return (best, []) if best else (name, [_import(frame, module)])


def _aliases(frame: Frame) -> list[str]:
    return re.findall(r"\bimport [\w., ]+ as (\w+)", frame.block.text)


def _import(frame: Frame, module: str) -> Edit:
    """Before the first statement that is neither the docstring nor from `__future__`."""
    text, path = frame.block.text, frame.block.path
    start = next(
        block.span(min([one, *getattr(one, "decorator_list", [])], key=lambda node: node.lineno)).start
        for block in syntax.parse(path, text)
        for one in block.body
        if not isinstance(getattr(one, "value", None) if isinstance(one, ast.Expr) else None, ast.Constant)
        and getattr(one, "module", None) != "__future__"
    )
    start = text.rfind("\n", 0, start) + 1
    return Edit(Span(path, start, start), f"import {module}{newline(text)}")


def in_order(*edits: Edit) -> tuple[Edit, ...]:
    """Sorted, with those that touch made one, since editors differ on which of them comes first."""
    joined: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: edit.span):
        if joined and (last := joined[-1]).span[::2] == edit.span[:2]:
            edit = Edit(edit.span._replace(start=joined.pop().span.start), last.text + edit.text)
        joined.append(edit)
    return tuple(joined)


def newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def operand(frame: Frame, node: ast.expr) -> str:
    """The expression's text, such that `.name` or `[key]` can follow it."""
    binds_tightly = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Dict | ast.DictComp)
    return frame.block.source(node) if binds_tightly else f"({frame.block.source(node)})"


def with_keyword(call: Call, position: int | None, keyword: str, text: str) -> Edit:
    """Sets an argument, or adds it."""
    assert isinstance(call.node, ast.Call)
    if written := call.node_of(position, keyword):
        return Edit(call.frame.span(written), text)
    path, _, end = call.span
    arguments: list[syntax.Positioned] = [*call.node.args, *call.node.keywords]
    last = max((call.frame.span(one).end for one in arguments), default=end - 1)
    if ")" in call.frame.block.text[last : end - 1].partition("#")[0]:  # The last argument is in brackets.
        last = call.frame.block.text.rindex(")", last, end - 1) + 1
    return Edit(Span(path, last, last), f", {keyword}={text}")


def before_statement(frame: Frame, *lines: str) -> Edit | None:
    """Puts lines above the running statement, if that is a simple one on a line of its own."""
    statement, text = frame.statement, frame.block.text
    if not statement or hasattr(statement, "body") or (frame.function and isinstance(frame.function.node, ast.Lambda)):
        return None
    path, start, _ = frame.span(statement)
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    inserted = "".join(line + newline(text) + indent for line in lines)
    return None if indent.strip() else Edit(Span(path, start, start), inserted)


def within_block(frame: Frame, header: str) -> Edit | None:
    """Puts the running statement under a `with`."""
    statement, text = frame.statement, frame.block.text
    if statement is None or hasattr(statement, "body"):
        return None
    span = frame.span(statement)
    indent = text[text.rfind("\n", 0, span.start) + 1 : span.start]
    written = text[span.start : span.end]
    if indent.strip() or '"""' in written or "'''" in written:
        return None
    step = "\t" if "\t" in indent else "    "
    return Edit(span, header + newline(text) + indent + step + written.replace("\n", f"\n{step}"))
