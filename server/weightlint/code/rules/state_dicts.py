"""A state dict against a model: `wrapped-state-dict`, `shape-mismatch` and `key-mismatch`."""

import ast
from dataclasses import replace

from weightlint.code.domain.abstract import Dict, Instance, Value, Weight
from weightlint.code.domain.knowledge import known
from weightlint.code.editing import fixes
from weightlint.code.models.layout import Layout, layout_of
from weightlint.code.models.networks import Network, Part
from weightlint.code.results import Edit, Fix, LoadCount
from weightlint.code.rules.misfit import WRAPPER_PREFIX, Misfit, wrapper_prefix
from weightlint.code.rules.repairs import remap, resize
from weightlint.code.state import picking
from weightlint.code.state.report import Violation, report
from weightlint.code.state.table import Call
from weightlint.matching.comparison import Keys
from weightlint.matching.key_rules import Rule
from weightlint.matching.target import Target
from weightlint.wording import counted, listed, quoted, string_literal


def _keys(state: Dict) -> Keys:
    return {str(key): value.whole_shape if isinstance(value, Weight) else None for key, value in state.slots.items()}


def check(call: Call, network: Network, state: Dict, strict: Value) -> None:
    load = state.load or (state.picked_from and state.picked_from.load)
    if load:
        load.site.uses.append(call.span)
    if not load or not (load.path or call.run.details) or (load.path and call.run.goal == "choices"):
        return
    if not load.path:  # To rank candidates is no reason to build a model.
        for name, weight in layout_of(call.run, network, exact=False).weights.items():
            load.site.model_shapes[name] = weight.whole_shape
        return
    if state.open or network.loads_its_own_way:
        return
    keys = _keys(state)
    layout = layout_of(call.run, network)
    if network.may_be_wrapped:  # Then it is taken to be as the file needs it.
        layout = layout.within_wrapper(wrapper_prefix(keys).removesuffix(wrapper_prefix(list(layout.weights))))
    keys = layout.without_emptied(keys)
    known_keys = {key: shape for key, shape in keys.items() if key in layout.weights or not layout.accepts(key)}
    misfit = Misfit(quoted(load.name), known_keys, layout.target_for(keys))
    if not layout.open and (loaded := _count_loaded(state, misfit)) is not None:
        call.run.found.counts.append(LoadCount(call.span, loaded, len(layout.weights)))
    if state.picked_from and picking.holds_nothing_saved(state):
        _report_nothing_picked(call, network, state, layout, strict)
        return
    fault = (
        _wrapped(call, network, state, misfit, layout)
        or _wrapper_on_open_model(call, network, keys, misfit, layout, known(strict))
        or _misshapen(call, misfit, layout)
        or _misnamed(call, misfit, known(strict), has_open_keys=len(known_keys) < len(keys))
    )
    if fault:
        raises = "RuntimeError" if known(strict, True) or fault.code == "shape-mismatch" else None
        guessed = state.guessed or (fault.code != "wrapped-state-dict" and (layout.guessed or strict.guessed))
        # The fixes edit the arguments of these two calls.
        offered = fault.fixes if call.name.endswith(("load_state_dict", "load_model")) else ()
        report(call.frame, fault._replace(raises=raises, guessed=guessed, fixes=offered), load)


def _count_loaded(state: Dict, misfit: Misfit) -> int | None:
    """How many of the model's tensors get a value from the file; None if that differs from run to run."""
    owned = {str(key): value.is_models_own for key, value in state.slots.items() if isinstance(value, Weight)}
    if None in owned.values():
        return None
    if any(owned.values()):
        misfit = replace(misfit, keys={key: shape for key, shape in misfit.keys.items() if not owned.get(key)})
    comparison = misfit.comparison
    if not comparison.matched:
        return 0
    absent = [name for name in misfit.target.optional if name not in misfit.keys and owned.get(name)]
    return len(misfit.target.shapes) - len(comparison.unfilled) - len(comparison.shape_mismatches) - len(absent)


def _report_nothing_picked(call: Call, network: Network, state: Dict, layout: Layout, strict: Value) -> None:
    """The code picks the entries that fit the model, and there are none."""
    saved = state.picked_from
    assert saved and saved.load
    keys = _keys(saved)
    misfit = Misfit(quoted(saved.load.name), keys, layout.target_for(keys))
    fault = _wrapped(call, network, saved, misfit, layout)
    if not fault:
        if misfit.comparison.matched:
            cause = "Some of them fit the model, so check the filter's condition."
        elif misfit.comparison.shape_mismatches:
            cause = misfit.describe_shapes()
        else:
            cause = misfit.describe_names(misfit.comparison.missing)
        lead = f"No key of {misfit.file} is left to load after the filter, so the model keeps the values that it had."
        fault = Violation("key-mismatch", f"{lead} {cause}", call.span)
    raises = "RuntimeError" if known(strict, True) and not state.slots else None
    guessed = state.guessed or saved.guessed or layout.guessed
    # A fix would have to go before the filter, which is not at this call.
    report(call.frame, fault._replace(raises=raises, guessed=guessed, fixes=()), saved.load)


def report_whole_model(call: Call, network: Network, pickled: Instance) -> None:
    load, node = pickled.slots["_state"].load, call.node_of(1, "state_dict")
    if load and node and not network.loads_its_own_way:
        message = f"{quoted(load.name)} holds a whole pickled model here, not a state dict. Take its `state_dict()`."
        edit = Edit(call.frame.span(node), f"{fixes.operand(call.frame, node)}.state_dict()")
        fix = Fix("Load its `state_dict()`", (edit,))
        report(call.frame, Violation("wrapped-state-dict", message, call.span, raises="TypeError", fixes=[fix]), load)


