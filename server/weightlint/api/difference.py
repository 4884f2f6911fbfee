"""`diff`: what changed between two checkpoints."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from weightlint import adapters, formats
from weightlint.comparing import casts
from weightlint.comparing.casts import Cast
from weightlint.comparing.gguf_pairs import pair_with_gguf, without_reordered
from weightlint.comparing.merge_plan import plan_merge
from weightlint.comparing.merge_words import merge_sentences
from weightlint.comparing.merges import Merge, judge_merge
from weightlint.comparing.quantizing import QuantizationError, quantization_error
from weightlint.comparing.tokenizers import Agreement, compare_tokenizers
from weightlint.formats import coverage, data
from weightlint.formats.checkpoint import Checkpoint, Node, Plain, Tensor
from weightlint.formats.names import display_name
from weightlint.matching import key_rules
from weightlint.matching.entries import leaves
from weightlint.records import Finding, UsageError, WeightlintError, has_error, serious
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
    #: The tensors in which one side is only the other's values, rounded.
    cast: Cast | None = None
    quantization: QuantizationError | None = None
    merge: Merge | None = None

    @property
    def passes(self) -> bool:
        """What the exit status follows."""
        if self.merge:
            return self.merge.verdict == "merged" and not has_error(self.findings)
        return self.identical


class Comparison(NamedTuple):
    """A difference with the tensors behind it, for those who draw it."""

    difference: Difference
    old: Mapping[str, Tensor]
    new: Mapping[str, Tensor]
    distances: Mapping[str, Distance]
    #: Where a model is paired with its GGUF, what the two files call each tensor.
    own_names: Mapping[str, tuple[str, str]]

    def side_by_side(self, name: str) -> str:
        """`bf16 [4, 8] → bf16 [8, 8]`."""
        sides = (side[name] for side in (self.old, self.new) if name in side)
        return " → ".join(dict.fromkeys(f"{short_dtype(side.dtype)} {shape_text(side.shape)}" for side in sides))


def diff(
    a: AnyPath, b: AnyPath, rules: Iterable[str] = (), filter: str | None = None, *, adapter: AnyPath | None = None
) -> Difference:
    """Compares values, whatever the formats and dtypes. `rules` rename A's keys; the glob `filter` picks names.

    With `adapter`, it tells whether B is A with that adapter merged in.
    """
    return comparison(a, b, rules, filter, adapter).difference


def comparison(
    a: AnyPath,
    b: AnyPath,
    rules: Iterable[str] = (),
    filter: str | None = None,
    adapter: AnyPath | None = None,
    remember: bool = False,
) -> Comparison:
    """`remember` keeps the distances on disk, for as long as the files stay the same."""
    parsed = key_rules.parse(rules)
    if adapter is not None and filter:
        raise UsageError("A merge is checked as a whole, so `--adapter` and `--filter` cannot be used together.")
    with data.unchanging():
        first, second = sources.read(a), sources.read(b)
        findings = list(dict.fromkeys(serious([*first.findings, *second.findings])))
        if first.root is None or second.root is None:
            summary = f"Nothing was compared: {quoted((second if first.root else first).path)} cannot be read."
            return Comparison(Difference(summary, findings=tuple(findings)), {}, {}, {}, {})
        entries: Mapping[str, object] | Node = first.root
        old, new = coverage.contents(first), coverage.contents(second)
        if parsed:
            applied = key_rules.apply(parsed, first.root)
            entries, old = applied.entries, _renamed_contents(first, applied.entries)
            findings += applied.findings(first.path)
        pairing = pair_with_gguf(first, second, old, new) if adapter is None else None
        if pairing:
            old, new = pairing.first, pairing.second
        outcomes = outcomes_of(old, new, filter, remember)
        if pairing and not pairing.is_layout_known:
            outcomes = without_reordered(outcomes)
        answers = _Answers(outcomes, first, second, adapter, remember)
        other_changes = changed_scales(first, second, outcomes.pairs.values())
        unread = dict(outcomes.unread)
        tokenizers = Agreement()
        if not filter:
            tokenizers = compare_tokenizers(first, second)
            other_changes += [*changed_settings(first, second), *tokenizers.changes]
            unread |= differing_side_files(first, second)
    if tokenizers.obstacle:
        unread["tokenizer"] = tokenizers.obstacle
    findings += _non_finite_findings(outcomes.distances, first, second)

    sentences = [*answers.sentences(), narration.settings(other_changes)]
    if tokenizers == Agreement(applies=True) and (pairing or answers.quantization):
        sentences.append("The tokenizer, the chat template and EOS agree.")
    if filter and not (outcomes.old or outcomes.new):
        sentences.append(f"No name matches {quoted(filter)}.")
    if not parsed and not filter:
        sentences.append(narration.entries(first.root, second.root))
    sentences += text.unread_notes(unread, "compared")
    may_need_rules = outcomes.added and outcomes.removed and not filter and not pairing
    more_rules = _suggested_rules(entries, second.tensors) if may_need_rules else []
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
        cast=answers.cast,
        quantization=answers.quantization,
        merge=answers.merge,
    )
    own_names = pairing.own_names if pairing else {}
    return Comparison(difference, outcomes.old, outcomes.new, outcomes.distances, own_names)


class _Answers:
    """What explains the changed values: a merge, a cast or a quantizer."""

    def __init__(
        self, outcomes: Outcomes, first: Checkpoint, second: Checkpoint, adapter: AnyPath | None, remember: bool
    ) -> None:
        self.outcomes = outcomes
        self.merge: Merge | None = None
        self.cast: Cast | None = None
        self.quantization: QuantizationError | None = None
        if adapter is not None:
            model_type = str((first.config or second.config or {}).get("model_type", ""))
            self.merge = judge_merge(plan_merge(_read_adapter(adapter), outcomes.old, model_type), outcomes)
        else:
            self.cast = casts.find_cast({name: outcomes.pairs[name] for name in outcomes.changed}, remember)
            self.quantization = quantization_error(outcomes)

    def sentences(self) -> list[str]:
        outcomes = self.outcomes
        non_finite = narration.non_finite(outcomes.distances)
        if self.merge:
            return [*merge_sentences(self.merge), non_finite]
        unpaired = {"added": outcomes.added, "removed": outcomes.removed, "reshaped": outcomes.reshaped}
        is_alone = not (any(unpaired.values()) or outcomes.unread)
        if self.cast and self.cast.explains_all and is_alone:
            return [*casts.sentences(self.cast), non_finite]
        sentences = [narration.values(outcomes.changed, outcomes.same, is_alone)]
        if self.quantization:
            sentences.append(str(self.quantization))
        if self.cast:
            sentences += casts.sentences(replace(self.cast, explains_all=False))
        return [*sentences, non_finite, narration.keys(unpaired), narration.dtypes(outcomes.pairs.values())]


def _read_adapter(path: AnyPath) -> Checkpoint:
    adapter = formats.dequantized(sources.as_stored(path))
    for finding in adapter.findings:
        if finding.severity == "error":
            raise WeightlintError(finding.message)
    if not adapters.modules(adapter) and not adapter.adapter_config:
        raise UsageError(f"{quoted(adapter.path)} is not an adapter. Give `--adapter` the folder that peft saved.")
    return adapter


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
