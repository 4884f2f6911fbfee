"""Parsing text that the running Python refuses: a line that is being typed, or syntax from a later version.

A statement that does not parse is replaced by a stand-in, which hands every name in it to the function `SKIPPED`.
So whatever the statement might have changed is unknown afterwards. All other nodes keep their positions.
"""

import ast
import keyword
import re
import warnings

from weightlint.code.source import lexing

SKIPPED = "__skipped__"
#: Each repair parses the text again. A short text gets as many as this budget of characters allows.
MIN_REPAIRS = 12
REPAIR_BUDGET = 500_000

_FIELD = r"\{(?!\{)(?:[^{}\n]|\{[^{}\n]*\})*\}"
_F_STRING_PIECE = re.compile(r"\\.|\{\{|" + f"(?P<field>{_FIELD})")
_NEWER_SYNTAX = re.compile(
    r"""\b(?i:r?f|fr)(?P<quote>["'])(?!(?P=quote){2})"""
    rf"(?P<template>(?:\\.|\{{\{{|{_FIELD}|(?!(?P=quote))[^{{\\\n])*)(?P=quote)"
    r"|\b(?:def|class) \w+(?P<type_parameters>\[(?:[^][\n]|\[[^][\n]*\])*\])"
    f"|{lexing.STRING_OR_COMMENT.pattern}",
    re.DOTALL,
)
_NAME = re.compile(r"(?<![\w.\\])[^\W\d]\w*")
_STRING = re.compile(rf"(?P<prefix>\b(?i:r?[ft]|[ft]r)(?=['\"]).*)|{lexing.STRING_OR_COMMENT.pattern}", re.DOTALL)
_ASSIGNMENT = re.compile(r"(?P<target>[^=(]*?)\s*[-+*/%|&@<>^]*=(?!=)")
_BINDINGS = re.compile(r"(?<![\w.])(\w+)(?:\s*:=|\s=\s)|\b(?:as|def|class|type|del|for|import|case)\b([\w\s,()*]*)")
_FIRST_WORDS = re.compile(r"(?:async\s+)?(\w*)\s*(\w*)")
#: For the first word of a block's header, another header of that kind.
_HEADERS = {
    "if": "if {call}:",
    "elif": "elif {call}:",
    "while": "while {call}:",
    "for": "for {bound} in {call}:",
    "with": "with {call} as ({bound}):",
    "match": "match {call}:",
    "case": "case _ if {call}:",
    "try": "try:",
    "except": "except Exception:",
    "else": "else:",
    "finally": "finally:",
    "class": "class {name}({skipped}):",
    "def": "def {name}(*{skipped}, {parameters}**{skipped}keywords):",
}


