"""What each kind of expression is worth."""

import ast
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Dict, Function, List, Origin, Scope, Value
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.folding import fold, modest, partly_known
from weightlint.code.domain.knowledge import as_guess, derived, items_of, part_of, truth
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.access import attribute, item, method, set_attribute, set_item
from weightlint.code.evaluate.calls import invoke
from weightlint.code.evaluate.operators import binary, compare
from weightlint.code.state import picking
from weightlint.code.state.guards import Guard
from weightlint.code.state.imports import bind, variable
from weightlint.code.state.run import Frame, GiveUp, handles
from weightlint.code.state.showing import show
from weightlint.code.state.table import Call

SEQUENCES: dict[type, type] = {ast.List: list, ast.Tuple: tuple, ast.Set: set, ast.SetComp: set}
SIGNS: dict[type, Callable[[Any], Any]] = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.inv}
CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


def assign(frame: Frame, target: ast.expr, value: Value | None) -> None:
    """A value of None deletes the target."""
    if isinstance(target, ast.Name):
        bind(frame, target.id, value)
    elif isinstance(target, ast.Attribute):
        set_attribute(frame, frame.evaluate(target.value), target.attr, value)
    elif isinstance(target, ast.Subscript):
        owner, key = frame.evaluate(target.value), frame.evaluate(target.slice)
        if isinstance(owner, Dict):
            checkpoints.entry(frame, owner, key, target.slice, required=value is None)
        set_item(frame, owner, key, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for element, part in zip(target.elts, _unpacked(target.elts, value), strict=True):
            assign(frame, element.value if isinstance(element, ast.Starred) else element, part)
    if value:
        show(frame, target, value)


def _unpacked(targets: list[ast.expr], value: Value | None) -> list[Value] | list[None]:
    if value is None:
        return [None] * len(targets)
    parts = items_of(value)
    star = next((index for index, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if parts is not None and star is not None and len(parts) >= len(targets) - 1:
        end = len(parts) - len(targets) + star + 1
        parts[star:end] = [List(parts[star:end])]
    if parts is None or len(parts) != len(targets):
        return [part_of(value)] * len(targets)
    return parts


@handles(ast.Constant)
def _constant(frame: Frame, node: ast.Constant) -> Value:
    return Const(node.value, (Origin(node.value, frame.block, node),))


@handles(ast.Name)
def _name(frame: Frame, node: ast.Name) -> Value:
    return show(frame, node, variable(frame.run, frame.scope, node.id))


@handles(ast.Attribute)
def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    return show(frame, node, attribute(frame, node, frame.evaluate(node.value), node.attr))


@handles(ast.Subscript)
def _subscript(frame: Frame, node: ast.Subscript) -> Value:
    owner = frame.evaluate(node.value)
    return show(frame, node, item(frame, node, owner, frame.evaluate(node.slice), node.slice))


@handles(ast.Slice)
def _slice(frame: Frame, node: ast.Slice) -> Value:
    bounds = (frame.evaluate(bound) if bound else NONE for bound in (node.lower, node.upper, node.step))
    return fold(slice, *bounds) or UNKNOWN


@handles(ast.NamedExpr)
def _walrus(frame: Frame, node: ast.NamedExpr) -> Value:
    assign(frame, node.target, value := frame.evaluate(node.value))
    return value


@handles(ast.Lambda)
def _lambda(frame: Frame, node: ast.Lambda) -> Value:
    return Function(node, frame.block, frame.scope)


@handles(ast.Await)
def _await(frame: Frame, node: ast.Await) -> Value:
    return frame.evaluate(node.value)


@handles(ast.Yield, ast.YieldFrom)
def _yield(frame: Frame, node: ast.Yield | ast.YieldFrom) -> Value:
    if node.value:
        frame.evaluate(node.value)
    raise GiveUp


@handles(ast.JoinedStr)
def _f_string(frame: Frame, node: ast.JoinedStr) -> Value:
    parts = [
        Const(part.value, (Origin(part.value, frame.block, node),))
        if isinstance(part, ast.Constant)
        else frame.evaluate(part)
        for part in node.values
    ]
    joined = fold(lambda *texts: "".join(texts), *parts) or partly_known("", *parts) or UNKNOWN
    return show(frame, node, joined)


@handles(ast.FormattedValue)
def _formatted(frame: Frame, node: ast.FormattedValue) -> Value:
    value = frame.evaluate(node.value)
    spec = frame.evaluate(node.format_spec) if node.format_spec else Const("")
    convert = CONVERSIONS.get(node.conversion, lambda same: same)
    return fold(lambda one, how: format(convert(one), modest(f":{how}")[1:]), value, spec) or UNKNOWN


@handles(ast.BinOp)
def _binary(frame: Frame, node: ast.BinOp) -> Value:
    return show(frame, node, binary(node.op, frame.evaluate(node.left), frame.evaluate(node.right)))


@handles(ast.UnaryOp)
def _unary(frame: Frame, node: ast.UnaryOp) -> Value:
    value = frame.evaluate(node.operand)
    if not isinstance(node.op, ast.Not):
        return fold(SIGNS[type(node.op)], value) or UNKNOWN
    return UNKNOWN if (verdict := truth(value)) is None else derived(not verdict, value)


@handles(ast.Compare)
def _compare(frame: Frame, node: ast.Compare) -> Value:
    operands = [frame.evaluate(one) for one in (node.left, *node.comparators)]
    if isinstance(node.ops[0], ast.In | ast.NotIn) and isinstance(operands[1], Dict):
        checkpoints.entry(frame, operands[1], operands[0], node.left, required=False)
    verdicts = [compare(*step) for step in zip(node.ops, operands, operands[1:], strict=False)]
    return verdicts[0] if len(verdicts) == 1 else fold(lambda *each: all(each), *verdicts) or UNKNOWN


@handles(ast.BoolOp)
def _boolean(frame: Frame, node: ast.BoolOp, start: int = 0) -> Value:
    value = frame.evaluate(node.values[start])
    if start + 1 == len(node.values):
        return value
    ways = (lambda: _boolean(frame, node, start + 1), lambda: value)
    yes, no = ways if isinstance(node.op, ast.And) else ways[::-1]
    return frame.either(node.values[start], value, yes, no)


@handles(ast.IfExp)
def _conditional(frame: Frame, node: ast.IfExp) -> Value:
    test = frame.evaluate(node.test)
    return frame.either(node.test, test, lambda: frame.evaluate(node.body), lambda: frame.evaluate(node.orelse))


def _spread(frame: Frame, nodes: list[ast.expr]) -> tuple[list[Value], bool]:
    """The values up to the first unknown `*items`, and whether there was none."""
    values: list[Value] = []
    complete = True
    for node in nodes:
        value = frame.evaluate(node.value if isinstance(node, ast.Starred) else node)
        parts = items_of(value) if isinstance(node, ast.Starred) else [value]
        if complete and parts is not None:
            values += parts
        else:
            complete = False
            escape(value)
    return values, complete


@handles(ast.List, ast.Tuple, ast.Set)
def _sequence(frame: Frame, node: ast.List | ast.Tuple | ast.Set) -> Value:
    values, complete = _spread(frame, node.elts)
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


@handles(ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
def _comprehension(frame: Frame, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    inner = replace(frame, scope=Scope(frame.scope))
    result = Dict() if isinstance(node, ast.DictComp) else List(kind=SEQUENCES.get(type(node), list))
    depth, since = len(frame.run.guards), len(frame.run.consulted)
    for _ in _rounds(inner, node.generators, result):
        if isinstance(node, ast.DictComp):
            set_item(inner, result, inner.evaluate(node.key), inner.evaluate(node.value))
        else:
            result.slots[len(result.slots)] = inner.evaluate(node.elt)
    del frame.run.guards[depth:]
    result.picked_from = picking.last_source(frame.run, since)
    return result


def _rounds(frame: Frame, generators: list[ast.comprehension], result: Dict | List) -> Iterator[None]:
    """Binds the variables for each element in turn; once, as unknown, where the elements are."""
    if not generators:
        yield
        return
    generator, *rest = generators
    source = frame.evaluate(generator.iter)
    picking.consult(frame.run, source)
    elements = items_of(source)
    result.load = result.load or source.load
    result.guessed |= source.guessed
    frame.run.guesses += source.guessed
    result.open |= elements is None
    for element in [part_of(source)] if elements is None else elements:
        assign(frame, generator.target, element)
        for test in generator.ifs:
            verdict = frame.evaluate(test)
            result.guessed |= verdict.guessed
            if truth(verdict) is False:
                break
            if truth(verdict) is None:
                result.open = True
                frame.run.guards.append(Guard(frame.block, test, likely=False))
        else:
            yield from _rounds(frame, rest, result)


@handles(ast.Call)
def _call(frame: Frame, node: ast.Call) -> Value:
    if isinstance(node.func, ast.Attribute):
        name, callee = node.func.attr, method(frame, node.func, frame.evaluate(node.func.value), node.func.attr)
    else:
        name, callee = "", frame.evaluate(node.func)
    args, complete = _spread(frame, node.args)
    kwargs: dict[str, Value] = {}
    for keyword in node.keywords:
        value = frame.evaluate(keyword.value)
        if keyword.arg:
            kwargs[keyword.arg] = value
        elif isinstance(value, Dict) and not value.open:
            kwargs |= {str(key): as_guess(entry, value.guessed) for key, entry in value.slots.items()}
        else:
            complete = False
    return show(frame, node, invoke(callee, Call(frame, node, args, kwargs, complete, name)))
