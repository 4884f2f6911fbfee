"""A state dict against a model: `wrapped-state-dict`, `shape-mismatch` and `key-mismatch`.

The causes and repairs are those of `matching/`. This adds what the call will do, given `strict` and how much of the
model is known.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

from weightlint.code.domain.abstract import Dict, Instance, Value, Weight
from weightlint.code.domain.knowledge import known
from weightlint.code.editing import fixes
from weightlint.code.models.layout import Layout, layout_of
from weightlint.code.models.networks import Network, Part
from weightlint.code.results import Edit, Fix, LoadCount
from weightlint.code.rules import partial_loads
from weightlint.code.rules.misfit import Misfit, explained, saved_keys
from weightlint.code.rules.repairs import remap, repair_fixes, resize
from weightlint.code.state import picking
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.formats.wrappers import shared_prefix
from weightlint.matching.comparison import Keys
from weightlint.matching.key_rules import Rule
from weightlint.matching.target import Target
from weightlint.records import Severity
from weightlint.wording import counted, listed, quoted


class _Load(NamedTuple):
    """A call that loads a file's dict into a model."""

    call: Call
    network: Network
    layout: Layout
    #: None if it is not known.
    strict: object
    #: The file, quoted.
    file: str

    def misfit(self, keys: Keys) -> Misfit:
        return Misfit(self.file, keys, self.layout.target_for(keys))

    @property
    def hidden(self) -> str:
        """The end of a sentence about a fault that raises nothing."""
        if self.strict or self.strict is None:
            return ""
        return ", and `strict=False` hides it"

    @property
    def knows_ties(self) -> bool:
        """safetensors' `load_model` does not miss a name that is tied to one that it has."""
        return self.call.name.endswith("load_model")


def check(call: Call, network: Network, state: Dict, strict: Value) -> None:
    """Reports what goes wrong when this call loads `state` into `network`."""
    source = state.load or (state.picked_from and state.picked_from.load)
    if not source:
        return
    source.site.uses.append(call.span)
    if not source.path:
        if call.run.wants_details:  # To rank candidates is no reason to build a model.
            for name, weight in layout_of(call.run, network, exact=False).weights.items():
                source.site.model_shapes[name] = weight.whole_shape
        return
    if call.run.goal == "choices" or state.open or network.loads_its_own_way:
        return

    keys = saved_keys(state)
    layout = layout_of(call.run, network)
    if network.may_be_wrapped:  # Then it is taken to be as the file needs it.
        layout = layout.within_wrapper(shared_prefix(keys).removesuffix(shared_prefix(layout.weights)))
    load = _Load(call, network, layout, known(strict), quoted(source.name))
    misfit = load.misfit(layout.without_emptied(keys))
    if not layout.open and (loaded := _count_loaded(state, misfit)) is not None:
        call.run.analysis.counts.append(LoadCount(call.span, loaded, len(layout.weights)))
    if state.picked_from and picking.holds_nothing_saved(state):
        _report_nothing_picked(load, state, state.picked_from)
        return

    violation = _wrapped(load, misfit.keys) or _wrapper_on_open_model(load, misfit.keys) or _does_not_fit(load, misfit)
    if not violation and (partial := partial_loads.left_out(call, layout, state, misfit)):
        report(call.frame, partial._replace(guessed=state.guessed or layout.guessed or strict.guessed), source)
        return
    if not violation:
        if source.is_bound and not layout.weights.keys().isdisjoint(misfit.keys):
            call.run.analysis.suited.add(source.site.span)
        return
    if known(strict, True) or misfit.comparison.shape_mismatches:
        violation = violation._replace(raises="RuntimeError")
    if state.guessed or (violation.code != "wrapped-state-dict" and (layout.guessed or strict.guessed)):
        violation = violation._replace(guessed=True)
    if not call.name.endswith(("load_state_dict", "load_model")):  # The fixes edit the arguments of these two calls.
        violation = violation._replace(fixes=())
    report(call.frame, violation, source)


