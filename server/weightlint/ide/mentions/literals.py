"""The pieces of a line that could be a path or a token. No parser is used, so the document may be half typed."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

#: How far from the cursor a line is read. Minified JSON is one line of megabytes.
_REACH = 2000

_QUOTED = r"""(?P<quote>"{3}|["'])(?P<body>(?:\\.|(?!(?P=quote))[^\\])*)(?P=quote)"""
_STRINGS = {
    "python": re.compile(rf"(?<!\w)(?P<prefix>[rRbBfFuU]{{0,2}}){_QUOTED}"),
    "markdown": re.compile(r"""(?<!\w)(?P<quote>[`"'])(?P<body>(?:(?!(?P=quote)).)+)(?P=quote)"""),
    "": re.compile(rf"(?<![^\W_]){_QUOTED}"),
}
_MARKDOWN_TARGET = re.compile(r"\]\(<?(?P<body>[^<>()\"]+?)>?(?: +\"[^\"]*\")?\)")
_YAML_SCALAR = re.compile(
    r"\s*(?:- +)*(?:[^\s#][^#]*?:[ \t]+|(?<=- ))(?:[&!]\S+ +)*(?P<body>[^\s\"'#\[{].*?)(?:\s+#.*|\s*)$"
)
_YAML_FLOW_ITEM = re.compile(r"(?:[\[,]|: ) *(?P<body>[^\s\"',\[\]{}:][^,\[\]{}:]*?) *(?=[,\]}])")
_WORD = re.compile(r"(?:\\ |\$\{\w+\}|[^\s\"'`=,;|&<>()\[\]{}，。；：、（）“”])+")
_LINE = re.compile(r"[^\r\n]+")


class Literal(NamedTuple):
    start: int
    end: int
    #: With the language's escapes undone.
    text: str
    #: A whole string or value, as against a key, or a word in prose or code that only happens to match a name.
    is_value: bool


def literals_at(text: str, offset: int, language: str) -> list[Literal]:
    """The likeliest reading comes first."""
    floor, ceiling = max(0, offset - _REACH), min(len(text), offset + _REACH)
    line = next((line for line in _LINE.finditer(text, floor, ceiling) if line.start() <= offset <= line.end()), None)
    in_line = _in_line(line[0], line.start(), language) if line else ()
    return [literal for literal in in_line if literal.start - literal.is_value <= offset <= literal.end]


def all_literals(text: str, language: str) -> Iterator[Literal]:
    for line in _LINE.finditer(text):
        if len(line[0]) <= 2 * _REACH:
            yield from _in_line(line[0], line.start(), language)


def _in_line(line: str, base: int, language: str) -> Iterator[Literal]:
    def literal(span: tuple[int, int], text: str, is_value: bool) -> Literal:
        return Literal(base + span[0], base + span[1], text, is_value)

    for string in _STRINGS.get(language, _STRINGS[""]).finditer(line):
        yield literal(string.span("body"), _unescaped(string, language), not _is_key(string, language))
    if language == "markdown":
        for target in _MARKDOWN_TARGET.finditer(line):
            yield literal(target.span("body"), unquote(target["body"]), True)
    if language == "yaml":
        items = _YAML_FLOW_ITEM.finditer(line) if re.search(r"(^|\s)[\[{]", line) else ()
        for scalar in filter(None, [_YAML_SCALAR.match(line), *items]):
            yield literal(scalar.span("body"), scalar["body"], True)
    for word in _WORD.finditer(line):
        # A full stop or Markdown's emphasis may cling to a word.
        name = word[0].rstrip(".:!?*").removeprefix("**") or word[0]
        start = word.start() + word[0].index(name)
        before = line[:start]
        is_argument = language == "shellscript" and "#" not in before and re.search(r"(=|--?[\w-]+\s+)$", before)
        yield literal((start, start + len(name)), name.replace("\\ ", " "), bool(is_argument))


def _unescaped(string: re.Match[str], language: str) -> str:
    body, parts = string["body"], string.groupdict()
    escapes = "r" not in parts["prefix"].lower() if language == "python" else parts["quote"] == '"'
    if escapes and "\\" in body:
        # JSON's escapes are those that Python, YAML and TOML share.
        with contextlib.suppress(ValueError):
            return str(json.loads('"' + body.replace("\\'", "'") + '"'))
    return body


def _is_key(string: re.Match[str], language: str) -> bool:
    before, after = string.string[: string.start()], string.string[string.end() :]
    if language in ("markdown", "shellscript"):
        return False
    return bool(re.match(r"\s*(:|=(?!=))", after) or re.search(r"[\w\])](\[|\.(get|pop)\()$", before[-8:]))
