"""Did my merge work? The verdict for each tensor that the adapter should change, and for the whole."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from weightlint.comparing import merge_sums, updates
from weightlint.comparing.casts import find_cast
from weightlint.comparing.merge_plan import MergePlan
from weightlint.comparing.merge_sums import Sums
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.quantization import is_quantized
from weightlint.values.outcomes import Outcomes

MergeVerdict = Literal["merged", "not-merged", "wrong-scale", "lossy", "different", "unexamined"]

#: A right merge in bf16 commonly loses a tenth of the update.
_LOSSY = 0.25
#: A model is often loaded in one of these for its merge, whatever it was saved in.
_DETOURS = ("bfloat16", "float16")


@dataclass(frozen=True)
class MergedTensor:
    name: str
    verdict: MergeVerdict
    #: As for the whole. None for a tensor that the adapter replaces or leaves alone.
    scale: float | None = None
    lost: float | None = None
    #: Why it is `unexamined`, or `different` though the adapter leaves it alone.
    reason: str | None = None


@dataclass(frozen=True)
class Merge:
    verdict: MergeVerdict
    #: The factor by which the update was applied: 1 for a right merge, whatever alpha is.
    scale: float | None
    #: The norm of what the merged model lacks of the update, over the update's own.
    lost: float | None
    #: Those that the adapter should change, and any other that has changed.
    tensors: tuple[MergedTensor, ...]


def judge_merge(plan: MergePlan, outcomes: Outcomes) -> Merge:
    judged = {name: MergedTensor(name, "unexamined", reason=reason) for name, reason in plan.unknown.items()}
    subjects = {}
    for name in dict.fromkeys([*plan.updates, *plan.replacements]):
        start = plan.replacements.get(name) or outcomes.old[name]
        merged = outcomes.new.get(name) or _under_tied_name(name, plan, outcomes)
        if name in judged:
            continue
        if merged and merged.shape == start.shape:
            subjects[name] = start, merged, plan.updates.get(name) or updates.nothing(start)
        elif name in outcomes.reshaped or (merged is None and name in outcomes.old):
            judged[name] = MergedTensor(name, "different", reason="the second lacks it, or has another shape")
        else:
            judged[name] = MergedTensor(name, "not-merged")

    measured = merge_sums.measure(subjects.values(), _DETOURS)
    of_updates = []
    for name, subject in subjects.items():
        sums = measured[subject]
        if not isinstance(sums, Sums):
            judged[name] = MergedTensor(name, "unexamined", reason=str(sums))
        elif sums.update:
            judged[name] = MergedTensor(name, _verdict_of(sums, subject[1]), _scale(sums), _lost(sums))
            of_updates.append(sums)
        elif not sums.miss:
            if name in plan.replacements and name not in outcomes.same:  # Else it proves nothing either way.
                judged[name] = MergedTensor(name, "merged")
        else:
            judged[name] = MergedTensor(name, "not-merged" if name in outcomes.same else "different")
    judged |= _other_changes(outcomes, {*subjects, *judged})

    total = merge_sums.total(of_updates)
    verdict = _overall([tensor.verdict for tensor in judged.values()], _lost(total))
    return Merge(verdict, _scale(total), _lost(total), tuple(judged.values()))


def _under_tied_name(name: str, plan: MergePlan, outcomes: Outcomes) -> Tensor | None:
    """peft saves a tied head beside its embedding, where a model saves only one of the two."""
    if name in outcomes.old or name not in plan.replacements:
        return None
    shape = plan.replacements[name].shape
    twins = [other for other, tensor in plan.replacements.items() if tensor.shape == shape and other in outcomes.new]
    return outcomes.new[twins[0]] if twins and name.endswith("lm_head.weight") else None


def _verdict_of(sums: Sums, merged: Tensor) -> MergeVerdict:
    if not sums.change and sums.right_change:
        return "not-merged"
    # A merge may round the update before it adds it, which moves some elements by one step.
    tolerance = 2 * sums.epsilon**2 * math.sqrt(sums.update * sums.weight) + 1e-4 * sums.update
    if sums.miss <= tolerance:
        return "lossy" if sums.absent > _LOSSY**2 * sums.update else "merged"
    if is_quantized(merged) and sums.change_along_update < 1.5 * sums.update:
        return "lossy"
    off_course = sums.change - sums.change_along_update**2 / sums.update
    rounding_noise = sums.epsilon**2 * sums.weight / 4
    is_along_update = off_course <= min(rounding_noise + 1e-4 * sums.change, 0.9 * sums.change)
    return "wrong-scale" if is_along_update and not math.isclose(_scale(sums) or 0, 1, rel_tol=0.01) else "different"


def _scale(sums: Sums) -> float | None:
    """Measured against a right merge as rounding leaves it, since rounding alone shrinks a small update."""
    return sums.change_along_update / sums.right_change_along_update if sums.right_change_along_update else None


def _lost(sums: Sums) -> float | None:
    return math.sqrt(sums.absent / sums.update) if sums.update else None


def _other_changes(outcomes: Outcomes, planned: Collection[str]) -> dict[str, MergedTensor]:
    """What the adapter leaves alone may be cast, and no more."""

    def unplanned(names: Collection[str], side: Mapping[str, Tensor], covered: Collection[str]) -> list[str]:
        tied = {side[name] for name in covered if name in side}
        return [name for name in names if name not in planned and side[name] not in tied]

    changed = {name: outcomes.pairs[name] for name in unplanned(outcomes.changed, outcomes.new, planned)}
    cast = find_cast(changed, remember=False)
    strangers = [name for name in changed if not (cast and name in cast.tensors)]
    strangers += unplanned(outcomes.reshaped, outcomes.new, planned)
    strangers += unplanned(outcomes.added, outcomes.new, [*planned, *outcomes.pairs])
    strangers += unplanned(outcomes.removed, outcomes.old, [*planned, *outcomes.pairs])
    judged = {name: MergedTensor(name, "different", reason="the adapter leaves it alone") for name in strangers}
    for name, reason in outcomes.unread.items():
        if name not in planned:
            judged[name] = MergedTensor(name, "unexamined", reason=reason)
    return judged


def _overall(verdicts: Collection[MergeVerdict], lost: float | None) -> MergeVerdict:
    kinds = set(verdicts)
    is_partly_merged = "not-merged" in kinds and kinds & {"merged", "wrong-scale"}
    if "different" in kinds or is_partly_merged:
        return "different"
    faults: tuple[MergeVerdict, ...] = ("not-merged", "wrong-scale", "unexamined")
    for fault in faults:
        if fault in kinds:
            return fault
    if not kinds:
        return "unexamined"
    return "lossy" if lost and lost > _LOSSY else "merged"