def report_whole_model(call: Call, network: Network, pickled: Instance) -> None:
    """For a pickled module that is given where its state dict belongs."""
    source, node = pickled.slots["_state"].load, call.node_of(1, "state_dict")
    if source and node and not network.loads_its_own_way:
        message = f"{quoted(source.name)} holds a whole pickled model here, not a state dict. Take its `state_dict()`."
        edit = Edit(call.frame.span(node), f"{fixes.operand(call.frame, node)}.state_dict()")
        fix = Fix("Load its `state_dict()`", (edit,))
        report(call.frame, Violation("wrapped-state-dict", message, call.span, raises="TypeError", fixes=[fix]), source)


def _count_loaded(state: Dict, misfit: Misfit) -> int | None:
    """How many of the model's tensors get a value from the file; None if that differs from run to run."""
    models_own = set()
    for key, value in state.slots.items():
        if isinstance(value, Weight) and value.is_models_own is None:
            return None
        if isinstance(value, Weight) and value.is_models_own:
            models_own.add(str(key))
    if models_own:
        misfit = replace(misfit, keys={key: shape for key, shape in misfit.keys.items() if key not in models_own})
    comparison = misfit.comparison
    if not comparison.matched:
        return 0
    not_loaded = len(comparison.unfilled) + len(comparison.shape_mismatches) + len(models_own & misfit.target.optional)
    return len(misfit.target.shapes) - not_loaded


def _report_nothing_picked(load: _Load, state: Dict, saved: Dict) -> None:
    """The code picks the entries of `saved` that fit the model, and there are none."""
    assert saved.load
    load = load._replace(file=quoted(saved.load.name))
    keys = saved_keys(saved)
    violation = _wrapped(load, keys)
    if not violation:
        misfit = Misfit(load.file, keys, load.layout.target)
        outcome = f"No key of {load.file} is left to load after the filter, so the model keeps the values that it had."
        if misfit.comparison.matched:
            message = f"{outcome} Some of them fit the model, so check the filter's condition."
        else:
            message = explained(outcome, misfit.diagnosis.causes)
        violation = Violation("key-mismatch", message, load.call.span)
    if (load.strict or load.strict is None) and not state.slots:
        violation = violation._replace(raises="RuntimeError")
    guessed = state.guessed or saved.guessed or load.layout.guessed
    # A fix would have to go before the filter, which is not at this call.
    report(load.call.frame, violation._replace(guessed=guessed, fixes=()), saved.load)


def _wrapped(load: _Load, keys: Keys) -> Violation | None:
    """No model takes nested dicts of tensors, so this holds however little of it is known."""
    if not any(isinstance(value, dict) for value in keys.values()):
        return None
    for key, value in keys.items():
        if key in load.layout.weights or ("." in key and isinstance(value, tuple)):
            return None
    diagnosis = Misfit(load.file, keys, load.layout.target).diagnosis
    causes = diagnosis.causes
    if not causes or causes[0].code != "wrapped-state-dict":
        return None
    certain, possible = diagnosis.rules, diagnosis.possible
    if load.layout.open or load.network.may_be_wrapped:  # What does not fit inside the entry may be what we cannot see.
        causes = causes[:1]
        certain, possible = _selections(certain), list(map(_selections, possible))
    elif load.strict and not load.knows_ties:
        certain = certain + diagnosis.copies
    if not certain and len(possible) == 1:  # It is the only entry with weights, whatever else is in doubt.
        certain = _selections(possible[0])
    message = explained(f"No weight of {load.file} will load{load.hidden}.", causes)
    return Violation("wrapped-state-dict", message, load.call.span, fixes=repair_fixes(load.call, certain, possible))


def _selections(rules: list[Rule]) -> list[Rule]:
    return list(itertools.takewhile(lambda rule: rule.verb == "select", rules))


