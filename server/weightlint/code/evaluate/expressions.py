"""The value of each kind of expression."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Dict, Function, Globals, List, Origin, Value
from weightlint.code.domain.folding import fold, partly_known, refuse_huge_width
from weightlint.code.domain.knowledge import derived, truth
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.access import attribute, item, method, named_global
from weightlint.code.evaluate.assignment import assign, set_item
from weightlint.code.evaluate.calls import invoke
from weightlint.code.evaluate.operators import binary, compare
from weightlint.code.state.branching import either
from weightlint.code.state.budget import GiveUp
from weightlint.code.state.call import Call
from weightlint.code.state.frame import Frame, handles
from weightlint.code.state.imports import variable
from weightlint.code.state.showing import show

SEQUENCES: dict[type, type] = {ast.List: list, ast.Tuple: tuple, ast.Set: set}
SIGNS: dict[type, Callable[[Any], Any]] = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.inv}
CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


@handles(ast.Constant)
def _constant(frame: Frame, node: ast.Constant) -> Value:
    return Const(node.value, (Origin(node.value, frame.block, node),))


@handles(ast.Name)
def _name(frame: Frame, node: ast.Name) -> Value:
    return show(frame, node, variable(frame.run, frame.scope, node.id))


@handles(ast.Attribute)
def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    owner = frame.evaluate(node.value)
    return show(frame, node, attribute(frame, node, owner, node.attr))


@handles(ast.Subscript)
def _subscript(frame: Frame, node: ast.Subscript) -> Value:
    owner = frame.evaluate(node.value)
    key = frame.evaluate(node.slice)
    return show(frame, node, item(frame, node, owner, key))


@handles(ast.Slice)
def _slice(frame: Frame, node: ast.Slice) -> Value:
    bounds = [evaluate_or_none(frame, bound) for bound in (node.lower, node.upper, node.step)]
    return fold(slice, *bounds) or UNKNOWN


def evaluate_or_none(frame: Frame, node: ast.expr | None) -> Value:
    """An expression that may be left out, as after `return`."""
    if node is None:
        return NONE
    return frame.evaluate(node)


@handles(ast.NamedExpr)
def _walrus(frame: Frame, node: ast.NamedExpr) -> Value:
    value = frame.evaluate(node.value)
    assign(frame, node.target, value)
    return value


@handles(ast.Lambda)
def _lambda(frame: Frame, node: ast.Lambda) -> Value:
    return Function(node, frame.block, frame.scope)


@handles(ast.Await)
def _await(frame: Frame, node: ast.Await) -> Value:
    return frame.evaluate(node.value)


@handles(ast.Yield, ast.YieldFrom)
def _yield(frame: Frame, node: ast.Yield | ast.YieldFrom) -> Value:
    evaluate_or_none(frame, node.value)
    raise GiveUp


@handles(ast.JoinedStr)
def _f_string(frame: Frame, node: ast.JoinedStr) -> Value:
    parts: list[Value] = []
    for part in node.values:
        if isinstance(part, ast.Constant):  # Before Python 3.12, a part has no position of its own.
            parts.append(Const(part.value, (Origin(part.value, frame.block, node),)))
        else:
            parts.append(frame.evaluate(part))
    joined = fold(lambda *texts: "".join(texts), *parts) or partly_known("", *parts) or UNKNOWN
    return show(frame, node, joined)


@handles(ast.FormattedValue)
def _formatted(frame: Frame, node: ast.FormattedValue) -> Value:
    def formatted(constant: object, spec: str | None) -> str:
        if node.conversion in CONVERSIONS:
            constant = CONVERSIONS[node.conversion](constant)
        refuse_huge_width(f":{spec}")
        return format(constant, spec or "")

    return fold(formatted, frame.evaluate(node.value), evaluate_or_none(frame, node.format_spec)) or UNKNOWN


@handles(ast.BinOp)
def _binary(frame: Frame, node: ast.BinOp) -> Value:
    left = frame.evaluate(node.left)
    right = frame.evaluate(node.right)
    return show(frame, node, binary(node.op, left, right))


@handles(ast.UnaryOp)
def _unary(frame: Frame, node: ast.UnaryOp) -> Value:
    value = frame.evaluate(node.operand)
    if not isinstance(node.op, ast.Not):
        return fold(SIGNS[type(node.op)], value) or UNKNOWN
    verdict = truth(value)
    if verdict is None:
        return UNKNOWN
    return derived(not verdict, value)


@handles(ast.Compare)
def _compare(frame: Frame, node: ast.Compare) -> Value:
    operands = list(map(frame.evaluate, (node.left, *node.comparators)))
    if isinstance(node.ops[0], ast.In | ast.NotIn) and isinstance(operands[1], Dict):
        checkpoints.entry(frame, operands[1], operands[0], node.left, required=False)
    if len(node.ops) == 1 and isinstance(node.ops[0], ast.In | ast.NotIn) and isinstance(operands[1], Globals):
        if isinstance(named_global(frame, operands[1].module, operands[0]), Function | Class):
            return derived(isinstance(node.ops[0], ast.In), operands[0])
        return UNKNOWN
    verdicts = list(map(compare, node.ops, operands, operands[1:]))
    if len(verdicts) == 1:
        return verdicts[0]
    return fold(all, List(verdicts)) or UNKNOWN


@handles(ast.BoolOp)
def _boolean(frame: Frame, node: ast.BoolOp, start: int = 0) -> Value:
    """`a and b and c` is taken as `a and (b and c)`."""
    operand = node.values[start]
    value = frame.evaluate(operand)
    if operand is node.values[-1]:
        return value

    def the_rest() -> Value:
        return _boolean(frame, node, start + 1)

    if isinstance(node.op, ast.And):
        return either(frame, operand, value, the_rest, lambda: value)
    return either(frame, operand, value, lambda: value, the_rest)


@handles(ast.IfExp)
def _conditional(frame: Frame, node: ast.IfExp) -> Value:
    verdict = frame.evaluate(node.test)
    return either(frame, node.test, verdict, lambda: frame.evaluate(node.body), lambda: frame.evaluate(node.orelse))


@handles(ast.List, ast.Tuple, ast.Set)
def _sequence(frame: Frame, node: ast.List | ast.Tuple | ast.Set) -> Value:
    values, complete = _evaluate_all(frame, node.elts)
    sequence = List(values, SEQUENCES[type(node)])
    sequence.open = not complete
    return sequence


@handles(ast.Dict)
def _dict(frame: Frame, node: ast.Dict) -> Value:
    result = Dict()
    for key, value in zip(node.keys, node.values, strict=True):
        if key:
            set_item(frame, result, frame.evaluate(key), frame.evaluate(value))
        else:
            checkpoints.update(frame.run, result, frame.evaluate(value))
    return result


@handles(ast.Call)
def _call(frame: Frame, node: ast.Call) -> Value:
    method_name = ""
    if isinstance(node.func, ast.Attribute):
        method_name = node.func.attr
        callee = method(frame, node.func, frame.evaluate(node.func.value), method_name)
    else:
        callee = frame.evaluate(node.func)
    args, has_all_args = _evaluate_all(frame, node.args)
    kwargs, has_all_kwargs = _evaluate_keywords(frame, node.keywords)
    call = Call(frame, node, args, kwargs, has_all_args and has_all_kwargs, method_name)
    return show(frame, node, invoke(callee, call))


def _evaluate_all(frame: Frame, nodes: list[ast.expr]) -> tuple[list[Value], bool]:
    """The values up to the first unknown `*items`, and whether there was none."""
    values: list[Value] = []
    complete = True
    for node in nodes:
        if isinstance(node, ast.Starred):
            value = frame.evaluate(node.value)
            parts = frame.run.heap.elements(value)
        else:
            value = frame.evaluate(node)
            parts = [value]
        if complete and parts is not None:
            values += parts
        else:
            complete = False
            frame.run.heap.escape(value)
    return values, complete


def _evaluate_keywords(frame: Frame, keywords: list[ast.keyword]) -> tuple[dict[str, Value], bool]:
    """The known keyword arguments, and whether no unknown `**options` may hold more."""
    kwargs: dict[str, Value] = {}
    complete = True
    for keyword in keywords:
        value = frame.evaluate(keyword.value)
        if keyword.arg:
            kwargs[keyword.arg] = value
        elif isinstance(value, Dict) and not value.open:
            for name, entry in value.slots.items():
                kwargs[str(name)] = frame.run.heap.as_guess(entry, value.guessed)
        else:
            complete = False
    return kwargs, complete
