"""The side bar's row for one model, adapter or tokenizer."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from weightlint import adapters, formats, tokenizer
from weightlint.adapters.detection import spread
from weightlint.api.checking.models import is_other_data
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.names import TRAINING_STEMS, display_name
from weightlint.formats.shares import Tally
from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.soundness.examination import beyond_reading
from weightlint.soundness.verdict import GLANCE
from weightlint.wording import counted, file_size, parameters, printable

Group = Literal["models", "adapters", "tokenizers"]

_CACHED_ROWS = 8000


@dataclass(frozen=True)
class Entry:
    uri: Path
    label: str
    description: str
    #: Its path and its faults.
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
        return Weights(_entry(path, top, "models", [], formats.read(path).findings))
    with files.recording() as stamps:
        if not path.name.lower().startswith(TRAINING_STEMS) and is_other_data(path):
            return Weights(None)
        main = _without_alphas(formats.read(path))
        whole = formats.bundled(main)
        adapter = adapters.detect(main)
        findings = [*whole.findings, *adapters.findings(main)]
    if files.is_dir(path) or main.is_gguf:
        findings += beyond_reading(main, GLANCE).findings
    group: Group = "adapters" if adapter else "models"
    trait = _adapter_trait(adapter) if adapter else _model_trait(whole)
    entry = _entry(path, top, group, [trait, file_size(whole.size)], findings)
    return Weights(entry, frozenset(stamps), len(whole.files) or 1)


def _without_alphas(checkpoint: Checkpoint) -> Checkpoint:
    """A row shows no alpha, and where they lie between the matrices, each of hundreds costs a read."""
    tensors = dict(checkpoint.tensors)
    for name, tensor in checkpoint.tensors.items():
        if name.endswith(".alpha"):
            tensors[name] = tensor._replace(storage=None)
    return replace(checkpoint, tensors=tensors)


@cached(_CACHED_ROWS)
def is_broken(path: Path) -> bool:
    return any(finding.severity == "error" for finding in formats.read(path).findings)


@cached(_CACHED_ROWS)
def read_tokenizer(folder: Path, top: Path) -> Entry:
    overview = tokenizer.overview(folder)
    length = counted(overview.length, "token") if overview.length else ""
    return _entry(folder, top, "tokenizers", [length], overview.findings)


def _model_trait(checkpoint: Checkpoint) -> str:
    shares = Tally(checkpoint.tensors).by_dtype()
    return parameters(sum(share.parameter_count for share in shares)) if checkpoint.tensors else ""


def _adapter_trait(adapter: adapters.Adapter) -> str:
    algorithm = adapters.kind(adapter).removesuffix(" adapter")
    return f"{algorithm} rank {spread(adapter.ranks)}" if adapter.ranks else algorithm


def _entry(path: Path, top: Path, group: Group, traits: list[str], findings: Sequence[Finding]) -> Entry:
    errors = [finding for finding in findings if finding.severity == "error"]
    warnings = [finding for finding in findings if finding.severity == "warning"]
    inside = path.relative_to(top)
    place = "" if len(inside.parts) < 2 or "snapshots" in inside.parts else os.fspath(inside.parent)
    description = " · ".join(filter(None, [place, errors[0].code if errors else "", *traits]))
    messages = [finding.message for finding in (errors + warnings)[:3]]
    tooltip = "\n".join(printable(line) for line in [str(inside), *messages])
    severity: Literal["error", "warning"] | None = None
    if errors or warnings:
        severity = "error" if errors else "warning"
    return Entry(path, printable(display_name(path)), printable(description), tooltip, group, severity)
