"""The edits that quick fixes are built from, written in the style of the code around them."""

import ast
import difflib
import re
from collections.abc import Iterable

from weightlint.code.domain.abstract import Const, External, Origin, Value
from weightlint.code.results import Edit, Span
from weightlint.code.source import syntax
from weightlint.code.state.call import Call
from weightlint.code.state.frame import Frame
from weightlint.code.state.imports import variable
from weightlint.project.notebook import CELL_BREAK, is_notebook
from weightlint.wording import string_literal

#: Text that means the same inside any kind of string literal, and as a plain YAML value.
_NEEDS_NO_ESCAPE = re.compile(r"[\w./+=-]+(?: [\w./+=-]+)*")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,18}")
#: The parts of a literal that are not its value: a string's prefix, a YAML anchor or tag, a field in braces.
_NOT_VALUE = re.compile(r"""\A[a-zA-Z]{1,2}(?=["'])|\A(?:[&!]\S+\s+)+|\{[^{}]*\}""")


def nearest(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(name.casefold(), by_folded, 1, cutoff)
    return by_folded[matches[0]] if matches else None


def retyped(origin: Origin, new: object) -> Edit | None:
    """The literal with another value."""
    path, start, end = origin.span
    written = _NOT_VALUE.sub(lambda part: "\0" * len(part[0]), origin.source.text[start:end])
    if not isinstance(origin.value, str):  # It may be written as `0x8` or `1_024`.
        return Edit(Span(path, start + written.count("\0"), end), repr(new))
    offset = written.find(origin.value)
    if origin.value and offset >= 0 and _NEEDS_NO_ESCAPE.fullmatch(str(new)):
        return Edit(Span(path, start + offset, start + offset + len(origin.value)), str(new))
    if isinstance(origin.node, ast.Constant):
        return Edit(origin.span, string_literal(str(new)))
    return None


def replace_text(value: Value, old: str, new: str) -> Edit | None:
    """Changes the one literal that covers the difference between what a string is and what it should be."""
    if not isinstance(value, Const):
        return None
    for origin in reversed(value.origins):
        piece = str(origin.value)
        if not piece:
            continue
        for match in re.finditer(re.escape(piece), old):
            before, after = old[: match.start()], old[match.end() :]
            if len(before + after) >= len(new) or not (new.startswith(before) and new.endswith(after)):
                continue
            middle = new[len(before) : len(new) - len(after)]
            if _splits_name(piece, middle):
                continue
            if isinstance(origin.value, str) and (edit := retyped(origin, middle)):
                return edit
            if isinstance(origin.value, int) and _NUMBER.fullmatch(middle):
                return retyped(origin, int(middle))
    return None


def _splits_name(old: str, new: str) -> bool:
    """Whether a piece of a path would take over part of its neighbor's name, as in `f"{run}1/best.pt"`."""
    return (old.startswith("/") and not new.startswith("/")) or (old.endswith("/") and not new.endswith("/"))


def spelling(frame: Frame, name: str) -> tuple[str, list[Edit]]:
    """How this code can write a library's function or class, and the import that it needs first, if any."""
    module, _, member = name.rpartition(".")
    aliases = {*name.split("."), *re.findall(r"\bas (\w+)", frame.block.text)}
    for alias in sorted(aliases):
        if not _is_bound(frame, alias):
            continue
        value = variable(frame.run, frame.scope, alias)
        if not isinstance(value, External):
            continue
        is_torch = value.name == "torch" and name.startswith("torch.")
        if is_torch or value.name in (name, module):
            return alias + name.removeprefix(value.name), []
    if name.startswith("torch."):
        module = "torch"
    top = name.partition(".")[0]
    is_imported = re.search(rf"^import {re.escape(module)}\s*$", frame.block.text[: frame.block.end], re.MULTILINE)
    if is_imported and _is_bound(frame, top):
        return name, []
    if not re.search(rf"(?<![\w.]){top}\s*(=|:|,| in )|(\bas|def|class|\s import) {top}\b", frame.block.text):
        return name, [_import(frame, f"import {module}")]
    # The package's name means something else in this file.
    alias = name.replace(".", "_")
    return alias, [_import(frame, f"from {name.rpartition('.')[0]} import {member} as {alias}")]


def _is_bound(frame: Frame, name: str) -> bool:
    return any(name in scope.slots for scope in frame.scope.chain())


def _import(frame: Frame, line: str) -> Edit:
    """After the imports above the running code, which may rely on `sys.path` or the environment as set before them."""
    text, path = frame.block.text, frame.block.path
    running = frame.span(frame.statement).start if frame.statement else frame.block.start
    # In a notebook, an earlier cell may not be run again.
    cell_start = text.rfind(CELL_BREAK, 0, running) if is_notebook(path) else 0
    start = None
    follows_import = False
    for block in syntax.parse(path, text):
        if block.start > running:
            break
        if block.start < cell_start:
            continue
        for statement in block.body:
            if _is_preamble(statement, block):
                continue
            first_node = next(iter(getattr(statement, "decorator_list", ())), statement)
            line_start = text.rfind("\n", 0, block.span(first_node).start) + 1
            if start is None or (follows_import and line_start <= running):
                start = line_start
            follows_import = isinstance(statement, ast.Import | ast.ImportFrom)
    start = start or 0
    # Blank lines and comments belong to the statement below them.
    above = re.search(r"^(?:import|from) .*\n(?=(?:[ \t]*(?:#.*)?\r?\n)*\Z)", text[:start], re.MULTILINE)
    if above and "(" not in above[0]:
        start = above.end()
    return Edit(Span(path, start, start), line + newline(text))


def _is_preamble(statement: ast.stmt, block: syntax.Block) -> bool:
    """A docstring, an import from `__future__`, or what stands in for a notebook's magic."""
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant | ast.Name):
        return True
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    line_start = block.text.rfind("\n", 0, block.span(statement).start) + 1
    return is_notebook(block.path) and block.text.startswith("import os; os.", line_start)


