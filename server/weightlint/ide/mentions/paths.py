"""Which model, if any, a piece of text names."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from weightlint import formats, tokenizer
from weightlint.formats.hub import cached_snapshot
from weightlint.ide.mentions.literals import Literal, all_literals
from weightlint.project.settings import settings_for
from weightlint.records import UsageError
from weightlint.runtime import files

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_ROOT_VARIABLE = re.compile(r"^\$(?:\{workspaceFolder\}|\{PWD\}|PWD)/")
_HOME_VARIABLE = re.compile(r"^\$(?:\{HOME\}|\{userHome\}|HOME)/")
#: A URL, a pattern, a template, a bare suffix, a command or a sentence.
_NO_ONE_FILE = re.compile(r"://|[*?{}$%<>|\n]|^[._-][\w.]*$|\s-|^[A-Z][a-z]+ | [^/\\]* ")
_SEPARATOR = re.compile(r"[./\\]")
_MAX_PATH = 1024
_MAX_LINKED_TEXT = 1_000_000


@dataclass(frozen=True)
class DocumentLocation:
    """Where a document is, and so what its relative paths may be relative to."""

    document: Path | None
    roots: tuple[Path, ...]

    def bases(self) -> list[Path]:
        """Its own workspace folder comes first, as scripts are run from there."""
        if not self.document:
            return list(self.roots)
        own = sorted((root for root in self.roots if self.document.is_relative_to(root)), reverse=True)
        extra: tuple[Path, ...] = ()
        with contextlib.suppress(UsageError):  # Diagnostics report broken settings.
            extra = settings_for(self.document.parent).roots
        return list(dict.fromkeys([*own, self.document.parent, *extra, *self.roots]))


def has_weight_suffix(name: str) -> bool:
    return name.lower().endswith(formats.WEIGHT_SUFFIXES) or formats.is_shard_index(name)


def resolve(literal: Literal, bases: list[Path]) -> Path | None:
    """The weight file, model folder or tokenizer folder that the text names."""
    name = _ROOT_VARIABLE.sub("./", _HOME_VARIABLE.sub("~/", literal.text))
    if not (literal.is_value or _SEPARATOR.search(name)) or not name.strip("./\\~ ") or len(name) > _MAX_PATH:
        return None
    named = Path(os.path.expanduser(name))
    # On Windows, merely looking at a share that a document names would send it the user's credentials.
    if named.drive.startswith("\\\\") and all(base.drive != named.drive for base in bases):
        return None
    for path in [named] if named.is_absolute() else (base / named for base in bases):
        if _is_model(path):
            return path
    return cached_snapshot(name) if _HUB_ID.fullmatch(name) else None


def names_a_weight_file(literal: Literal) -> bool:
    """Whether the text is worth a word where no such file exists."""
    return literal.is_value and has_weight_suffix(literal.text) and not _NO_ONE_FILE.search(literal.text)


def named_models(text: str, language: str, place: DocumentLocation) -> list[tuple[Literal, Path]]:
    """Every model that a document names."""
    mentions: list[tuple[Literal, Path]] = []
    known: dict[tuple[str, bool], Path | None] = {}
    bases = place.bases()
    for literal in all_literals(text, language) if len(text) <= _MAX_LINKED_TEXT else ():
        key = literal.text, literal.is_value
        if key not in known:
            known[key] = resolve(literal, bases)
        # Readings overlap only within a line, so the last few are enough to look at.
        if (path := known[key]) and not any(
            old.start < literal.end and literal.start < old.end for old, _ in mentions[-20:]
        ):
            mentions.append((literal, path))
    return mentions


def _is_model(path: Path) -> bool:
    if files.is_dir(path):
        return formats.is_model_folder(path) or tokenizer.is_tokenizer_folder(path)
    return files.exists(path) and (has_weight_suffix(path.name) or tokenizer.is_tokenizer_file(path))
