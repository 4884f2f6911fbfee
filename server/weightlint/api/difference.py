"""`diff`: what changed between two checkpoints."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from weightlint.formats import data
from weightlint.formats.checkpoint import Node, Tensor
from weightlint.matching import rules as key_rules
from weightlint.records import Finding, serious
from weightlint.runtime.files import AnyPath
from weightlint.values import layers, sources, text
from weightlint.values.changes import Distance, compare
from weightlint.values.memory import remembered
from weightlint.wording import counted, listed, quoted, shape_text, short_dtype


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

    @property
    def differs(self) -> bool:
        return bool(self.added or self.removed or self.reshaped or self.changed)


class Comparison(NamedTuple):
    """A difference with the tensors behind it, for those who draw it."""

    difference: Difference
    old: Mapping[str, Tensor]
    new: Mapping[str, Tensor]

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
        *_values_sentences(changed, same, alone=not (added or removed or reshaped or unread)),
        _keys_sentence({"added": added, "removed": removed, "reshaped": reshaped}),
        _dtypes_sentence(pairs.values()),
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


def _values_sentences(changed: Sequence[Change], same: Sequence[str], alone: bool) -> list[str]:
    """An optimizer's state always moves, so it is told apart from the weights."""
    moved = [change.name for change in changed]
    weights = [[name for name in names if not layers.is_optimizer_state(name)] for names in (moved, same)]
    if any(weights) and (states := len(moved) + len(same) - sum(map(len, weights))):
        sentences = [
            _values_sentence(weights[0], weights[1], "model tensor"),
            f"In the optimizer's state, {len(moved) - len(weights[0]):,} of {counted(states, 'tensor')} changed.",
        ]
    else:
        sentences = [_values_sentence(moved, same, "tensor" if alone else "compared tensor")]
    if broken := [quoted(change.name) for change in changed if change.non_finite]:
        sentences.append(f"NaN or infinity came or went in {listed(broken, 2)}.")
    return sentences


def _values_sentence(moved: Sequence[str], same: Sequence[str], noun: str) -> str:
    names = [*moved, *same]
    every = f"All {counted(len(names), noun)}" if names[1:] else f"The one {noun}"
    if not names:
        return "No tensor was compared."
    if not moved:
        return f"{every} {'are' if same[1:] else 'is'} identical."
    if not same:
        return f"{every} changed."
    count = f"{len(moved):,} of {counted(len(names), noun)}"
    which, others = layers.describe(moved, names), layers.describe(same, names)
    if others and len(same) < len(moved) and (not which or len(others) < len(which)):
        return f"All but {others} changed: {count}."
    if which:
        rest = f"the other {counted(len(same), noun)} are" if same[1:] else f"{quoted(same[0])} is"
        return f"Only {which} changed; {rest} identical."
    return f"{count} changed; the others are identical."


def _keys_sentence(groups: Mapping[str, Sequence[str]]) -> str:
    parts = [
        f"{counted(len(names), 'tensor')} were {word}" if names[1:] else f"{quoted(names[0])} was {word}"
        for word, names in groups.items()
        if names
    ]
    return f"{listed(parts)}." if parts else ""


def _dtypes_sentence(pairs: Iterable[tuple[Tensor, Tensor]]) -> str:
    casts = [f"{short_dtype(old.dtype)} to {short_dtype(new.dtype)}" for old, new in pairs if old.dtype != new.dtype]
    return f"The dtype of {counted(len(casts), 'tensor')} went from {listed(dict.fromkeys(casts))}." if casts else ""