def statements(text: str) -> list[ast.stmt]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    original = text
    for attempt in range(max(MIN_REPAIRS, REPAIR_BUDGET // (len(text) + 1000))):
        try:
            return _parse(text)
        except SyntaxError as error:
            repaired = _in_older_syntax(text) if attempt == 0 else text
            if repaired == text:
                repaired = _repaired(text, error)
            if repaired == text:
                break
            text = repaired
        except (ValueError, RecursionError, MemoryError):
            break
    names = _names_in(original)
    targets = ", ".join([SKIPPED + "result", *names])
    return _parse(f"{targets} = {SKIPPED}({', '.join(names)})")


def _parse(text: str) -> list[ast.stmt]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text).body


def _in_older_syntax(text: str) -> str:
    """Python 3.12's type parameters and reused quotes, rewritten to text of the same length and meaning."""

    def rewrite(token: re.Match[str]) -> str:
        if parameters := token["type_parameters"]:
            return token[0].removesuffix(parameters) + " " * len(parameters.encode(errors="replace"))
        if quote := token["quote"]:
            opening = text[token.start() : token.start("template")]
            return opening + _with_other_inner_quotes(token["template"], quote) + quote
        return token[0]

    return _NEWER_SYNTAX.sub(rewrite, text)


def _with_other_inner_quotes(template: str, quote: str) -> str:
    other = "'" if quote == '"' else '"'

    def requote(piece: re.Match[str]) -> str:
        if piece["field"] and other not in piece[0]:
            return piece[0].replace(quote, other)
        return piece[0]

    return _F_STRING_PIECE.sub(requote, template)


def _repaired(text: str, error: SyntaxError) -> str:
    """Finishes or replaces the statement that the parser stopped at."""
    lines = text.split("\n")
    if header := re.match(r"expected an indented block.* on line (\d+)", error.msg):
        _, last = _statement_around(text, int(header[1]) - 1)
        lines[last] = lines[last][: len(lexing.blanked(lines[last]).rstrip())] + " pass"
        return "\n".join(lines)
    row = min(error.lineno or 1, len(lines)) - 1
    while row and not lines[row].strip():
        row -= 1
    if error.msg == "expected ':'" and not lexing.blanked(lines[row]).rstrip().endswith(":"):
        lines[row] = lines[row][: len(lexing.blanked(lines[row]).rstrip())] + ":"
        return "\n".join(lines)
    first, last = _statement_around(text, row)
    statement = "\n".join(lines[first : last + 1])
    indent = statement[: _depth(statement)]
    following = next((line for line in lines[last + 1 :] if line.strip() and line.strip()[0] != "#"), "")
    if SKIPPED in statement or isinstance(error, IndentationError):
        replacement = ""
    else:
        replacement = indent + _stand_in(statement.strip(), is_header=_depth(following) > len(indent))
    lines[first : last + 1] = [replacement] + [""] * (last - first)
    return "\n".join(lines)


def _statement_around(text: str, row: int) -> tuple[int, int]:
    """The first and last row of the statement. One whose brackets are never closed is taken to be a single line."""
    first = next_row = offset = brackets = indent = 0
    for line in lexing.blanked(text).split("\n"):
        is_dedented = _depth(line) <= indent and line.strip()[:1] not in ")]}"
        if brackets > 0 and is_dedented:
            if next_row > row:
                break
            first, brackets = next_row, 0
        if first == next_row:
            indent = _depth(line)
        brackets += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        next_row += 1 + text.count("\n", offset, offset + len(line))
        offset += len(line) + 1
        if brackets <= 0 and not line.endswith("\\"):
            if next_row > row:
                return first, next_row - 1
            first, brackets = next_row, 0
    return row, row


def _stand_in(statement: str, is_header: bool) -> str:
    code = lexing.blanked(statement)
    names = _names_in(statement)
    # With a call and a string, it may have written a file.
    may_write = "(" in code and bool({'"', "'"} & set(statement)) and not code.startswith("print(")
    call = f"{SKIPPED}({', '.join([*names, f'may_write={may_write}'])})"
    rebound = _names_in(" ".join(name or several for name, several in _BINDINGS.findall(code)))
    bound = "".join(f"{name}, " for name in [SKIPPED + "result", *rebound])
    words = _FIRST_WORDS.match(code)
    assert words
    if is_header and words[1] in _HEADERS:
        parameters = "".join(f"{name}, " for name in names)
        fields = {"call": call, "bound": bound, "name": words[2] or "_", "parameters": parameters}
        return _HEADERS[words[1]].format(skipped=SKIPPED, **fields)
    if code.startswith("@"):
        return f"@{SKIPPED}"
    if words[1] in ("return", "raise", "yield"):
        return f"{words[1]} {call}"
    if (assignment := _ASSIGNMENT.match(code)) and _is_target(target := statement[: assignment.end("target")]):
        return f"{bound}= {target} = {call}"
    return f"{bound}= {call}"


def _is_target(text: str) -> bool:
    try:
        _parse(f"_ = {text} = _")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return "\n" not in text


def _names_in(code: str) -> list[str]:
    """The variables that it may use. Where an f-string ends cannot be told, so every word after its start counts."""
    words = _NAME.findall(_STRING.sub(lambda token: token["prefix"] or " ", code))
    names = (word for word in words if word.isidentifier() and not keyword.iskeyword(word))
    return [name for name in dict.fromkeys(names) if not name.startswith(SKIPPED)]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
