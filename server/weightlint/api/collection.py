"""A folder of many models: the checkpoints of a training run, or a library such as ComfyUI's."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from weightlint import adapters, formats
from weightlint.adapters.families import TITLES
from weightlint.api.checking.models import is_other_data
from weightlint.api.members import Member
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.names import NUMBERED_SHARD, TRAINING_STEMS
from weightlint.formats.shares import Tally
from weightlint.formats.training import kind_of, last_loss, model_tensors, training
from weightlint.matching.peft.locating import Base
from weightlint.matching.target import Target
from weightlint.project import workspace
from weightlint.records import has_error, serious
from weightlint.runtime import files, progress
from weightlint.runtime.cache import cached
from weightlint.soundness.examination import beyond_reading
from weightlint.soundness.verdict import Effort
from weightlint.wording import abbreviated, counted, file_size, listed, natural_order, quoted

#: A row waits for no build. Divergence spreads through a model within a step, so a small sample shows it.
_EFFORT = Effort(waits=False, sampled_tensors=64, loads_tokenizer=False)
#: The columns that are aligned to the right.
NUMERIC = ("Step", "Epoch", "Loss", "Parameters", "Size")
_STEP_IN_NAME = re.compile(r"(?:checkpoint|ckpt|step|iter)s?[-_=]?(\d{1,12})(?!\d)", re.IGNORECASE)


def member_paths(checkpoint: Checkpoint) -> list[Path]:
    """The models under a folder. Of one that is a model itself, only the checkpoints that led to it."""
    if checkpoint.path.startswith(formats.HUB_SCHEME) or not files.is_dir(checkpoint.path):
        return []
    top = Path(checkpoint.path)
    if checkpoint.format and formats.is_model_folder(top):
        folders = (top / name for name in files.entries(top) if _STEP_IN_NAME.fullmatch(name))
        return [folder for folder in folders if formats.is_model_folder(folder)]
    paths = list(_models_under(top))
    is_one_file = len(paths) == 1 and paths[0].parent == top and not files.is_dir(paths[0])
    return [] if is_one_file or paths == [top] else paths


def _models_under(top: Path) -> Iterator[Path]:
    model_folders: set[Path] = set()
    for folder in workspace.included(top):
        if not model_folders.isdisjoint(folder.path.parents) and not _STEP_IN_NAME.fullmatch(folder.path.name):
            continue
        names = [name for name in folder.names if name.lower().endswith(formats.WEIGHT_SUFFIXES)]
        if formats.is_model_folder(folder.path):
            model_folders.add(folder.path)
            yield folder.path
            continue
        first_shards: dict[str, str] = {}
        for name in sorted(names):
            first_shards.setdefault(NUMBERED_SHARD.sub("-N", name), name)
        for name in first_shards.values():
            if not name.lower().startswith(TRAINING_STEMS) and not is_other_data(folder.path / name):
                yield folder.path / name


def members(paths: Sequence[Path]) -> list[Member]:
    """Each folder's in the order of training, where there is one."""
    rows = []
    for done, path in enumerate(paths):
        progress.report("Reading models", done, len(paths))
        rows.append(_member(path))

    def order(row: Member) -> tuple[object, ...]:
        folder, name = os.path.split(row.path)
        is_last = row.step is None and row.epoch is None
        return natural_order(folder), is_last, row.step or 0, row.epoch or 0, natural_order(name)

    return sorted(rows, key=order)


@cached(4000)
def _member(path: Path) -> Member:
    checkpoint = formats.read(path)
    seen = formats.dequantized(checkpoint)
    adapter = adapters.detect(seen)
    findings = [*checkpoint.findings, *adapters.findings(seen), *beyond_reading(checkpoint, _EFFORT).findings]
    trained = training(seen, Tally(seen.tensors))
    in_name = _STEP_IN_NAME.search(path.name)
    member = Member(
        str(path),
        adapters.kind(adapter) if adapter else kind_of(seen, trained),
        sum(share.parameter_count for share in Tally(model_tensors(seen)).by_dtype()),
        checkpoint.size,
        tuple(adapter.families) if adapter else _families(seen),
        any(finding.code == "non-finite" for finding in findings),
        tuple(finding for finding in serious(findings) if workspace.is_shown(finding.code, finding.path)),
        step=int(in_name[1]) if in_name else None,
        loss=last_loss(checkpoint),
    )
    if trained:
        return replace(member, step=member.step if trained.step is None else trained.step, epoch=trained.epoch)
    return member


