"""`diff`: what changed between two checkpoints."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from weightlint.formats import data
from weightlint.formats.checkpoint import Node, Tensor
from weightlint.matching import rules as key_rules
from weightlint.records import Finding, serious
from weightlint.runtime.files import AnyPath
from weightlint.values import layers, narration, sources, text
from weightlint.values.changes import Distance, compare
from weightlint.values.memory import remembered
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
    added: tuple[str, ...]
    removed: tuple[str, ...]
    reshaped: tuple[str, ...]
    changed: tuple[Change, ...]
    unchanged: int
    unread: tuple[Uncompared, ...]
    #: Rules, to give in place of the present ones, under which more names match.
    suggested_rules: tuple[str, ...]
    findings: tuple[Finding, ...]


class Comparison(NamedTuple):
    """A difference with the tensors behind it, for those who draw it."""

    difference: Difference
    old: Mapping[str, Tensor]
    new: Mapping[str, Tensor]

    @property
    def differs(self) -> bool:
        """A pair that could not be compared counts where its sides are stored unalike, as quantised and original."""
        found = self.difference
        unread = ((self.old[entry.name], self.new[entry.name]) for entry in found.unread)
        unalike = any((old.dtype, old.layout) != (new.dtype, new.layout) for old, new in unread)
        return bool(found.added or found.removed or found.reshaped or found.changed or unalike)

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
            return Comparison(Difference(summary, (), (), (), (), 0, (), (), tuple(findings)), {}, {})
        old, applied = first.tensors, None
        if parsed:
            applied = key_rules.apply(parsed, first.root)
            old, findings = key_rules.tensors_of(applied.entries), [*findings, *applied.findings(first.path)]
        old, new = sources.matching(old, filter), sources.matching(second.tensors, filter)
        pairs = {name: (old[name], new[name]) for name in new if name in old and old[name].shape == new[name].shape}
        distances = remembered(Distance, list(pairs.values()), compare) if remember else compare(pairs.values())
    outcomes = {name: distances[pair] for name, pair in pairs.items()}
    unread = tuple(Uncompared(name, str(why)) for name, why in outcomes.items() if isinstance(why, data.NoData))
    changed = tuple(_change(name, far) for name, far in outcomes.items() if isinstance(far, Distance) and far.changed)
    same = [name for name, far in outcomes.items() if isinstance(far, Distance) and not far.changed]
    added, removed = tuple(name for name in new if name not in old), tuple(name for name in old if name not in new)
    reshaped = tuple(name for name in new if name in old and name not in pairs)
    more = _suggested_rules(applied.entries if applied else first.root, new) if added and removed and not filter else []
    suggested = tuple(map(str, [*parsed, *more])) if more else ()
    sentences = [
        narration.values([change.name for change in changed], same, alone=not (added or removed or reshaped or unread)),
        narration.non_finite([change.name for change in changed if change.non_finite]),
        narration.keys({"added": added, "removed": removed, "reshaped": reshaped}),
        narration.dtypes(pairs.values()),
        "" if parsed or filter else narration.entries(first.root, second.root),
        *text.unread_notes({entry.name: entry.reason for entry in unread}, "compared"),
    ]
    summary = " ".join(sentence for sentence in sentences if sentence)
    difference = Difference(summary, added, removed, reshaped, changed, len(same), unread, suggested, tuple(findings))
    return Comparison(difference, old, new)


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


def _change(name: str, distance: Distance) -> Change:
    if distance.opaque:
        return Change(name, None, None, 0)
    if distance.non_finite:
        return Change(name, math.inf, math.inf, distance.non_finite)
    return Change(name, distance.largest, distance.norm / distance.old_norm if distance.old_norm else math.inf, 0)


def _suggested_rules(entries: Mapping[str, object] | Node, new: Mapping[str, Tensor]) -> list[key_rules.Rule]:
    from weightlint.matching.comparison import keys_of
    from weightlint.matching.diagnosis import diagnose
    from weightlint.matching.target import Target

    found = diagnose(keys_of(entries), Target({name: tensor.shape for name, tensor in new.items()}))
    # Dropping keys makes weights load, but would only hide a difference.
    return [rule for rule in found.rules if rule.verb != "drop"]
