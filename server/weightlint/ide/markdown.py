"""Markdown in which text from a file stays text."""

import json
import re
from urllib.parse import quote

from weightlint.wording import printable, quoted

#: A name from a file, as a code span.
code = quoted

_CODE_SPAN_OR_MARKUP = re.compile(r"((?<!`)(`+)(?!`).+?(?<!`)\2(?!`))|[\\`*_\[\]<>&~|#$@]|:(?=//)|(?<=www)\.")
#: A code span, an escaped character, a link, and the marks of bold text.
_MARKUP = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|\\(?P<escaped>\W|_)|\[(?P<label>[^]\n]*)\]\([^)\s]*\)|\*\*")


def plain_text(text: str) -> str:
    """Our Markdown for a client that shows none. Code spans stay, as they do in messages."""

    def replacement(markup: re.Match[str]) -> str:
        if markup[1]:
            return markup[0]
        return markup["escaped"] or markup["label"] or ""

    return _MARKUP.sub(replacement, text)


def sentence(message: str) -> str:
    """A message on one line, with its code spans kept and all other markup escaped."""
    return _CODE_SPAN_OR_MARKUP.sub(lambda match: match[1] or f"\\{match[0]}", printable(message))


def command_uri(command: str, *arguments: object) -> str:
    # VS Code decodes the query more than once, so a URI argument's own escapes travel as JSON's.
    query = json.dumps(arguments).replace("%", r"\u0025")
    return f"command:{command}?{quote(query, safe='')}"


def command_link(label: str, command: str, *arguments: object) -> str:
    return f"[{label}]({command_uri(command, *arguments)})"
