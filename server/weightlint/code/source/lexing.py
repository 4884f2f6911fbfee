"""Where the strings and comments of Python text are, also if it does not parse."""

import re
from collections.abc import Iterator
from functools import lru_cache

_COMMENT = r"#[^\r\n]*"
_SHORT_STRING = r"""(?:"(?!"")(?:[^"\\\r\n]|\\.)*"|'(?!'')(?:[^'\\\r\n]|\\.)*')"""
#: One that is never closed runs to the end of the text.
_LONG_STRING = "|".join(
    rf"{quote}{{3}}[^{quote}\\]*(?:(?:\\.?|{quote}(?!{quote}{{2}}))[^{quote}\\]*)*(?:{quote}{{3}}|\Z)"
    for quote in "\"'"
)
STRING_OR_COMMENT = re.compile(f"{_COMMENT}|{_LONG_STRING}|{_SHORT_STRING}", re.DOTALL)

#: Plain text is searched for many times as fast as a choice of two.
_DOUBLE_QUOTES = re.compile('"""')
_TRIPLE_QUOTES = re.compile("\"\"\"|'''")
_ONE_LINE_OF_CODE = re.compile(rf"""(?:[^#"'\r\n]+|{_SHORT_STRING})*""")
_STRING_OR_REST_OF_LINE = re.compile(rf"(?P<string>{_LONG_STRING})|[^\r\n]*", re.DOTALL)


def long_strings(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each triple-quoted string. Only the lines that hold such quotes are looked into."""
    position = 0
    triple_quotes = _TRIPLE_QUOTES if "'''" in text else _DOUBLE_QUOTES
    while quotes := triple_quotes.search(text, position):
        line_break = text.rfind("\n", position, quotes.start())
        line_break = max(line_break, text.rfind("\r", max(position, line_break), quotes.start()))
        code = _ONE_LINE_OF_CODE.match(text, max(position, line_break + 1))
        assert code
        rest = _STRING_OR_REST_OF_LINE.match(text, code.end())
        assert rest
        if rest["string"]:
            yield rest.span()
        position = max(rest.end(), quotes.end())


@lru_cache(maxsize=8)
def without_long_strings(text: str) -> str:
    """The examples in docstrings are full of loads."""
    pieces = []
    position = 0
    for start, end in long_strings(text):
        pieces.append(text[position:start])
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


def blanked(text: str) -> str:
    """With spaces for comments and `0`s for strings, so that each offset stays. A string's line ends go too."""

    def blank(token: re.Match[str]) -> str:
        filler = " " if token[0].startswith("#") else "0"
        return filler * len(token[0])

    return STRING_OR_COMMENT.sub(blank, text)
