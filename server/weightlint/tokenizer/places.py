"""Where a setting, or a spot in a template, stands in its file."""

import json
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from weightlint.code_names import FindingCode
from weightlint.records import Finding, Severity
from weightlint.runtime import files
from weightlint.tokenizer.folder import CONFIG, TOKEN_MAP, read_config

_JSON_PART = re.compile(r'("(?:[^"\\]+|\\.)*")(\s*:)?|[{}]')
_JSON_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.")


class Place(NamedTuple):
    path: Path
    line: int | None = None
    column: int | None = None

    def finding(self, code: FindingCode, severity: Severity, message: str) -> Finding:
        return Finding(code, severity, message, str(self.path), self.line, self.column)


def at_offset(path: Path, text: str, offset: int) -> Place:
    return Place(path, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


def at_key(path: Path, key: str) -> Place:
    """The outermost key of that name in a JSON file, else the file, else its folder."""
    if not files.is_file(path):
        return Place(path.parent)
    text, depth, found = files.read_text(path), 0, []
    for part in _JSON_PART.finditer(text):
        depth += (part[0] == "{") - (part[0] == "}")
        if part[2] and part[1] == f'"{key}"':
            found.append((depth, part.start()))
    return at_offset(path, text, min(found)[1]) if found else Place(path)


def at_token_setting(folder: Path, key: str) -> Place:
    """In the file whose setting wins."""
    in_map = "added_tokens_decoder" not in read_config(folder / CONFIG) and key in read_config(folder / TOKEN_MAP)
    return at_key(folder / (TOKEN_MAP if in_map else CONFIG), key)


def in_string(path: Path, value: str, offset: int = 0) -> Place:
    """A character of a string that a JSON file holds, escapes and all."""
    text = files.read_text(path)
    for part in _JSON_PART.finditer(text):
        if part[1] and len(part[1]) > len(value) and json.loads(part[1]) == value:
            character = next(islice(_JSON_CHARACTER.finditer(part[1], 1), offset, None), None)
            return at_offset(path, text, part.start() + (character.start() if character else 0))
    return Place(path)
