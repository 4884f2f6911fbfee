"""Where code lives: a file's text, and the file that an import names."""

import io
import os
import sys
import tokenize
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from weightlint.formats import limits
from weightlint.project import notebook
from weightlint.project.census import census
from weightlint.runtime import files

#: A larger source or config is generated data, and is left unread.
MAX_TEXT_BYTES = 4 * 2**20
#: A package with more is an index of a whole library, and is not searched.
MAX_STAR_IMPORTS = 24
MAX_SCRIPTS_IN_FULL = 1000
#: These mean the library that the tables describe, even where its source lies under a root.
LIBRARIES = frozenset({"torch", "safetensors", "transformers", "peft", "diffusers", "omegaconf", "hydra", "yaml"})


class Undecodable(Exception):
    """Python itself cannot decode the script."""


@dataclass(frozen=True, eq=False)
class Project:
    """The code at one moment. Analyses that share a project share work; make a new one when a file may have changed."""

    #: The workspace's root, then any extra ones. Relative paths and imports are tried against each.
    roots: tuple[Path, ...]
    #: Unsaved text by absolute path; a notebook's is its cells, joined.
    buffers: Mapping[str, str] = field(default_factory=dict)

    def text(self, path: str) -> str | None:
        found = files.stamp(path)
        if path in self.buffers:
            return self.buffers[path]
        is_notebook = notebook.is_notebook(path)
        if not found or found.size > (limits.NOTEBOOK_BYTES.most if is_notebook else MAX_TEXT_BYTES):
            return None
        try:
            text = read_source(path)
        except (OSError, Undecodable):
            return None
        return notebook.source(text) if is_notebook else text

    def is_skimmed(self, script: str) -> bool:
        """Where there are no weights to meet, or very many scripts, only code that names a file repays following."""
        return os.path.dirname(script) not in self._folders_in_full

    @cached_property
    def _folders_in_full(self) -> set[str]:
        """A root speaks only for the scripts that it counted, and so not for those in its virtual environment."""
        surveys = [census(root) for root in self.roots]
        # A root without scripts is there for its weights.
        has_store = any(weights and not any(scripts.values()) for weights, scripts in surveys)
        return {
            folder
            for weights, scripts in surveys
            if (weights or has_store) and sum(scripts.values()) <= MAX_SCRIPTS_IN_FULL
            for folder in scripts
        }

    def import_folders(self, script: str) -> list[str]:
        """What `sys.path` is likely to hold when the script runs or is imported."""
        outside = folder = os.path.dirname(script)
        while files.is_file(os.path.join(outside, "__init__.py")) and outside != os.path.dirname(outside):
            outside = os.path.dirname(outside)
        roots = [os.fspath(place) for root in self.roots for place in (root, root / "src")]
        return [outside, folder, *roots]


def read_source(path: files.AnyPath) -> str:
    """A script as its coding line says, and any other file as UTF-8. Line ends stay as they are."""
    if not os.fspath(path).lower().endswith(".py"):
        return files.read_text(path)
    data = files.read_bytes(path)
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding, errors="replace")
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise Undecodable(str(error)) from None


def find_module(name: str, level: int, importer: str, folders: Iterable[str]) -> str | None:
    """The `.py` file for `from <level dots><name> import`; in a package without `__init__.py`, where that would be."""
    if level:
        folders = [os.path.normpath(os.path.join(importer, *[os.pardir] * level))]
    elif (top := name.partition(".")[0]) in LIBRARIES or top in sys.stdlib_module_names:
        return None
    stems = [os.path.join(folder, *filter(None, name.split("."))) for folder in dict.fromkeys(folders)]
    for stem in stems:
        for path in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
            if (level or path != importer) and files.is_file(path):
                return path
    return next((os.path.join(stem, "__init__.py") for stem in stems if files.is_dir(stem)), None)