def _families(checkpoint: Checkpoint) -> tuple[str, ...]:
    stated = (checkpoint.config or {}).get("model_type") or checkpoint.metadata.get("general.architecture")
    if isinstance(stated, str):
        return (stated,)
    known = Base(Target({name: tensor.shape for name, tensor in checkpoint.tensors.items()})).architecture
    return tuple(known.families) if known else ()


def is_run(rows: Sequence[Member]) -> bool:
    """Whether they are one training's checkpoints."""
    counted_ones = [row for row in rows if row.step is not None or row.epoch is not None]
    is_one_folder = len({os.path.dirname(row.path) for row in rows}) == 1
    is_one_model = len({row.parameter_count for row in counted_ones if not has_error(row.findings)}) <= 1
    return is_one_folder and is_one_model and 2 * len(counted_ones) > len(rows)


def headline(rows: Sequence[Member]) -> str:
    size = file_size(sum(row.size for row in rows))
    if is_run(rows):
        span = f", from {moment(rows[0])} to {moment(rows[-1])}" if rows[1:] else ""
        return f"{counted(len(rows), 'checkpoint')}{span} · {size}"
    kinds = Counter(row.kind for row in rows).most_common()
    return f"{counted(len(rows), 'model')} · {size} · {listed(f'{kind} ({count:,})' for kind, count in kinds)}"


def health(rows: Sequence[Member]) -> str:
    """Such as "NaN from step 10; the last sound one is `checkpoint-8`."."""
    faulty = [row for row in rows if row.findings]
    first_diverged = next((place for place, row in enumerate(rows) if row.non_finite), None)
    if is_run(rows) and first_diverged is not None:
        sound = [row for row in rows[:first_diverged] if not has_error(row.findings)]
        last = f"the last sound one is {quoted(os.path.basename(sound[-1].path))}" if sound else "none before is sound"
        return f"NaN from {moment(rows[first_diverged])}; {last}."
    if faulty:
        codes = Counter(code for row in faulty for code in dict.fromkeys(finding.code for finding in row.findings))
        kinds = listed(f"{code} ({count:,})" for code, count in codes.most_common())
        return f"{len(faulty):,} of {len(rows):,} {'have' if faulty[1:] else 'has'} faults: {kinds}."
    if diverged := [row for row in rows if row.loss is not None and not math.isfinite(row.loss)]:
        return f"The logged loss is not finite at {moment(diverged[0])}, though the sampled weights are."
    return "No fault in their headers, and no NaN in a sample of their values."


def moment(row: Member) -> str:
    if row.step is not None:
        return f"step {row.step:,.12g}"
    return quoted(os.path.basename(row.path)) if row.epoch is None else f"epoch {round(row.epoch, 2):,.12g}"


def columns(rows: Sequence[Member], top: files.AnyPath) -> dict[str, list[str]]:
    """A table's cells by column, less the columns that say nothing. The cells hold text from the files."""
    table = {
        "Name": [Path(row.path).relative_to(top).as_posix() for row in rows],
        "Step": ["" if row.step is None else f"{row.step:,.12g}" for row in rows],
        "Epoch": ["" if row.epoch is None else f"{round(row.epoch, 2):,.12g}" for row in rows],
        "Loss": ["" if row.loss is None else f"{row.loss:.4g}".replace("nan", "NaN") for row in rows],
        "Kind": [row.kind for row in rows],
        "Family": [listed((TITLES.get(word, word) for word in row.families), 2, last="or") for row in rows],
        "Parameters": [abbreviated(row.parameter_count) if row.parameter_count else "" for row in rows],
        "Size": [file_size(row.size) for row in rows],
        "Health": [", ".join(dict.fromkeys(finding.code for finding in row.findings)) or "sound" for row in rows],
    }
    if is_run(rows):
        del table["Kind"], table["Family"]
    return {title: cells for title, cells in table.items() if any(cells)}
