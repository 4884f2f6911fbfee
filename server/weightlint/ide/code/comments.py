"""Where a `# weightlint:` comment can go: never in a string, and never after a backslash."""

import re

from weightlint.code.editing import edits
from weightlint.code.editing.fixes import newline
from weightlint.code.results import Edit, Span
from weightlint.project.comments import comments_at

_LINE = re.compile(r"(?P<indent>[ \t]*)[^\r\n]*")
_IGNORED = re.compile(r"#\s*weightlint:\s*ignore\[[^\]]*")


def ignoring(code: str, place: Span, text: str) -> Edit | None:
    """At the end of the place's first line, or else above it or its statement."""
    line = _line_at(text, place.start)
    comment = f"# weightlint: ignore[{code}]"
    if ignored := _IGNORED.search(text, *line.span()):
        at_end = Edit(Span(place.path, ignored.end(), ignored.end()), f", {code}")
    else:
        end = line.start() + len(line[0].rstrip())
        at_end = Edit(Span(place.path, end, end), f"  {comment}")
    if edits.is_only_comment(at_end, text):
        return at_end
    if edit := above(place, text, comment):
        return edit
    # The end of its last line is all that is left for a compound statement's header.
    end = _line_at(text, place.end).end()
    at_end = Edit(Span(place.path, end, end), f"  {comment}")
    return at_end if edits.is_only_comment(at_end, text) else None


def above(place: Span, text: str, comment: str) -> Edit | None:
    """On a line of its own, where the analysis looks for the comments about a place."""
    starts = [place.start]
    if statement := edits.simple_statement_around(place, text):
        starts.insert(0, statement.start)
    for start in starts:
        line = _line_at(text, start)
        edit = Edit(Span(place.path, line.start(), line.start()), line["indent"] + comment + newline(text))
        if edits.is_only_comment(edit, text):
            return edit
    return None


def binding(name: str) -> str:
    if re.search(r"""\s#|\signore\b|^["'\s]|\s$""", name, re.IGNORECASE):
        name = f"'{name}'" if '"' in name else f'"{name}"'
    return f"# weightlint: path={name}"


def is_bound(statement: Span, text: str) -> bool:
    return any(re.search(r"\bpath\s*=", comment) for _, comment in comments_at(text, statement.start, statement.end))


def _line_at(text: str, offset: int) -> re.Match[str]:
    return next(_LINE.finditer(text, text.rfind("\n", 0, offset) + 1))