def in_order(*edits: Edit) -> tuple[Edit, ...]:
    """Sorted, with those that touch made one, since editors differ on which of them comes first."""
    joined: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: edit.span):
        if joined and joined[-1].span.path == edit.span.path and joined[-1].span.end == edit.span.start:
            last = joined.pop()
            edit = Edit(last.span._replace(end=edit.span.end), last.text + edit.text)
        joined.append(edit)
    return tuple(joined)


def newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def operand(frame: Frame, node: ast.expr) -> str:
    """The expression's text, such that `.name` or `[key]` can follow it."""
    text = frame.block.source(node)
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Dict | ast.DictComp):
        return text
    return f"({text})"


def standalone(frame: Frame, node: ast.expr) -> str:
    """The expression's text, such that it can follow `=` outside the brackets that it is in now."""
    text = frame.block.source(node)
    try:
        ast.parse(f"_ = {text}")
    except (SyntaxError, ValueError):
        return f"({text})"
    return text


def goes_into_model(call: Call) -> bool:
    """Whether the call's statement hands its result, or the variable that it assigns, to `load_state_dict`."""
    statement = call.frame.statement
    if statement is None:
        return False
    for node in ast.walk(statement):
        is_load = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "load_state_dict"
        if is_load and call.node in ast.walk(node):
            return True
    if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
        return bool(re.search(rf"load_state_dict\(\s*{target.id}\b", call.frame.block.text))
    return False


def with_keyword(call: Call, position: int | None, keyword: str, text: str) -> Edit:
    """Sets an argument, or adds it."""
    assert isinstance(call.node, ast.Call)
    frame = call.frame
    if written := call.node_of(position, keyword):
        return Edit(frame.span(written), text)
    unpacked = [argument for argument in call.node.keywords if argument.arg is None]
    if unpacked and (keyword in call.kwargs or not call.complete):
        return _overriding(frame, call.node.keywords[call.node.keywords.index(unpacked[0]) :], keyword, text)
    path, _, end = call.span
    closing = end - 1
    arguments: list[syntax.Positioned] = [*call.node.args, *call.node.keywords]
    if not arguments:
        return Edit(Span(path, closing, closing), f"{keyword}={text}")
    last = max(frame.span(argument).end for argument in arguments)
    rest = re.sub("#.*", lambda comment: " " * len(comment[0]), frame.block.text[last:closing])
    last += rest.rfind(")") + 1  # The last argument may be in brackets.
    return Edit(Span(path, last, last), f", {keyword}={text}")


def _overriding(frame: Frame, arguments: list[ast.keyword], keyword: str, text: str) -> Edit:
    """Merges `**options` with a keyword that they may hold already. Python refuses one that is passed twice."""
    entries = []
    for argument in arguments:
        if argument.arg:
            entries.append(f'"{argument.arg}": {standalone(frame, argument.value)}')
        else:
            entries.append(f"**{operand(frame, argument.value)}")
    entries.append(f'"{keyword}": {text}')
    span = frame.span(arguments[0])._replace(end=frame.span(arguments[-1]).end)
    return Edit(span, f"**{{{', '.join(entries)}}}")


def before_statement(call: Call, *lines: str) -> Edit | None:
    """Puts lines above the call's statement, if they run there exactly when they would just before the call."""
    statement, indent = call.frame.statement, _indent(call)
    if statement is None or indent is None or not _runs_first(call.node, statement):
        return None
    path, start, _ = call.frame.span(statement)
    separator = newline(call.frame.block.text) + indent
    return Edit(Span(path, start, start), separator.join(lines) + separator)


def _runs_first(call: ast.expr, statement: ast.stmt) -> bool:
    """Whether the statement begins with the call: no loop, condition or other effect comes before it."""
    node = getattr(statement, "value", None)
    while node is not call:
        if isinstance(node, ast.Attribute | ast.Subscript | ast.NamedExpr):
            node = node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args:
            node = node.args[0]
        elif isinstance(node, ast.Call):
            node = node.func
        else:
            return False
    return not any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(getattr(call, "func", call)))


def within_block(call: Call, header: str) -> Edit | None:
    """Puts the call's statement under a `with`."""
    statement, indent = call.frame.statement, _indent(call)
    if statement is None or indent is None:
        return None
    for node in ast.walk(statement):
        if isinstance(node, ast.GeneratorExp) and call.node in ast.walk(node):  # It may run after the block.
            return None
    text, written = call.frame.block.text, call.frame.block.source(statement)
    step = "\t" if "\t" in indent else "    "
    if not re.search(r"\"\"\"|'''|\\\r?\n", written):  # An indent would become part of a string.
        written = written.replace("\n", f"\n{step}")
    return Edit(call.frame.span(statement), header + newline(text) + indent + step + written)


def _indent(call: Call) -> str | None:
    """That of the call's statement, if it is a simple one that begins its line."""
    statement, text = call.frame.statement, call.frame.block.text
    if statement is None or hasattr(statement, "body") or call.node not in ast.walk(statement):
        return None
    start = call.frame.span(statement).start
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    return None if indent.strip() else indent
