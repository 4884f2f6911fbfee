"""`diff`: what changed between two checkpoints."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from weightlint.formats import coverage, data
from weightlint.formats.checkpoint import Checkpoint, Node, Plain, Tensor
from weightlint.formats.names import display_name
from weightlint.matching import key_rules
from weightlint.matching.entries import leaves
from weightlint.records import Finding, has_error, serious
from weightlint.runtime.files import AnyPath
from weightlint.values import layers, narration, non_finite, sources, text
from weightlint.values.changes import Distance
from weightlint.values.outcomes import Outcomes, differing_side_files, outcomes_of
from weightlint.values.settings import OtherChange, changed_scales, changed_settings
from weightlint.wording import quoted, shape_text, short_dtype


@dataclass(frozen=True)
class Change:
    name: str
    #: The largest difference. Infinite where `non_finite` is not 0; None where the bytes are not plain numbers.
    max_abs: float | None
    #: The norm of the difference over the norm of A's values; infinite where those are all zero.
    relative: float | None
    #: Elements that differ and are NaN or infinite on a side.
    non_finite: int


@dataclass(frozen=True)
class Uncompared:
    name: str
    reason: str


@dataclass(frozen=True)
class Difference:
    """Names are B's, and A's once the rules are applied."""

    summary: str
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    reshaped: tuple[str, ...] = ()
    changed: tuple[Change, ...] = ()
    unchanged: int = 0
    unread: tuple[Uncompared, ...] = ()
    #: Rules, to give in place of the present ones, under which more names match.
    suggested_rules: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    #: What differs outside the tensors and changes behavior.
    other_changes: tuple[OtherChange, ...] = ()
    #: The verdict: everything on both sides was compared and is equal, and neither side has an error.
    identical: bool = False


class Comparison(NamedTuple):
    """A difference with the tensors behind it, for those who draw it."""

    difference: Difference
    old: Mapping[str, Tensor]
    new: Mapping[str, Tensor]
    distances: Mapping[str, Distance]

    def side_by_side(self, name: str) -> str:
        """`bf16 [4, 8] → bf16 [8, 8]`."""
        sides = (side[name] for side in (self.old, self.new) if name in side)
        return " → ".join(dict.fromkeys(f"{short_dtype(side.dtype)} {shape_text(side.shape)}" for side in sides))


def diff(a: AnyPath, b: AnyPath, rules: Iterable[str] = (), filter: str | None = None) -> Difference:
    """Compares values, whatever the formats and dtypes. `rules` rename A's keys; the glob `filter` picks names."""
    return comparison(a, b, rules, filter).difference


def comparison(
    a: AnyPath, b: AnyPath, rules: Iterable[str] = (), filter: str | None = None, remember: bool = False
) -> Comparison:
    """`remember` keeps the distances on disk, for as long as the files stay the same."""
    parsed = key_rules.parse(rules)
    with data.unchanging():
        first, second = sources.read(a), sources.read(b)
        findings = list(dict.fromkeys(serious([*first.findings, *second.findings])))
        if first.root is None or second.root is None:
            summary = f"Nothing was compared: {quoted((second if first.root else first).path)} cannot be read."
            return Comparison(Difference(summary, findings=tuple(findings)), {}, {}, {})
        entries: Mapping[str, object] | Node = first.root
        if parsed:
            applied = key_rules.apply(parsed, first.root)
            entries, old = applied.entries, _renamed_contents(first, applied.entries)
            findings += applied.findings(first.path)
        else:
            old = coverage.contents(first)
        outcomes = outcomes_of(old, coverage.contents(second), filter, remember)
        other_changes = changed_scales(first, second, outcomes.pairs.values())
        unread = dict(outcomes.unread)
        if not filter:
            other_changes += changed_settings(first, second)
            unread |= differing_side_files(first, second)
    findings += _non_finite_findings(outcomes.distances, first, second)
    sentences = _sentences(outcomes, other_changes)
    if filter and not (outcomes.old or outcomes.new):
        sentences.append(f"No name matches {quoted(filter)}.")
    if not parsed and not filter:
        sentences.append(narration.entries(first.root, second.root))
    sentences += text.unread_notes(unread, "compared")
    more_rules = _suggested_rules(entries, second.tensors) if outcomes.added and outcomes.removed and not filter else []
    difference = Difference(
        " ".join(sentence for sentence in sentences if sentence),
        added=outcomes.added,
        removed=outcomes.removed,
        reshaped=outcomes.reshaped,
        changed=tuple(_change(name, outcomes.distances[name]) for name in outcomes.changed),
        unchanged=len(outcomes.same),
        unread=tuple(Uncompared(name, reason) for name, reason in unread.items()),
        suggested_rules=tuple(map(str, [*parsed, *more_rules])) if more_rules else (),
        findings=tuple(findings),
        other_changes=tuple(other_changes),
        identical=outcomes.all_same and not (unread or other_changes or has_error(findings)),
    )
    return Comparison(difference, outcomes.old, outcomes.new, outcomes.distances)


