"""`# weightlint:` comments in a user's code."""

import re

_COMMENT = re.compile(r"#\s*weightlint\s*:(.*)", re.IGNORECASE)
_IGNORE = re.compile(r"(?:^|\s)ignore(?:\s*\[([^\]]*)\]|\s|$)", re.IGNORECASE)


def comments_at(text: str, start: int, end: int) -> list[tuple[int, str]]:
    """Where and what the comments say, on the lines between two offsets and in the comment lines just above them."""
    start = text.rfind("\n", 0, start) + 1
    while start:
        above = text.rfind("\n", 0, start - 1) + 1
        if not text[above:start].lstrip().startswith("#"):
            break
        start = above
    end = text.find("\n", end)
    if end < 0:
        end = len(text)
    return [(comment.start(1), comment[1].rstrip()) for comment in _COMMENT.finditer(text, start, end)]


def is_ignored_at(text: str, start: int, end: int, code: str) -> bool:
    """A bare `ignore` covers every code."""
    for _, comment in comments_at(text, start, end):
        for codes in _IGNORE.findall(comment):
            if not codes or code in re.split(r"[\s,]+", codes.lower()):
                return True
    return False
