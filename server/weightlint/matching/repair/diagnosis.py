"""Why keys do not fit, and the repair. A step counts only once it has been applied and compared again.

`diagnose` is the one way in, for every front end. It needs only the standard library, and reads no file.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from weightlint.matching.comparison import Comparison, Keys, compare
from weightlint.matching.key_rules import Rule
from weightlint.matching.pretrained import as_loaded
from weightlint.matching.repair import blocks, causes, prefixes
from weightlint.matching.repair.attempt import Attempt, Proposal, Step
from weightlint.matching.report import Cause, Fit
from weightlint.matching.target import Shape, Target
from weightlint.wording import listed, quoted

Finder = Callable[[Attempt], Proposal]

#: The surest first. After any of them has helped, all are asked again.
_MOVES: tuple[Finder, ...] = (blocks.published, prefixes.prefix, blocks.spellings, blocks.renumbered)
_GUESSES: tuple[Finder, ...] = (blocks.renamed_parameters, blocks.renamed_layers, blocks.renamed_modules)
_DROPS: tuple[Finder, ...] = (blocks.needless, blocks.extra_parts)
_ROUNDS = 8
#: As many keys as a head of two layers has.
_HEAD_KEYS = 4


@dataclass(frozen=True)
class Diagnosis:
    """What a load does with a source's keys, why, and what would fix it."""

    comparison: Comparison
    #: The root first: those that the rules fix, then those that remain `after` them.
    causes: list[Cause]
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

    def report(self, path: str, given: Sequence[Rule] = ()) -> Fit:
        """As a report on the checkpoint at `path`, to whose keys the `given` rules had been applied."""

        def written(rules: list[Rule]) -> list[str]:
            return [str(rule) for rule in (*given, *rules)]

        findings = [cause.finding(path) for cause in self.causes]
        findings += [note.finding(path, "info") for note in self.notes]
        return replace(
            Fit.of(self.comparison, findings),
            suggested_rules=written(self.rules) if self.rules else [],
            fits_with_rules=self.after.fits,
            possible_rules=[written(rules) for rules in self.possible],
            strict_rules=written(self.rules + self.copies) if self.copies and self.after.fits else [],
        )


class _Outcome(NamedTuple):
    certain: Attempt
    possible: Sequence[Attempt] = ()


def diagnose(keys: Keys, target: Target | Mapping[str, Shape | None], from_pretrained: bool = False) -> Diagnosis:
    """Compares a source's keys and shapes with a target's, and gives the causes of a misfit and its repairs.

    The answer is that of `load_state_dict`, or else of transformers' `from_pretrained`, which forgives more.
    """
    if not isinstance(target, Target):
        target = Target(target)
    if from_pretrained:
        keys, target = as_loaded(keys, target)
    start = Attempt(keys, target)
    (end, possible), explained = _repair(start)
    copies = _copies(end)
    notes = []
    if copies and not from_pretrained:
        notes.append(causes.tied(copies))
    if not from_pretrained and not start.comparison.fits and _suits_from_pretrained(keys, target):
        message = "`from_pretrained` fills the whole model from these keys as they are; `load_state_dict` does not."
        notes.append(Cause("key-mismatch", message))
    alternatives = [attempt.rules for attempt in possible]
    head = causes.new_head(end)
    return Diagnosis(start.comparison, explained, end.rules, end.comparison, alternatives, copies, notes, head)


def _repair(start: Attempt) -> tuple[_Outcome, list[Cause]]:
    """The best repair, and the causes that it shows."""
    if start.comparison.fits:
        return _Outcome(start), []
    openings = prefixes.openings(start)
    end, possible = _best(start, openings)
    possible = _distinct(filter(_is_plausible, possible))
    if not possible and not _is_plausible(end) and end.comparison.agreeing <= start.comparison.agreeing:
        # Nothing helps, but what lies inside a wrapper says more than the wrapper's own keys do.
        inner = start
        if openings and not start.placed:
            inner = start.then(openings[0]) or start
        return _Outcome(start), [step.cause for step in inner.steps] + causes.remaining(inner)
    explained = [step.cause for step in end.steps]
    if len(possible) > 1:
        explained += [_doubt(end, possible), *causes.remaining(possible[0])]
    else:
        explained += causes.remaining(end)
    return _Outcome(end, possible), explained


def _best(start: Attempt, openings: list[Step]) -> _Outcome:
    """Fixes the keys as they are and each nested entry, and takes whichever does best, if one does."""
    outcomes = [_fix(attempt) for attempt in (start, *map(start.then, openings)) if attempt]
    reaches = [max(map(_score, [outcome.certain, *outcome.possible])) for outcome in outcomes]
    best = [outcome for outcome, reach in zip(outcomes, reaches, strict=True) if reach == max(reaches)]
    if len(best) == 1 or best[0] is outcomes[0]:
        return best[0]
    return _Outcome(start, [max([outcome.certain, *outcome.possible], key=_score) for outcome in best])


