"""Why keys do not fit, and the repair.

`diagnose` is the one way in, for every front end. It needs only the standard library, and reads no file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from weightlint.matching.comparison import Comparison, Keys, compare
from weightlint.matching.key_rules import Rule, literal
from weightlint.matching.pretrained import as_loaded
from weightlint.matching.repair import causes, heads, nesting
from weightlint.matching.repair.attempt import Attempt
from weightlint.matching.repair.search import Repairs, find_repairs
from weightlint.matching.repair.shape_causes import is_transposed
from weightlint.matching.report import Cause, Fit
from weightlint.matching.target import Shape, Target

#: With more tensors of another size than this, the checkpoint is of another model.
_MAX_RETRAINED = 8


@dataclass(frozen=True)
class Diagnosis:
    """What a load does with a source's keys, why, and what would fix it."""

    comparison: Comparison
    #: The root first: those that the rules fix, then those that remain `after` them.
    causes: list[Cause]
    #: A repair that has been applied and compared again. It may fix only a part.
    rules: list[Rule]
    after: Comparison
    #: Repairs that may be right. Each is complete in itself.
    possible: list[list[Rule]]
    #: After `rules`, these give each tied name its own key, which a strict load needs.
    copies: list[Rule]
    #: What is worth knowing and is no fault.
    notes: list[Cause]
    #: What gets no value `after` the rules, if that is only a task's head: missing, or of another size.
    new_head: list[str]

    @property
    def is_transposed(self) -> bool:
        """Whether a weight is the wrong way round `after` the rules, which no other size or rule would fix."""
        return any(map(is_transposed, self.after.shape_mismatches))

    @property
    def drops(self) -> list[Rule]:
        """After `rules`, these leave out the tensors of another size, where it makes sense to train them anew."""
        mismatches = self.after.shape_mismatches
        if len(mismatches) > _MAX_RETRAINED or self.is_transposed:
            return []
        return [Rule("drop", literal(mismatch.name)) for mismatch in mismatches]

    def report(self, path: str, given: Sequence[Rule] = ()) -> Fit:
        """As a report on the checkpoint at `path`, to whose keys the `given` rules had been applied."""

        def written(rules: list[Rule]) -> list[str]:
            return list(map(str, [*given, *rules]))

        findings = [cause.finding(path) for cause in self.causes]
        findings += [note.finding(path, "info") for note in self.notes]
        report = Fit.of(self.comparison, findings)
        report = replace(report, fits_with_rules=self.after.fits, possible_rules=list(map(written, self.possible)))
        if self.rules:
            report = replace(report, suggested_rules=written(self.rules))
        if self.copies and self.after.fits:
            report = replace(report, strict_rules=written(self.rules + self.copies))
        return report


def diagnose(keys: Keys, target: Target | Mapping[str, Shape | None], from_pretrained: bool = False) -> Diagnosis:
    """Compares a source's keys and shapes with a target's, and gives the causes of a misfit and its repairs.

    The answer is that of `load_state_dict`, or else of transformers' `from_pretrained`, which forgives more.
    """
    if not isinstance(target, Target):
        target = Target(target)
    if from_pretrained:
        keys, target = as_loaded(keys, target)
    start = Attempt(keys, target)
    repairs, explanation = _repairs_and_causes(start)
    end = repairs.certain
    copies = _copies(end)
    return Diagnosis(
        comparison=start.comparison,
        causes=explanation,
        rules=end.rules,
        after=end.comparison,
        possible=[attempt.rules for attempt in repairs.possible],
        copies=copies,
        notes=[] if from_pretrained else _notes(start, copies),
        new_head=heads.new_head(end),
    )


def _repairs_and_causes(start: Attempt) -> tuple[Repairs, list[Cause]]:
    if start.comparison.fits:
        return Repairs(start), []
    if repairs := find_repairs(start):
        return repairs, _causes(repairs)
    # Nothing helps, but what lies inside a nested entry says more than the keys around it do.
    entries: list[Attempt] = []
    if not start.placed:
        entries += filter(None, map(start.then, nesting.likeliest_selections(start)))
    if len(entries) == 1:
        return Repairs(start, entries), _causes(Repairs(entries[0]))
    return Repairs(start, entries), _causes(Repairs(start, entries))


def _causes(repairs: Repairs) -> list[Cause]:
    certain, possible = repairs
    fixed = [step.cause for step in certain.steps]
    if len(possible) > 1:
        return [*fixed, causes.several_repairs(certain, possible), *causes.remaining(possible[0])]
    return fixed + causes.remaining(certain)


def _copies(attempt: Attempt) -> list[Rule]:
    tied = set(attempt.comparison.tied)
    copies = []
    for tie in attempt.target.ties:
        held = [name for name in tie if name and name in attempt.keys]  # No rule can name an empty key.
        for name in tie:
            if held and name in tied:
                copies.append(Rule("copy", held[0], name))
    return copies


def _notes(start: Attempt, copies: list[Rule]) -> list[Cause]:
    notes = []
    if copies:
        notes.append(causes.tied(copies))
    if not start.comparison.fits and _suits_from_pretrained(start.keys, start.target):
        message = "`from_pretrained` fills the whole model from these keys as they are; `load_state_dict` does not."
        notes.append(Cause("key-mismatch", message))
    return notes


def _suits_from_pretrained(keys: Keys, target: Target) -> bool:
    if not target.pretrained:
        return False
    loaded = compare(*as_loaded(keys, target))
    return not (loaded.unfilled or loaded.shape_mismatches or loaded.unloadable)
