"""A tokenizer folder: its encodings, its chat prompts and its faults, as the installed transformers sees them.

The server and the template worker import this as they start, so the rest is imported on first use.
"""

from typing import TYPE_CHECKING

from weightlint.records import Finding, WeightlintError
from weightlint.runtime.files import AnyPath
from weightlint.tokenizer.folder import folder_of, is_tokenizer_file, is_tokenizer_folder

if TYPE_CHECKING:
    from weightlint.tokenizer.glance import Overview

__all__ = ["findings", "folder_of", "is_tokenizer_file", "is_tokenizer_folder", "overview"]


def findings(path: AnyPath) -> list[Finding]:
    """What `check` reports for a folder, or for the folder of a file. Paths start as `path` does."""
    from weightlint.tokenizer.checks import check

    try:
        return check(folder_of(path))
    except WeightlintError:
        return list(overview(path).findings)  # A missing library is no fault of the folder's.


def overview(path: AnyPath) -> "Overview":
    """For a hover card: at once, and with the standard library alone."""
    from weightlint.tokenizer.glance import glance

    return glance(folder_of(path))
