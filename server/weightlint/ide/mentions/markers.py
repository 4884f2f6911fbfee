"""Which special token is under the cursor, and which tokenizer it is meant for."""

from itertools import islice
from pathlib import Path

from weightlint import tokenizer
from weightlint.ide.mentions.literals import Literal, literals_at
from weightlint.ide.mentions.paths import DocumentLocation, named_models
from weightlint.ide.mentions.token_hover import BRACKETED, describe_token
from weightlint.runtime.walk import walk

_REACH = 100
_FOLDERS_SEARCHED = 500


def marker_at(text: str, offset: int, language: str) -> Literal | None:
    for match in BRACKETED.finditer(text, max(0, offset - _REACH), offset + _REACH):
        if match.start() <= offset < match.end():
            # In Python, `a < b > c` and `rows[INDEX]` are code.
            strings = literals_at(text, offset, language)
            if language != "python" or "|" in match[0] or any(match[0] in string.text for string in strings):
                return Literal(*match.span(), match[0], True)
    return None


def describe(marker: str, text: str, language: str, place: DocumentLocation, active: Path | None) -> str | None:
    """For the tokenizer that the document belongs to, the user's choice, or the one that it names or that there is."""
    if place.document and tokenizer.is_tokenizer_file(place.document):
        return describe_token(place.document, marker)
    if active:
        return describe_token(active, marker)
    named = (tokenizer.folder_of(path) for _, path in named_models(text, language, place))
    nearby = (folder.path for root in place.roots for folder in islice(walk(root), _FOLDERS_SEARCHED))
    if folder := next(filter(tokenizer.is_tokenizer_folder, named), None):
        return describe_token(folder, marker)
    candidates = list(filter(tokenizer.is_tokenizer_folder, nearby))
    return describe_token(candidates[0], marker) if len(candidates) == 1 else None
