"""The weights editor's view of a folder of many models, with a run's loss and drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from weightlint import formats
from weightlint.api import collection
from weightlint.api.members import Member
from weightlint.ide.panels import request
from weightlint.ide.views import Tone
from weightlint.ide.views.plots import Plot, Sample, lines
from weightlint.records import has_error
from weightlint.runtime import progress
from weightlint.runtime.cache import cached
from weightlint.soundness.drift import sampled_drift
from weightlint.wording import printable


@dataclass(frozen=True)
class MemberRow:
    uri: Path
    #: The first is its name, which is also the key of its points.
    cells: Sequence[str]
    #: Its faults' messages.
    tip: str
    tone: Tone | None


@dataclass(frozen=True)
class CollectionView:
    headline: str
    health: str
    titles: Sequence[str]
    numeric: Sequence[bool]
    rows: Sequence[MemberRow]
    loss: Plot | None


@request
def overview(uri: Path) -> CollectionView:
    members = _members(uri)
    table = collection.columns(members, uri)
    rows = []
    for place, member in enumerate(members):
        tone: Tone | None = None
        if member.findings:
            tone = "error" if has_error(member.findings) else "warning"
        tip = "\n".join(printable(finding.message) for finding in member.findings)
        rows.append(MemberRow(Path(member.path), [printable(cells[place]) for cells in table.values()], tip, tone))
    losses = [_sample(member, member.loss) for member in members if member.loss is not None]
    return CollectionView(
        printable(collection.headline(members)),
        printable(collection.health(members)),
        list(table),
        [title in collection.NUMERIC for title in table],
        rows,
        lines("Loss", {"": losses}) if losses[1:] and collection.is_run(members) else None,
    )


@request
def drift(uri: Path) -> Plot | None:
    """It reads values, so it is asked after the overview."""
    members = _members(uri)
    if not collection.is_run(members):
        return None
    samples = []
    for done, (earlier, later) in enumerate(pairwise(members)):
        progress.report("Measuring drift", done, len(members) - 1)
        if (change := _drift(earlier.path, later.path)) is not None:
            samples.append(_sample(later, 100 * change))
    return lines("Drift from the one before, in % (sampled)", {"": samples}) if samples else None


def _members(folder: Path) -> list[Member]:
    return collection.members(collection.member_paths(formats.read(folder)))


@cached(4000)
def _drift(earlier: str, later: str) -> float | None:
    return sampled_drift(formats.read(earlier), formats.read(later))


def _sample(member: Member, value: float) -> Sample:
    name = printable(Path(member.path).name)
    counter = member.epoch if member.step is None else member.step
    return Sample(name if counter is None else f"{counter:.12g}", value, key=name)
