"""Where code lives, and its text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Project:
    #: The workspace's root, then any extra ones. Relative paths and imports are tried against each.
    roots: tuple[Path, ...]
    #: Unsaved text by absolute path; a notebook's is its cells, joined.
    buffers: Mapping[str, str] = field(default_factory=dict)
