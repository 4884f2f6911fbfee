"""Which setting of a config is wrong. Shapes suggest a value, which counts only once a load has been tried with it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from weightlint.runtime import progress
from weightlint.soundness import settings
from weightlint.soundness.loads.outcome import Outcome, Trial
from weightlint.soundness.loads.stacks import depths_in, layer_of
from weightlint.soundness.verdict import Change, Correction

_DEPTH = re.compile(r"(layers?|depth|blocks)$|layers_per")
_SIZE = re.compile(r"size|dim|head|expert|channel|width|rank|position|labels|embd|^d_|^n_|ratio")
_NO_SIZE = re.compile(r"token_id|token_index|per_tok|window|chunk")
#: Sizes that shapes show only as a factor of a larger one. The first is the likeliest to be stale.
_FACTORS = (re.compile(r"key_value_heads|kv_heads?"), re.compile(r"head"))
_SWITCH = re.compile(r"bias|^tie_word_embeddings$")
#: The most settings that are changed together.
_ROUNDS = 4
#: A trial takes time for each key, so a search gets this many keys in all, within these bounds on its trials.
_KEY_BUDGET, _FEWEST_TRIALS, _MOST_TRIALS = 60_000, 4, 60


def find(
    config: Mapping[str, Any], defaults: Mapping[str, Any], saved: Collection[str], outcome: Outcome, trial: Trial
) -> tuple[Correction, ...]:
    """The smallest changes to `config` after which the tensors fill the model. `defaults` has what it leaves out."""
    trials_left = max(_FEWEST_TRIALS, min(_MOST_TRIALS, _KEY_BUDGET // max(len(saved), 1)))
    so_far: Correction = ()
    for _ in range(_ROUNDS):
        known = settings.corrected(defaults, so_far)
        best: tuple[Correction, Outcome] = (so_far, outcome)
        for tier in _tiers(known, saved, outcome):
            complete = []
            for step in tier[:trials_left]:
                trials_left -= 1
                progress.report("Trying other settings", 0, 1)
                after = trial(settings.corrected(config, so_far + step))
                if _is_complete(after, outcome, saved):
                    complete.append(so_far + step)
                elif after.fault_count < best[1].fault_count:
                    best = (so_far + step, after)
            if complete:
                return tuple(complete)
        if best[0] == so_far:
            break
        so_far, outcome = best
    return ()


def is_proven(correction: Correction) -> bool:
    """Shapes show only the product of the count of heads and their size, so they prove neither."""
    key_value_heads, any_heads = _FACTORS
    names = [change.keys[-1] for change in correction]
    return not any(any_heads.search(name) and not key_value_heads.search(name) for name in names)


def is_depth(change: Change) -> bool:
    return _DEPTH.search(change.keys[-1]) is not None


def _is_complete(after: Outcome, before: Outcome, saved: Collection[str]) -> bool:
    """A setting that only drops the tensors that were in the way is no answer."""
    if not after.fills_the_model or after.fault_count >= before.fault_count:
        return False
    if before.rejection:
        return not any(map(layer_of, after.unexpected))
    if before.fills_the_model:
        return not any(map(layer_of, after.unexpected))
    return set(after.unexpected) <= set(before.unexpected)


def _tiers(config: Mapping[str, Any], saved: Collection[str], outcome: Outcome) -> Iterator[list[Correction]]:
    """The changes worth a trial, the likeliest group first."""
    numbers = {}
    for keys, value in settings.leaves(config):
        if type(value) is int and value > 0 and not _NO_SIZE.search(keys[-1]):
            numbers[keys] = value
    sizes = _differing_sizes(outcome)
    yield _equal_to_a_size(numbers, sizes)
    if outcome.rejection or any(map(layer_of, outcome.missing + outcome.unexpected)):
        yield _depths(config, numbers, saved)
    yield _factors_of_a_size(numbers, sizes)
    if outcome.missing or outcome.unexpected:
        yield _switches(config, outcome)


def _differing_sizes(outcome: Outcome) -> list[tuple[int, int]]:
    """Pairs of a saved size and the model's, the most frequent first."""
    pairs: Counter[tuple[int, int]] = Counter()
    for mismatch in outcome.misshapen:
        if len(mismatch.source) == len(mismatch.target):
            for saved, wanted in zip(mismatch.source, mismatch.target, strict=True):
                if saved and wanted and saved != wanted:
                    pairs[saved, wanted] += 1
    return [pair for pair, _ in pairs.most_common(4)]


def _equal_to_a_size(numbers: Mapping[tuple[str, ...], int], sizes: list[tuple[int, int]]) -> list[Correction]:
    steps: list[Correction] = []
    for saved, wanted in sizes:
        for keys, value in numbers.items():
            if value == wanted and _SIZE.search(keys[-1]):
                steps.append((Change(keys, value, saved),))
    return steps


def _factors_of_a_size(numbers: Mapping[tuple[str, ...], int], sizes: list[tuple[int, int]]) -> list[Correction]:
    """Such as the count of heads, an intermediate size that is stored twice over, or positions after an offset."""
    changes: dict[Change, None] = {}
    for saved, wanted in sizes:
        for keys, value in numbers.items():
            if value == wanted or not _SIZE.search(keys[-1]):
                continue
            if wanted % value == 0 and value * saved % wanted == 0:
                changes[Change(keys, value, value * saved // wanted)] = None
            elif 0 < wanted - value <= 2 < saved:
                changes[Change(keys, value, value + saved - wanted)] = None

    def unlikeliness(change: Change) -> list[bool]:
        return [not factor.search(change.keys[-1]) for factor in _FACTORS]

    return [(change,) for change in sorted(changes, key=unlikeliness)]


def _depths(
    config: Mapping[str, Any], numbers: Mapping[tuple[str, ...], int], saved: Collection[str]
) -> list[Correction]:
    saved_depths = sorted(set(depths_in(saved).values()), reverse=True)
    steps: list[Correction] = []
    for keys, value in numbers.items():
        if not _DEPTH.search(keys[-1]):
            continue
        for depth in saved_depths:
            if depth != value:
                change = Change(keys, value, depth)
                steps.append((change, *_lists_by_layer(config, change)))
    return steps


def _lists_by_layer(config: Mapping[str, Any], depth: Change) -> Iterator[Change]:
    """Lists such as `layer_types` must be as long as the model is deep. Only a uniform one can be made longer."""
    home = depth.keys[:-1]
    for key, value in settings.section(config, home).items():
        if "layer" not in key or not isinstance(value, list) or len(value) != depth.old:
            continue
        if depth.new < depth.old:
            yield Change((*home, key), value, value[: depth.new])
        elif all(item == value[0] for item in value):
            yield Change((*home, key), value, value[:1] * depth.new)


def _switches(config: Mapping[str, Any], outcome: Outcome) -> list[Correction]:
    involves_a_bias = any(name.endswith("bias") for name in outcome.missing + outcome.unexpected)
    steps: list[Correction] = []
    for keys, value in settings.leaves(config):
        if type(value) is bool and _SWITCH.search(keys[-1]):
            is_relevant = involves_a_bias if "bias" in keys[-1] else bool(outcome.missing) and not value
            if is_relevant:
                steps.append((Change(keys, value, not value),))
    return steps