def _fix(attempt: Attempt) -> _Outcome:
    if (unwrap := prefixes.wrappers(attempt)) and (unwrapped := attempt.then(unwrap)):
        outcome = _fix(unwrapped)
        if _score(outcome.certain) >= _score(attempt):
            return outcome
    end, doubts = _advance(attempt, _MOVES + _GUESSES)
    choices = filter(None, map(end.then, doubts[: blocks.CHOICES]))
    possible = [_advance(choice, _MOVES + _GUESSES)[0] for choice in choices if _score(choice) > _score(end)]
    furthest = max([end, *possible], key=_score)
    if _is_another_model(furthest) or not _is_plausible(furthest):
        sure, _ = _advance(attempt, _MOVES)
        if _score(sure) < _score(furthest):
            return _Outcome(sure, [furthest])
    return _Outcome(end, possible)


def _advance(attempt: Attempt, finders: Sequence[Finder]) -> tuple[Attempt, Sequence[Step]]:
    """As far as certain steps lead, and the doubtful ones that might follow."""
    doubts: Sequence[Step] = ()
    for _ in range(_ROUNDS):
        better, doubts = _move(attempt, finders)
        if not better:
            break
        attempt = better
    for finder in _DROPS if attempt.comparison.agreeing and _is_plausible(attempt) else ():
        step = finder(attempt).certain if attempt.comparison.unexpected else None
        if step and (lighter := attempt.then(step)) and _score(lighter) == _score(attempt):
            attempt = lighter
    return attempt, doubts


def _move(attempt: Attempt, finders: Sequence[Finder]) -> tuple[Attempt | None, Sequence[Step]]:
    """The attempt after the first step that helps; failing that, the first steps that might."""
    doubts: Sequence[Step] = ()
    for finder in finders if attempt.comparison.unexpected and attempt.comparison.missing else ():
        certain, doubtful = finder(attempt)
        moved = attempt.then(certain) if certain else None
        if moved and _is_closer(moved, attempt):
            return moved, ()
        doubts = doubts or doubtful
    return None, doubts


def _distinct(attempts: Iterable[Attempt]) -> list[Attempt]:
    found: dict[frozenset[Rule], Attempt] = {}
    for attempt in attempts:
        found.setdefault(frozenset(attempt.rules), attempt)
    return list(found.values())


def _score(attempt: Attempt) -> tuple[int, int]:
    return attempt.comparison.agreeing, attempt.placed


def _is_closer(moved: Attempt, attempt: Attempt) -> bool:
    """A block that gets its right name is closer, even if its layers have yet to get their numbers."""
    if _score(moved) != _score(attempt):
        return _score(moved) > _score(attempt)
    return len(moved.strays) < len(attempt.strays)


def _is_plausible(attempt: Attempt) -> bool:
    """Between two unrelated models a few keys can always be paired."""
    size = len(attempt.keys) - sum(len(attempt.strays[folded]) for folded in attempt.converted)
    return 0 < min(size, len(attempt.target.shapes)) <= 2 * attempt.placed


def _is_another_model(attempt: Attempt) -> bool:
    """Any two transformers of one width pair up for the most part. What gives them away is left on both sides."""
    left = attempt.comparison
    return min(len(left.unexpected), len(left.unfilled)) > _HEAD_KEYS and all(
        sum(map(len, side.values())) > _HEAD_KEYS for side in (attempt.strays, attempt.vacancies)
    )


def _doubt(certain: Attempt, possible: list[Attempt]) -> Cause:
    shared = set.intersection(*(set(attempt.rules) for attempt in possible))
    telling = (next((rule for rule in attempt.rules if rule not in shared), None) for attempt in possible)
    options = listed(map(quoted, dict.fromkeys(filter(None, telling))), last="or")
    code = possible[0].steps[len(certain.steps)].code
    what = "The checkpoint wraps several sets of weights that" if code == "wrapped-state-dict" else "Several repairs"
    return Cause(code, f"{what} fit equally well, and names and shapes cannot tell which is meant: {options}.")


def _copies(attempt: Attempt) -> list[Rule]:
    tied = set(attempt.comparison.tied)
    copies = []
    for tie in attempt.target.ties:
        held = next((name for name in tie if name in attempt.keys), None)
        if held:
            copies += [Rule("copy", held, name) for name in tie if name in tied]
    return copies


def _suits_from_pretrained(keys: Keys, target: Target) -> bool:
    if not target.pretrained:
        return False
    loaded = compare(*as_loaded(keys, target))
    return not (loaded.unfilled or loaded.shape_mismatches or loaded.unloadable)
