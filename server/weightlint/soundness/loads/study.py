"""From a load's outcome to its causes, while the model is still at hand."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from weightlint.matching.comparison import Comparison
from weightlint.matching.repair.diagnosis import diagnose
from weightlint.matching.target import Shape, Target
from weightlint.soundness.loads import corrections
from weightlint.soundness.loads.outcome import Outcome, Rehearsal, Repair, Trial
from weightlint.soundness.loads.stacks import depths_in, stacks_in


def outcome_of(comparison: Comparison, target: Target) -> Outcome:
    return Outcome(
        missing=tuple(sorted(comparison.unfilled)),
        unexpected=tuple(sorted(comparison.unexpected)),
        misshapen=tuple(sorted(comparison.shape_mismatches, key=lambda mismatch: mismatch.name)),
        total=len(target.shapes),
    )


def with_causes(
    rehearsal: Rehearsal,
    config: Mapping[str, Any],
    defaults: Mapping[str, Any],
    shapes: Mapping[str, Shape],
    target: Target,
    trial: Trial,
) -> Rehearsal:
    """With a renaming of the keys that would make them fit, or else with such changes to the config."""
    outcome = rehearsal.outcome
    rehearsal = replace(rehearsal, depths=tuple(depths_in(target.shapes).items()))
    drops_from_layers = not stacks_in(outcome.unexpected).keys().isdisjoint(dict(rehearsal.depths))
    if outcome.fills_the_model and not drops_from_layers:
        return rehearsal
    if outcome.missing and outcome.unexpected and (repair := _repair(shapes, target)):
        return replace(rehearsal, repair=repair)
    return replace(rehearsal, corrections=corrections.find(config, defaults, shapes, outcome, trial))


def _repair(shapes: Mapping[str, Shape], target: Target) -> Repair | None:
    diagnosis = diagnose(shapes, target, from_pretrained=True)
    if not diagnosis.rules or diagnosis.after.unfilled or diagnosis.after.shape_mismatches:
        return None
    return Repair(diagnosis.causes[0].message, tuple(map(str, diagnosis.rules)))
