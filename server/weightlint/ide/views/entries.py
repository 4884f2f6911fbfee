"""The side bar's row for one model, adapter or tokenizer."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from weightlint import formats, tokenizer
from weightlint.adapters.detection import spread
from weightlint.api.checking.models import is_other_data
from weightlint.api.inspection import Inspection, facts, headline, summarize
from weightlint.formats.names import TRAINING_STEMS, display_name
from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.wording import counted, file_size, parameters, printable

Group = Literal["models", "adapters", "tokenizers"]

_CACHED_ROWS = 8000


@dataclass(frozen=True)
class Entry:
    uri: Path
    label: str
    description: str
    tooltip: str
    group: Group
    severity: Literal["error", "warning"] | None


class Weights(NamedTuple):
    #: None for a file that only shares its suffix with weights.
    entry: Entry | None
    #: The files that the entry speaks for, such as a folder's index and shards, also those that are missing.
    covered: frozenset[str] = frozenset()
    file_count: int = 1


@cached(_CACHED_ROWS)
def read_weights(path: Path, top: Path) -> Weights:
    """A weight file, a shard index or a model folder. `top` is the folder from which its place is given."""
    if not files.exists(path):
        if not path.is_symlink():  # It was deleted after its folder was listed.
            return Weights(None)
        return Weights(_entry(path, top, "models", [], [], formats.read(path).findings))
    with files.recording() as stamps:
        if not path.name.lower().startswith(TRAINING_STEMS) and is_other_data(path):
            return Weights(None)
        summary = summarize(path)
    lines = [summary.kind, headline(summary)]
    for label, text in facts(summary):
        lines.append(f"{label}: {text}")
    group: Group = "adapters" if summary.adapter else "models"
    entry = _entry(path, top, group, [_trait(summary), file_size(summary.size)], lines, summary.findings)
    return Weights(entry, frozenset(stamps), len(summary.files) or 1)


@cached(_CACHED_ROWS)
def is_broken(path: Path) -> bool:
    return any(finding.severity == "error" for finding in formats.read(path).findings)


@cached(_CACHED_ROWS)
def read_tokenizer(folder: Path, top: Path) -> Entry:
    overview = tokenizer.overview(folder)
    length = counted(overview.length, "token") if overview.length else ""
    return _entry(folder, top, "tokenizers", [length], [overview.class_name or "", length], overview.findings)


def _trait(summary: Inspection) -> str:
    if not summary.adapter:
        return parameters(summary.parameter_count) if summary.tensor_count else ""
    algorithm = summary.kind.removesuffix(" adapter")
    return f"{algorithm} rank {spread(summary.adapter.ranks)}" if summary.adapter.ranks else algorithm


def _entry(
    path: Path, top: Path, group: Group, traits: list[str], lines: list[str], findings: Sequence[Finding]
) -> Entry:
    errors = [finding for finding in findings if finding.severity == "error"]
    warnings = [finding for finding in findings if finding.severity == "warning"]
    inside = path.relative_to(top)
    place = "" if len(inside.parts) < 2 or "snapshots" in inside.parts else os.fspath(inside.parent)
    description = " · ".join(filter(None, [place, errors[0].code if errors else "", *traits]))
    messages = [finding.message for finding in (errors + warnings)[:3]]
    tooltip = "\n".join(printable(line) for line in [str(inside), *lines, *messages] if line)
    severity: Literal["error", "warning"] | None = None
    if errors or warnings:
        severity = "error" if errors else "warning"
    return Entry(path, printable(display_name(path)), printable(description), tooltip, group, severity)
