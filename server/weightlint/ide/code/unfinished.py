"""The Python string under the cursor, closed if it is still being typed, so that its statement parses."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""\#[^\r\n]*|(?P<long>"{3}|'{3})(?:\\.|.)*?(?:(?P=long)|\Z)"""
    r"""|(?P<quote>["'])(?:\\.|(?!(?P=quote))[^\\\r\n])*(?P<closed>(?P=quote))?|(?P<bracket>[][(){}])""",
    re.DOTALL,
)
_BLOCK_HEADER = re.compile(r"\s*(async\s+)?(with|if|elif|for|while)\b")
_LINE_REST = re.compile(r"[^\r\n#]*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class String(NamedTuple):
    #: Its content in the text as it is.
    start: int
    end: int
    quote: str
    #: The whole text, with the statement finished.
    finished: str
    #: The quotes that the user has yet to type.
    opening: str = ""
    closing: str = ""

    def written(self, name: str) -> str:
        """A name as this string's content."""
        escaped = name.replace("\\", "\\\\").replace(self.quote, f"\\{self.quote}")
        if not escaped.isprintable():
            escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in escaped)
        return f"{self.opening}{escaped}{self.closing}"


def string_at(text: str, offset: int) -> String | None:
    """Also right after `[`, where a string could begin."""
    opened: list[str] = []
    for token in _TOKEN.finditer(text, _recent_start(text, offset)):
        if token.start() >= offset:
            break
        if token["bracket"]:
            _nest(opened, token[0])
        elif token["quote"] and token["closed"] and offset < token.end():
            return String(token.start() + 1, token.end() - 1, token["quote"], _finish(text, token.end(), "", opened))
        elif (quote := token["quote"]) and not token["closed"] and offset <= token.end():
            return String(token.start() + 1, offset, quote, _finish(text, offset, quote, opened), closing=quote)
        elif offset <= token.end() and not token["quote"]:
            return None
    if text[offset - 1 : offset] == "[" and text[offset : offset + 1] in ("]", "\r", "\n", ""):
        return String(offset, offset, '"', _finish(text, offset, '""', opened), '"', '"')
    return None


def _recent_start(text: str, offset: int) -> int:
    """A top-level statement before the offset, which spares a long file's earlier tokens."""
    start = max(0, *(text.rfind(f"\n{word} ", 0, offset) for word in ("def", "class", "import")))
    is_in_string = text.count('"""', 0, start) % 2 or text.count("'''", 0, start) % 2
    return 0 if is_in_string else start


def _nest(opened: list[str], bracket: str) -> None:
    if bracket in _CLOSERS:
        opened.append(_CLOSERS[bracket])
    elif opened:
        opened.pop()


def _finish(text: str, offset: int, quotes: str, opened: list[str]) -> str:
    """Adds the quotes, those of the `opened` brackets that the rest never closes, and a block's body."""
    after: list[str] = []
    unclosed, missing = list(opened), ""
    for token in _TOKEN.finditer(text, offset):
        if not unclosed:
            break
        if token["bracket"] and (after or token[0] in _CLOSERS):
            _nest(after, token[0])
        elif token["bracket"] and token[0] in unclosed:
            while (closer := unclosed.pop()) != token[0]:
                missing += closer
    if not (quotes or missing or unclosed):
        return text
    end = offset + len(_LINE_REST.findall(text[offset : offset + 1000])[0])
    line = text[text.rfind("\n", 0, offset) + 1 : end]
    body = ": pass" if _BLOCK_HEADER.match(line) and not line.rstrip().endswith((":", ",")) else ""
    return text[:offset] + quotes + missing + text[offset:end] + "".join(reversed(unclosed)) + body + text[end:]
