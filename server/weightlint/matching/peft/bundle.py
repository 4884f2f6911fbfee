"""An adapter's `unfrozen_weights.pth`: a dict from a submodule's name to its state dict."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from weightlint.formats.names import UNFROZEN_WEIGHTS
from weightlint.matching.comparison import keys_of
from weightlint.matching.entries import ancestors, entries_of, leaves
from weightlint.matching.peft_layout import plain_name, unwrapped
from weightlint.matching.repair import causes
from weightlint.matching.repair.attempt import Attempt
from weightlint.matching.report import Cause, Fit
from weightlint.matching.target import Target
from weightlint.wording import quoted


def unfrozen_state(saved: object) -> dict[str, Any]:
    """Its tensors by the model's own names, even if the submodules were saved while peft had them wrapped."""
    state = {}
    for key, value in leaves(entries_of(saved) or {}):
        if name := plain_name(key):
            state[name] = value
    return state


def _submodules(saved: object) -> list[str]:
    return [unwrapped(str(key)) for key in entries_of(saved) or {}]


def attempt_unfrozen(saved: object, target: Target) -> Attempt:
    """Each submodule that the file names must be whole in it. The rest of the model is not its concern."""
    starts = tuple(f"{name}." for name in _submodules(saved))
    shapes = {name: shape for name, shape in target.shapes.items() if f"{name}.".startswith(starts)}
    return Attempt(keys_of(unfrozen_state(saved)), replace(target, shapes=shapes, pretrained=None))


def with_unfrozen(report: Fit, saved: object, target: Target, path: str) -> Fit:
    """The adapter's report and that of its unfrozen weights, as one."""
    attempt = attempt_unfrozen(saved, target)
    known = set(target.modules)
    for name in target.shapes:
        known.update(ancestors(name))
    absent = [_no_such_submodule(name, known) for name in _submodules(saved) if name not in known]
    explained = absent or causes.remaining(attempt)
    own = Fit.of(attempt.comparison)
    return replace(
        report,
        fits=report.fits and own.fits,
        fits_with_rules=report.fits_with_rules and own.fits,
        matched=report.matched + own.matched,
        missing=[*report.missing, *own.missing],
        unexpected=[*report.unexpected, *own.unexpected],
        shape_mismatches=[*report.shape_mismatches, *own.shape_mismatches],
        unloadable=[*report.unloadable, *own.unloadable],
        tied=[*report.tied, *own.tied],
        findings=[*report.findings, *(cause.finding(path) for cause in explained)],
    )


def _no_such_submodule(name: str, known: set[str]) -> Cause:
    message = f"`{UNFROZEN_WEIGHTS}` holds {quoted(name)}, which the model does not have."
    if nearest := get_close_matches(name, sorted(known), 1):
        message += f" Did you mean {quoted(nearest[0])}?"
    return Cause("key-mismatch", message)