def by_size(changes: Iterable[Change]) -> list[Change]:
    """The gravest first."""

    def gravity(change: Change) -> tuple[bool, bool, float, float]:
        return (
            change.non_finite > 0,
            not layers.is_optimizer_state(change.name),
            change.relative or 0,
            change.max_abs or 0,
        )

    return sorted(changes, key=gravity, reverse=True)


def _renamed_contents(checkpoint: Checkpoint, entries: Mapping[str, object]) -> dict[str, Tensor]:
    """As `coverage.contents`, for the entries that rules have made of a checkpoint."""
    contents = key_rules.tensors_of(entries)
    for name, leaf in leaves(entries):
        if isinstance(leaf, Plain) and leaf.content:
            coverage.add_distinct(contents, {name: leaf.content})
    coverage.add_distinct(contents, coverage.unnamed(checkpoint))
    return contents


def _sentences(outcomes: Outcomes, other_changes: Sequence[OtherChange]) -> list[str]:
    unpaired = {"added": outcomes.added, "removed": outcomes.removed, "reshaped": outcomes.reshaped}
    return [
        narration.values(outcomes.changed, outcomes.same, alone=not (any(unpaired.values()) or outcomes.unread)),
        narration.non_finite(outcomes.distances),
        narration.keys(unpaired),
        narration.settings(other_changes),
        narration.dtypes(outcomes.pairs.values()),
    ]


def _non_finite_findings(distances: Mapping[str, Distance], first: Checkpoint, second: Checkpoint) -> list[Finding]:
    old = {name: (distance.old_nan, distance.old_inf) for name, distance in distances.items()}
    new = {name: (distance.new_nan, distance.new_inf) for name, distance in distances.items()}
    return [
        *non_finite.findings(old, first.path, f"The first, {quoted(display_name(first.path))},"),
        *non_finite.findings(new, second.path, f"The second, {quoted(display_name(second.path))},"),
    ]


def _change(name: str, distance: Distance) -> Change:
    if distance.opaque:
        return Change(name, None, None, 0)
    if distance.non_finite:
        return Change(name, math.inf, math.inf, distance.non_finite)
    return Change(name, distance.largest, distance.norm / distance.old_norm if distance.old_norm else math.inf, 0)


def _suggested_rules(entries: Mapping[str, object] | Node, new: Mapping[str, Tensor]) -> list[key_rules.Rule]:
    from weightlint.matching.comparison import keys_of
    from weightlint.matching.repair.diagnosis import diagnose
    from weightlint.matching.target import Target

    found = diagnose(keys_of(entries), Target({name: tensor.shape for name, tensor in new.items()}))
    # Dropping keys makes weights load, but would only hide a difference.
    return [rule for rule in found.rules if rule.verb != "drop"]
