"""peft against a base model: `unknown-target-module`, and an adapter that does not fit."""

import re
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
from weightlint.wording import listed, quoted, string_literal

NAMES_SHOWN = 10
_MAY_BE_UNSAVED = re.compile(r"head|score|classifier|embed|pooler|\.")


def check_targets(call: Call, base: Network, config: Instance, fields: dict[str, Any]) -> None:
    from weightlint.matching.peft.targeting import adaptable, targeted

    given = config.slots.get("target_modules")
    if not given or fields.get("target_modules") is None:
        return
    is_pattern = isinstance(fields["target_modules"], str)
    entries = [one for one in ([given] if is_pattern else items_of(given) or []) if isinstance(one, Const)]

    def unmatched(layout: Layout) -> list[Const]:
        layers = layout.layers
        if targeted(fields, layers, layout.output_head) == []:
            return entries
        return [one for one in entries if not is_pattern and targeted({"target_modules": [one.value]}, layers) == []]

    layout = layout_of(call.run, base, exact=False)
    offered = adaptable(layout.layers)
    names = tuple(name for name in layout.modules if name.endswith(tuple(offered)))
    spans = [origin.span for one in entries for origin in one.origins[-1:]]
    call.run.analysis.module_choices += [ModuleChoice(span, names) for span in spans]
    # An empty entry is being typed.
    if (layout.open or unmatched(layout)) and all(one.value for one in entries):
        exact = layout_of(call.run, base)
        wrong = unmatched(layout := layout if exact.open else exact)
        if exact.open:  # Headers do not show a tied or new head, nor always the prefix that a pattern may rely on.
            wrong = [one for one in wrong if not is_pattern and not _MAY_BE_UNSAVED.search(str(one.value))]
        if not layout.open and wrong:
            guessed = config.guessed or layout.guessed or given.guessed
            _report(call, layout, adaptable(layout.layers), wrong, is_pattern, len(wrong) == len(entries), guessed)


def _report(
    call: Call, layout: Layout, offered: list[str], wrong: list[Const], is_pattern: bool, is_all: bool, guessed: bool
) -> None:
    there = f" The model has {listed(map(quoted, offered), NAMES_SHOWN)}." if offered else ""
    # A head or an embedding is seldom what was meant.
    repeated = [
        name for name in offered if any(one.endswith(name) and any(map(str.isdigit, one)) for one in layout.modules)
    ]
    edits: list[Edit] = []
    chosen = []
    for entry in wrong:
        name = str(entry.value)
        near = fixes.nearest(name, offered) or fixes.nearest(name, repeated or offered, 0)
        place = entry.origins[-1].span if entry.origins else call.span
        edit = near and fixes.respelt(entry, name, f"(.*[.])?{near}" if is_pattern else near)
        if is_pattern and near and entry.origins and not edit:
            edit = Edit(place, f"[{string_literal(near)}]")
        if edit:
            edits.append(edit)
            chosen.append(near)
        if not is_all:
            hint = f" Did you mean {quoted(near)}?" if near else ""
            message = f"{quoted(name)} matches no module, and peft skips it in silence.{hint}{there}"
            fix = Fix(f"Replace with {quoted(near)}", (edit,), changes_literals=True) if edit else None
            report(call.frame, Violation("unknown-target-module", message, place, "warning", fixes=[fix]))
    if is_all:
        names = listed(quoted(entry.value) for entry in wrong)
        hint = " A string is a regular expression over a module's whole name: write a list." * is_pattern
        message = f"No module matches `target_modules` ({names}), so peft will raise.{hint}{there}"
        related = [(origin.span, "Named here") for origin in wrong[0].origins[-1:]]
        title = f"Replace with {listed(dict.fromkeys(map(quoted, chosen)))}"
        fix = Fix(title, tuple(edits), changes_literals=True) if edits else None
        report(
            call.frame,
            Violation("unknown-target-module", message, call.span, "error", "ValueError", [fix], related, guessed),
        )


def is_sound(call: Call, load: Load, checkpoint: Checkpoint) -> bool:
    """Repeats what is wrong with the adapter on any base."""
    from weightlint.adapters import findings

    if fault := next((one for one in findings(checkpoint) if one.severity == "error"), None):
        report(call.frame, Violation(fault.code, fault.message, load.site.argument, raises="RuntimeError"), load)
    return fault is None


def check_fit(call: Call, load: Load, checkpoint: Checkpoint, base: Network) -> None:
    from weightlint.matching.peft.fitting import fit_adapter, targets_nothing

    layout = layout_of(call.run, base, exact=False)
    if not layout.open and fit_adapter(checkpoint, layout.target).fits:
        return
    exact = layout_of(call.run, base)
    layout = layout if exact.open else exact
    fit = fit_adapter(checkpoint, layout.target)
    finding = next((one for one in fit.findings if one.severity == "error"), None)
    # A model that is known in part, or by headers alone, may have more than we see.
    if not finding or (exact.open and finding.code == "key-mismatch"):
        return
    fault = Violation(finding.code, finding.message, call.span, guessed=layout.guessed)
    if finding.code == "shape-mismatch":
        fault = fault._replace(raises="RuntimeError")
        if isinstance(base, Part):
            fault = fault._replace(fixes=[grow_vocabulary(call, fit.shape_mismatches)])
    elif finding.code == "key-mismatch" and targets_nothing(checkpoint, layout.target):
        fault = fault._replace(code="unknown-target-module", raises="ValueError")
    elif finding.code == "key-mismatch" and fit.matched:
        fault = fault._replace(severity="warning")
    report(call.frame, fault, load)
