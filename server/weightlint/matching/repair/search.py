"""The search for a repair. A step counts only once it has been applied and the keys have been compared again."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import names_in
from weightlint.matching.repair import blocks, extras, nesting, numbering, prefixes
from weightlint.matching.repair.attempt import Attempt, Proposal, Step

Finder = Callable[[Attempt], Proposal]

#: The surest first. After any of them has helped, all are asked again.
_SURE_FINDERS: tuple[Finder, ...] = (blocks.published_names, prefixes.prefix, blocks.older_names, numbering.renumbered)
_ALL_FINDERS = (*_SURE_FINDERS, blocks.renamed_parameters, blocks.renamed_layers, blocks.renamed_modules)
_DROP_FINDERS: tuple[Finder, ...] = (extras.needless, extras.extra_parts)
_MAX_ROUNDS = 8
#: As many keys as a head of two layers has.
_HEAD_KEYS = 4


class Repairs(NamedTuple):
    """As far as certain steps lead, and where doubtful ones may lead from there."""

    certain: Attempt
    possible: Sequence[Attempt] = ()

    @property
    def furthest(self) -> Attempt:
        return max([self.certain, *self.possible], key=attrgetter("score"))


def find_repairs(start: Attempt) -> Repairs | None:
    """The best repairs of keys that do not fit. None where nothing helps."""
    certain, possible = _in_best_entry(start)
    distinct: dict[frozenset[Rule], Attempt] = {}
    for attempt in filter(_is_plausible, possible):
        distinct.setdefault(frozenset(attempt.rules), attempt)
    if distinct or _is_plausible(certain) or certain.comparison.agreeing > start.comparison.agreeing:
        return Repairs(certain, list(distinct.values()))
    return None


def _in_best_entry(start: Attempt) -> Repairs:
    """Repairs the keys as they are and each nested entry, and takes whichever does best, if one does."""
    as_they_are = _repaired(start)
    results = [as_they_are]
    for step in nesting.selections(start):
        if entry := start.then(step):
            results.append(_repaired(entry))
    best_score = max(result.furthest.score for result in results)
    best = [result for result in results if result.furthest.score == best_score]
    if len(best) == 1 or best[0] is as_they_are:
        return best[0]
    return Repairs(start, [result.furthest for result in best])


def _repaired(attempt: Attempt) -> Repairs:
    unwrapping = prefixes.wrappers(attempt)
    if unwrapping and (unwrapped := attempt.then(unwrapping)):
        repairs = _repaired(unwrapped)
        if repairs.certain.score >= attempt.score:
            return repairs

    certain, doubtful = _advance(attempt, _ALL_FINDERS)
    possible = []
    for step in doubtful[: blocks.MAX_CHOICES]:
        choice = certain.then(step)
        if choice and choice.score > certain.score:
            advanced, _ = _advance(choice, _ALL_FINDERS)
            possible.append(advanced)
    repairs = Repairs(certain, possible)

    if _is_another_model(repairs.furthest) or not _is_plausible(repairs.furthest):
        without_guesses, _ = _advance(attempt, _SURE_FINDERS)
        if without_guesses.score < repairs.furthest.score:
            return Repairs(without_guesses, [repairs.furthest])
    return repairs


def _advance(attempt: Attempt, finders: Sequence[Finder]) -> tuple[Attempt, Sequence[Step]]:
    """As far as certain steps lead, and the doubtful ones that might follow."""
    doubtful: Sequence[Step] = ()
    for _ in range(_MAX_ROUNDS):
        better, doubtful = _next_step(attempt, finders)
        if not better:
            break
        attempt = better
    if attempt.comparison.agreeing and _is_plausible(attempt):
        attempt = _without_extras(attempt)
    return attempt, doubtful


def _next_step(attempt: Attempt, finders: Sequence[Finder]) -> tuple[Attempt | None, Sequence[Step]]:
    """The attempt after the first step that helps; failing that, the first steps that might."""
    if not attempt.comparison.unexpected or not attempt.comparison.missing:
        return None, ()
    doubtful: Sequence[Step] = ()
    for finder in finders:
        proposal = finder(attempt)
        if proposal.certain:
            moved = attempt.then(proposal.certain)
            if moved and _is_closer(moved, attempt):
                return moved, ()
        doubtful = doubtful or proposal.doubtful
    return None, doubtful


def _without_extras(attempt: Attempt) -> Attempt:
    for finder in _DROP_FINDERS:
        if not attempt.comparison.unexpected:
            break
        if step := finder(attempt).certain:
            lighter = attempt.then(step)
            if lighter and lighter.score == attempt.score:
                attempt = lighter
    return attempt


def _is_closer(moved: Attempt, attempt: Attempt) -> bool:
    """A block that gets its right name is closer, even if its layers have yet to get their numbers."""
    if moved.score != attempt.score:
        return moved.score > attempt.score
    return len(moved.unexpected_groups) < len(attempt.unexpected_groups)


def _is_plausible(attempt: Attempt) -> bool:
    """Whether half of the smaller side is in place. Between two unrelated models a few keys can always be paired."""
    source_size = len(attempt.keys) - len(names_in(attempt.converted_groups))
    return 0 < min(source_size, len(attempt.target.shapes)) <= 2 * attempt.placed


def _is_another_model(attempt: Attempt) -> bool:
    """Any two transformers of one width pair up for the most part. What gives them away is left on both sides."""
    if min(len(attempt.comparison.unexpected), len(attempt.comparison.unfilled)) <= _HEAD_KEYS:
        return False
    return min(len(names_in(attempt.unexpected_groups)), len(names_in(attempt.missing_groups))) > _HEAD_KEYS
