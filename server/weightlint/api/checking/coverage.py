"""What a check examined, and what it left out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Checked:
    weight_files: int
    tokenizers: int
    #: Python files and notebooks.
    scripts: int


@dataclass(frozen=True)
class Skipped:
    """A model file or script that was not examined, or a folder that may hold some."""

    path: str
    #: One or more sentences.
    reason: str
