"""Which calls are worth following, and how far."""

import ast

from weightlint.code.domain.abstract import Const, Dict, Function, Inside, Value
from weightlint.code.models.networks import Network
from weightlint.code.source.names import last_name
from weightlint.code.state.call import Call

MAX_DEPTH = 24
#: How often one call may be running at once.
MAX_RECURSION = 4
#: A call may take this share of the steps that its caller has left.
CALL_SHARE = 0.75
#: The steps for another file's function that has nothing to do with a load. Building layers earns more.
HELPER_STEPS = 800
#: A script that has met no load by now has its imports followed no further.
IDLE_STEPS = 8000


def is_too_deep(call: Call) -> bool:
    """Asked once the call is among those that are running."""
    calls = call.run.flow.calls
    return len(calls) > MAX_DEPTH or sum(site.node is call.node for site in calls) > MAX_RECURSION


def inputs_of(function: Function, call: Call) -> tuple[object, ...]:
    """All unknown parts of one model are alike."""
    values = [function.receiver, *call.values]
    return function.node, *((value.whole,) if isinstance(value, Inside) else value for value in values)


def is_repeat(function: Function, call: Call) -> bool:
    """A function that calls itself on some part of a model does there what it is doing already."""
    if not any(isinstance(value, Inside) for value in call.values):
        return False
    inputs = inputs_of(function, call)
    return any(site.inputs == inputs for site in call.run.flow.calls)


def steps_for(function: Function, call: Call) -> int:
    """How many steps the call may take."""
    run = call.run
    share = int(run.budget.left * CALL_SHARE)
    is_from_script = call.frame.block.path == run.script or not run.flow.calls
    if function.block.path != run.script and is_from_script and not _has_to_do_with_load(function, call):
        return min(share, HELPER_STEPS)
    return share


def _has_to_do_with_load(function: Function, call: Call) -> bool:
    leading = call.run.coverage.leading
    if function.name in leading or (function.owner and function.owner.name in leading):
        return True
    match call.node:
        # What runs may be a registry's entry, or a decorator's wrapper.
        case ast.Call(ast.Subscript(callee) | callee) if last_name(callee) in leading:
            return True
    return any(argument.load for argument in call.values)


def is_pointless(function: Function, call: Call) -> bool:
    """Another file's function that is handed only unknowns does what its own analysis finds, and no more."""
    run, coverage = call.run, call.run.coverage
    if function.block.path == run.script:
        return False
    if not coverage.is_exploring:
        is_idle = run.budget.steps > IDLE_STEPS and not run.analysis.loads
        return is_idle and "weightlint: path" not in (run.project.text(run.script) or "")
    if coverage.is_thorough and function.name in coverage.leading:
        return False
    if call.complete and not call.values:  # It may give a constant, unless it asks about the machine.
        return function.name.startswith("is_")
    return not any(map(_is_informative, call.values))


def _is_informative(value: Value) -> bool:
    if isinstance(value, Const):
        is_sentence = " " in str(value.value)[:20]
        return not value.guessed and value.value not in (None, True, False) and not is_sentence
    return bool(value.saved_in) or (isinstance(value, Network | Dict) and not value.guessed)
