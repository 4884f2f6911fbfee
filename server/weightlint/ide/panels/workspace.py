"""The side bar's list of the workspace's models, adapters and tokenizers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from weightlint import formats, tokenizer
from weightlint.adapters.detection import spread
from weightlint.api.checking.models import is_other_data
from weightlint.api.inspection import facts, headline, summarize
from weightlint.code.workspace import MAX_FOLDERS, included
from weightlint.formats.names import NUMBERED_SHARD, TRAINING_STEMS, display_name
from weightlint.ide.panels import request
from weightlint.records import Finding
from weightlint.runtime import files, progress
from weightlint.runtime.cache import cached
from weightlint.runtime.walk import Folder
from weightlint.wording import counted, file_size, parameters, printable

Group = Literal["models", "adapters", "tokenizers"]

_MOST_ENTRIES = 2000
#: A data set of cached latents is thousands of `.pt` files, which must not crowd out the models.
_MOST_IN_A_FOLDER = 200


@dataclass(frozen=True)
class Entry:
    uri: Path
    label: str
    description: str
    tooltip: str
    group: Group
    severity: Literal["error", "warning"] | None


@dataclass(frozen=True)
class Catalog:
    models: list[Entry]
    #: Whether a limit cut the list short.
    truncated: bool


@request
def models(roots: list[Path]) -> Catalog:
    found: dict[tuple[Group, Path], Entry] = {}
    truncated = False
    for root in roots:
        folders = included(root)
        for number, folder in enumerate(islice(folders, MAX_FOLDERS)):
            progress.report("Listing models", number, 0)
            entries = _entries(folder, root.parent if len(roots) > 1 else root)
            room = min(_MOST_IN_A_FOLDER, _MOST_ENTRIES - len(found))
            found |= {(entry.group, entry.uri): entry for entry in islice(entries, room)}
            truncated |= next(entries, None) is not None
        truncated |= next(folders, None) is not None
    return Catalog(list(found.values()), truncated)


def _entries(folder: Folder, top: Path) -> Iterator[Entry]:
    """A model folder speaks for its weights, and an index for its shards."""
    indexes = list(filter(formats.is_shard_index, folder.names))
    names = [name for name in folder.names if name.lower().endswith(formats.WEIGHT_SUFFIXES)]
    if tokenizer.is_tokenizer_folder(folder.path):
        yield _tokenizer_entry(folder.path, top)
    paths = [folder.path / name for name in indexes + names]
    if formats.is_model_folder(folder.path):
        paths = [folder.path, *(path for path in paths if not path.name.startswith(TRAINING_STEMS))]
    spoken_for: set[str] = set()
    for path in paths:
        is_part = str(path) in spoken_for or (spoken_for and (path.name in indexes or NUMBERED_SHARD.search(path.name)))
        if not is_part and (found := _weights_entry(path, top)):
            spoken_for.update(found[1])
            yield found[0]


@cached(4 * _MOST_ENTRIES)
def _weights_entry(path: Path, top: Path) -> tuple[Entry, tuple[str, ...]] | None:
    """With the files that it covers."""
    if not files.exists(path) or is_other_data(path):
        return None
    summary = summarize(path)
    if summary.adapter:
        ranks = f" rank {spread(summary.adapter.ranks)}" if summary.adapter.ranks else ""
        trait = summary.kind.removesuffix(" adapter") + ranks
    else:
        trait = parameters(summary.parameter_count) if summary.tensor_count else ""
    lines = [summary.kind, headline(summary), *(f"{label}: {text}" for label, text in facts(summary))]
    traits = [trait, file_size(summary.size)]
    entry = _entry(path, top, "adapters" if summary.adapter else "models", traits, lines, summary.findings)
    return entry, summary.files


@cached(_MOST_ENTRIES)
def _tokenizer_entry(folder: Path, top: Path) -> Entry:
    seen = tokenizer.overview(folder)
    length = counted(seen.length, "token") if seen.length else ""
    return _entry(folder, top, "tokenizers", [length], [seen.class_name or "", length], seen.findings)


def _entry(
    path: Path, top: Path, group: Group, traits: list[str], lines: list[str], findings: Sequence[Finding]
) -> Entry:
    errors, warnings = ([each for each in findings if each.severity == level] for level in ("error", "warning"))
    inside = path.relative_to(top)
    place = "" if len(inside.parts) < 2 or "snapshots" in inside.parts else os.fspath(inside.parent)
    faults = (errors + warnings)[:3]
    description = " · ".join(filter(None, [place, faults[0].code if errors else "", *traits]))
    tooltip = "\n".join(printable(line) for line in [str(inside), *lines, *(each.message for each in faults)] if line)
    severity: Literal["error", "warning"] | None = "error" if errors else "warning" if warnings else None
    return Entry(path, printable(display_name(path)), printable(description), tooltip, group, severity)