def _wrapper_on_open_model(load: _Load, keys: Keys) -> Violation | None:
    """Whatever else a module holds, it is no wrapper if it has no such attribute."""
    network = load.network
    if "" not in load.layout.open or network.may_be_wrapped or (isinstance(network, Part) and network.name):
        return None
    prefix = shared_prefix(keys)
    if not prefix or prefix.partition(".")[0] in network.slots:
        return None
    unwrapped_model = Target(dict.fromkeys(key.removeprefix(prefix) for key in keys))
    diagnosis = Misfit(load.file, keys, unwrapped_model).diagnosis
    message = explained(_nothing_loads(load, keys), diagnosis.causes)
    return Violation("key-mismatch", message, load.call.span, fixes=[remap(load.call, diagnosis.rules)])


def _does_not_fit(load: _Load, misfit: Misfit) -> Violation | None:
    outcome = _outcome(load, misfit)
    if not outcome:
        return None
    sentence, severity = outcome
    diagnosis = misfit.diagnosis
    causes = diagnosis.causes
    if misfit.comparison.shape_mismatches and diagnosis.after.shape_mismatches:
        if not load.strict:  # The code has said that other names are no matter.
            causes = [cause for cause in causes if cause.code == "shape-mismatch"]
        return Violation("shape-mismatch", explained(sentence, causes), load.call.span, fixes=_size_fixes(load, misfit))
    if load.strict and not load.knows_ties:
        causes = causes + diagnosis.notes
    message = explained(sentence, causes)
    return Violation("key-mismatch", message, load.call.span, severity, fixes=_name_fixes(load, misfit))


def _outcome(load: _Load, misfit: Misfit) -> tuple[str, Severity] | None:
    """What the call will do, as a sentence. None where that is what its author wants."""
    comparison = misfit.comparison
    missing = comparison.unfilled if load.knows_ties else comparison.missing
    if comparison.shape_mismatches:
        wrong = counted(len(comparison.shape_mismatches), "tensor")
        return f"{wrong} of another shape in {load.file} will make the load fail.", "error"
    if not missing and not comparison.unexpected:
        return None
    if not comparison.matched:
        return _nothing_loads(load, misfit.keys), "error"
    if load.strict:
        counts = []
        if missing:
            counts.append(f"{len(missing):,} missing")
        if comparison.unexpected:
            counts.append(f"{len(comparison.unexpected):,} unexpected")
        return f"A strict load of {load.file} will fail on keys: {listed(counts)}.", "error"
    if misfit.lookalikes:
        unfilled = counted(len(comparison.unfilled), "tensor")
        sentence = f"{unfilled} of the model will get no value from {load.file}{load.hidden}."
        return sentence, "info" if partial_loads.examines_result(load.call) else "warning"
    return None


def _nothing_loads(load: _Load, keys: Keys) -> str:
    if not keys:
        return f"No key of {load.file} is left to load{load.hidden}."
    return f"None of the {counted(len(keys), 'key')} in {load.file} will load{load.hidden}."


def _size_fixes(load: _Load, misfit: Misfit) -> list[Fix | None]:
    diagnosis = misfit.diagnosis
    if diagnosis.is_transposed:
        return []
    offered = [resize(misfit.comparison.shape_mismatches, load.layout)]
    if diagnosis.drops:
        offered.append(remap(load.call, diagnosis.rules + diagnosis.drops, lenient=True))
    return offered


def _name_fixes(load: _Load, misfit: Misfit) -> list[Fix | None]:
    diagnosis = misfit.diagnosis
    certain = diagnosis.rules
    if load.strict and not load.knows_ties:
        certain = certain + diagnosis.copies
    # Renames that leave a strict load failing fix nothing. A prefix is in the way, whatever else is.
    if load.strict and not diagnosis.after.fits and any(rule.verb == "rename" for rule in certain):
        certain = []
    offered = repair_fixes(load.call, certain, diagnosis.possible)
    comparison = misfit.comparison
    if load.strict and comparison.matched and not comparison.shape_mismatches and not misfit.lookalikes:
        edit = fixes.with_keyword(load.call, 2, "strict", "False")
        offered.append(Fix("Load what fits: pass `strict=False`", (edit,), "the rest is skipped in silence"))
    return offered