def _wrapped(call: Call, network: Network, state: Dict, misfit: Misfit, layout: Layout) -> Violation | None:
    inner = {key: _keys(one) for key, one in state.slots.items() if isinstance(one, Dict) and isinstance(key, str)}
    inner = {key: keys for key, keys in inner.items() if any(isinstance(shape, tuple) for shape in keys.values())}
    has_own = any(
        key in layout.weights or ("." in str(key) and isinstance(one, Weight)) for key, one in state.slots.items()
    )
    if not inner or has_own:
        return None

    def likeness(key: str) -> tuple[int, bool, int]:
        names = {WRAPPER_PREFIX.sub("", name, 1) for name in inner[key]}
        return sum(WRAPPER_PREFIX.sub("", name, 1) in names for name in layout.weights), "ema" not in key, len(names)

    best = max(inner, key=likeness)
    message = (
        f"{misfit.file} is a whole checkpoint ({listed(map(quoted, state.slots), 5)}), not a state dict, so no weight "
        f"will load. The model's are under {quoted(best)}."
    )
    fix = None
    if node := call.node_of(1, "state_dict"):
        edit = Edit(call.frame.span(node), f"{fixes.operand(call.frame, node)}[{string_literal(best)}]")
        fix = Fix(f"Load {quoted(best)}", (edit,))
    rest = replace(misfit, keys=inner[best])
    if not (layout.open or network.may_be_wrapped or rest.comparison.fits) and rest.rules:
        fix = remap(call, [Rule("select", best), *rest.rules]) or fix
    return Violation("wrapped-state-dict", message, call.span, fixes=[fix])


def _wrapper_on_open_model(
    call: Call, network: Network, keys: Keys, misfit: Misfit, layout: Layout, strict: object
) -> Violation | None:
    """Whatever else a module holds, it is no wrapper if it has no such attribute."""
    prefix = wrapper_prefix(keys)
    if "" not in layout.open or not prefix or prefix.partition(".")[0] in network.slots or network.may_be_wrapped:
        return None
    if isinstance(network, Part) and network.name:
        return None
    message = f"None of the {counted(len(keys), 'key')} in {misfit.file} will load{_hidden(strict)}."
    message += Misfit(misfit.file, keys, Target({})).describe_prefix()
    return Violation("key-mismatch", message, call.span, fixes=[remap(call, [Rule("strip", prefix)])])


def _misshapen(call: Call, misfit: Misfit, layout: Layout) -> Violation | None:
    if not (wrong := misfit.comparison.shape_mismatches):
        return None
    message = f"{misfit.describe_shapes()} Build the model with the sizes that it was trained with, or drop those keys."
    dropped = remap(call, [Rule("drop", one.name) for one in wrong], lenient=True) if len(wrong) <= 8 else None
    return Violation("shape-mismatch", message, call.span, fixes=[resize(wrong, layout), dropped])


def _misnamed(call: Call, misfit: Misfit, strict: object, has_open_keys: bool) -> Violation | None:
    found = misfit.comparison
    missing = found.unfilled if call.name.endswith("load_model") else found.missing
    if not missing and not found.unexpected:
        return None
    total, hidden = counted(len(misfit.keys), "key"), _hidden(strict)
    fault = Violation("key-mismatch", "", call.span)
    if not found.matched and not has_open_keys:
        lead = f"None of the {total} in {misfit.file} will load{hidden}."
        lead = lead if misfit.keys else f"No key of {misfit.file} is left to load{hidden}."
    elif strict:
        counts = [
            f"{len(names):,} {what}"
            for names, what in ((missing, "missing"), (found.unexpected, "unexpected"))
            if names
        ]
        lead = f"A strict load of {misfit.file} will fail on keys: {listed(counts)}."
    elif misfit.twins:
        missing = found.unfilled
        lead = f"{counted(len(missing), 'tensor')} of the model will get no value from {misfit.file}{hidden}."
        is_kept = not (isinstance(call.frame.statement, ast.Expr) and call.frame.statement.value is call.node)
        fault = fault._replace(severity="info" if is_kept else "warning")
    else:
        return None
    message = f"{lead} {misfit.describe_names(missing)}"
    ties = [(tie, name) for tie in misfit.target.ties for name in tie if name in missing and name in found.tied]
    rules = [Rule("copy", next(key for key in tie if key in misfit.keys), name) for tie, name in ties]
    if rules:
        message += f" {quoted(rules[0].new)} is tied to {quoted(rules[0].old)}, and such a pair is saved once."
    relaxed = None
    if strict and found.matched and not misfit.twins:
        edit = fixes.with_keyword(call, 2, "strict", "False")
        relaxed = Fix("Load what fits: pass `strict=False`", (edit,), "the rest is skipped in silence")
    # Renames that leave a strict load failing mend nothing. A prefix is in the way, whatever else is.
    is_futile = strict and not misfit.diagnosis.after.fits and any(rule.verb == "rename" for rule in misfit.rules)
    return fault._replace(message=message, fixes=[None if is_futile else remap(call, [*rules, *misfit.rules]), relaxed])


def _hidden(strict: object) -> str:
    return "" if strict or strict is None else ", and `strict=False` hides it"
