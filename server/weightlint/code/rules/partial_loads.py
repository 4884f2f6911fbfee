"""A load that raises nothing and fills only part of a model, through a filter or `strict=False`."""

import ast

from weightlint.code.domain.abstract import Dict, Weight
from weightlint.code.models.layout import Layout
from weightlint.code.rules.misfit import Misfit, explained, saved_keys
from weightlint.code.source.names import variables_in
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation
from weightlint.matching.comparison import Keys
from weightlint.matching.key_templates import by_template
from weightlint.records import Severity

_SHOWS_ONLY = ("print", "info", "debug", "warning", "warn", "log")


def left_out(call: Call, layout: Layout, state: Dict, given: Misfit) -> Violation | None:
    """A finding where what the load leaves out is not what fine-tuning would."""
    weights = {key: value for key, value in state.slots.items() if isinstance(value, Weight)}
    if any(weight.is_models_own is None for weight in weights.values()):
        return None
    passed = {key: given.keys[key] for key in given.keys if key in weights and not weights[key].is_models_own}
    parameters = [name for name, weight in layout.weights.items() if not weight.is_buffer]
    loaded = [name for name in parameters if name in passed]
    filled = {layout.weights[name] for name in loaded}
    unfilled = [name for name in parameters if layout.weights[name] not in filled]
    if not loaded or not unfilled:
        return None

    from weightlint.matching.partial_loads import PartialLoad

    offered = _offered(state, passed)
    target = layout.target_for(offered)
    # Reading does not tell what other loads will fill. A shard or a delta lacks more than whole layers, though.
    absent = [name for name in unfilled if name not in offered]
    lacks_only_layers = by_template(absent).keys() <= by_template(loaded).keys()
    leftovers = {key: shape for key, shape in offered.items() if key not in passed or key not in target.shapes}
    partial = PartialLoad(target, loaded, unfilled, absent if lacks_only_layers else [], leftovers, offered)
    causes = partial.fault.causes if partial.severity() else []
    if not causes:
        return None
    outcome = f"{len(unfilled):,} of the model's parameters will get no value from {given.file}."
    severity: Severity = "info" if examines_result(call) else "warning"
    return Violation(causes[0].code, explained(outcome, causes), call.span, severity)


def _offered(state: Dict, passed: Keys) -> Keys:
    """The file's keys before the filters, as far back as the code has not renamed them."""
    offered = passed
    seen = {state}
    while (earlier := state.picked_from) and earlier not in seen and not earlier.open:
        before = saved_keys(earlier)
        if not passed.keys() <= before.keys():
            break
        offered = {**before, **passed}
        seen.add(earlier)
        state = earlier
    return offered


def examines_result(call: Call) -> bool:
    """Whether the code does more with the lists of missing and unexpected keys than to print them."""
    statement = call.frame.statement
    if not call.name:  # It is a loop of copies.
        return False
    if isinstance(statement, ast.Expr):
        return statement.value is not call.node and not _is_shown(statement.value)
    if not (call.frame.function and isinstance(statement, ast.Assign) and statement.value is call.node):
        return True
    names = variables_in(statement).assigned
    waiting: list[ast.AST] = [call.frame.function.node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in names:
            return True
        if not _is_shown(node):
            waiting += ast.iter_child_nodes(node)
    return not names


def _is_shown(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name in _SHOWS_ONLY
    return False
