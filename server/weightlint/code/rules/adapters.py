"""peft against a base model: `unknown-target-module`, and an adapter that does not fit."""

import re
from collections.abc import Iterable
from typing import Any

from weightlint.code.domain.abstract import Const, Instance, Load
from weightlint.code.domain.knowledge import items_of
from weightlint.code.editing import fixes
from weightlint.code.models.layout import Layout, layout_of
from weightlint.code.models.networks import Network, Part
from weightlint.code.results import Edit, Fix, ModuleChoice
from weightlint.code.rules.repairs import grow_vocabulary
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.formats.checkpoint import Checkpoint
from weightlint.records import Finding
from weightlint.wording import listed, quoted, string_literal

NAMES_SHOWN = 10
_MAY_BE_UNSAVED = re.compile(r"head|score|classifier|embed|pooler|\.")


def check_targets(call: Call, base: Network, config: Instance, fields: dict[str, Any]) -> None:
    """Reports the entries of `target_modules` that name no module of the base."""
    given = config.slots.get("target_modules")
    if not given or fields.get("target_modules") is None:
        return
    is_pattern = isinstance(fields["target_modules"], str)
    items = [given] if is_pattern else items_of(given) or []
    entries = [item for item in items if isinstance(item, Const)]

    layout = layout_of(call.run, base, exact=False)
    _offer_completions(call, layout, entries)
    if not all(entry.value for entry in entries):  # An empty entry is being typed.
        return
    if not layout.open and not _unmatched(entries, fields, layout):
        return

    exact = layout_of(call.run, base)
    if not exact.open:
        layout = exact
    wrong = _unmatched(entries, fields, layout)
    if exact.open:  # Headers do not show a tied or new head, nor always the prefix that a pattern may rely on.
        if is_pattern:
            return
        wrong = [entry for entry in wrong if not _MAY_BE_UNSAVED.search(str(entry.value))]
    if layout.open or not wrong:
        return
    if len(wrong) < len(entries):
        _report_skipped(call, layout, wrong)
    else:
        _report_no_match(call, layout, wrong, is_pattern, config.guessed or layout.guessed or given.guessed)


def _offer_completions(call: Call, layout: Layout, entries: list[Const]) -> None:
    endings = tuple(_adaptable(layout))
    names = tuple(name for name in layout.modules if name.endswith(endings))
    for entry in entries:
        if entry.origins:
            call.run.analysis.module_choices.append(ModuleChoice(entry.origins[-1].span, names))


def _adaptable(layout: Layout) -> list[str]:
    from weightlint.matching.peft.targeting import adaptable

    return adaptable(layout.layers)


def _unmatched(entries: list[Const], fields: dict[str, Any], layout: Layout) -> list[Const]:
    from weightlint.matching.peft.targeting import targeted

    layers = layout.layers
    if targeted(fields, layers, layout.output_head) == []:
        return entries
    if isinstance(fields["target_modules"], str):
        return []
    return [entry for entry in entries if targeted({"target_modules": [entry.value]}, layers) == []]


def _report_skipped(call: Call, layout: Layout, wrong: list[Const]) -> None:
    for entry in wrong:
        message = f"{quoted(str(entry.value))} matches no module, and peft skips it in silence."
        fix = None
        if nearest := _nearest_module(entry, layout):
            message += f" Did you mean {quoted(nearest)}?"
            if edit := _replacement(entry, nearest, is_pattern=False):
                fix = Fix(f"Replace with {quoted(nearest)}", (edit,), changes_literals=True)
        message += _modules_there(layout)
        span = entry.origins[-1].span if entry.origins else call.span
        report(call.frame, Violation("unknown-target-module", message, span, "warning", fixes=[fix]))


def _report_no_match(call: Call, layout: Layout, wrong: list[Const], is_pattern: bool, guessed: bool) -> None:
    names = listed(quoted(entry.value) for entry in wrong)
    message = f"No module matches `target_modules` ({names}), so peft will raise."
    if is_pattern:
        message += " A string is a regular expression over a module's whole name: write a list."
    message += _modules_there(layout)

    edits = []
    new_names = []
    for entry in wrong:
        nearest = _nearest_module(entry, layout)
        if nearest and (edit := _replacement(entry, nearest, is_pattern)):
            edits.append(edit)
            new_names.append(quoted(nearest))
    fix = None
    if edits:
        fix = Fix(f"Replace with {listed(dict.fromkeys(new_names))}", tuple(edits), changes_literals=True)
    related = [(origin.span, "Named here") for origin in wrong[0].origins[-1:]]
    violation = Violation("unknown-target-module", message, call.span, "error", "ValueError", [fix], related, guessed)
    report(call.frame, violation)


def _modules_there(layout: Layout) -> str:
    if names := _adaptable(layout):
        return f" The model has {listed(map(quoted, names), NAMES_SHOWN)}."
    return ""


def _nearest_module(entry: Const, layout: Layout) -> str | None:
    wanted, names = str(entry.value), _adaptable(layout)
    if close := fixes.nearest(wanted, names):
        return close
    # A head or an embedding is seldom what was meant.
    numbered = [module for module in layout.modules if any(map(str.isdigit, module))]
    in_blocks = [name for name in names if any(module.endswith(name) for module in numbered)]
    return fixes.nearest(wanted, in_blocks or names, 0)


def _replacement(entry: Const, name: str, is_pattern: bool) -> Edit | None:
    if not is_pattern:
        return fixes.replace_text(entry, str(entry.value), name)
    edit = fixes.replace_text(entry, str(entry.value), f"(.*[.])?{name}")
    if not edit and entry.origins:
        return Edit(entry.origins[-1].span, f"[{string_literal(name)}]")
    return edit


def is_sound(call: Call, load: Load, checkpoint: Checkpoint) -> bool:
    """Repeats what is wrong with the adapter on any base."""
    from weightlint.adapters import findings

    error = _first_error(findings(checkpoint))
    if error:
        report(call.frame, Violation(error.code, error.message, load.site.argument, raises="RuntimeError"), load)
    return error is None


def check_fit(call: Call, load: Load, checkpoint: Checkpoint, base: Network) -> None:
    """Reports an adapter that does not fit the base that it is loaded onto."""
    from weightlint.matching.peft.fitting import fit_adapter, targets_nothing

    layout = layout_of(call.run, base, exact=False)
    if not layout.open and fit_adapter(checkpoint, layout.target).fits:
        return
    exact = layout_of(call.run, base)
    if not exact.open:
        layout = exact
    fit = fit_adapter(checkpoint, layout.target)
    error = _first_error(fit.findings)
    # A model that is known in part, or by headers alone, may have more than we see.
    if not error or (exact.open and error.code == "key-mismatch"):
        return
    violation = Violation(error.code, error.message, call.span, guessed=layout.guessed)
    if error.code == "shape-mismatch":
        violation = violation._replace(raises="RuntimeError")
        if isinstance(base, Part):
            violation = violation._replace(fixes=[grow_vocabulary(call, fit.shape_mismatches)])
    elif error.code == "key-mismatch" and targets_nothing(checkpoint, layout.target):
        violation = violation._replace(code="unknown-target-module", raises="ValueError")
    elif error.code == "key-mismatch" and fit.matched:
        violation = violation._replace(severity="warning")
    report(call.frame, violation, load)


def _first_error(findings: Iterable[Finding]) -> Finding | None:
    return next((finding for finding in findings if finding.severity == "error"), None)
