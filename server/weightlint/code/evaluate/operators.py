"""Arithmetic, joining and comparison."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Class,
    Const,
    Container,
    Dict,
    External,
    Function,
    Instance,
    List,
    Value,
    Weight,
)
from weightlint.code.domain.folding import MAX_SIZE, fold, modest, partly_known
from weightlint.code.domain.knowledge import as_guess, items_of, known
from weightlint.code.models.networks import Part


def _multiply(left: Any, right: Any) -> Any:
    for sequence, count in ((left, right), (right, left)):
        if hasattr(sequence, "__len__") and len(sequence) * count > MAX_SIZE:
            raise OverflowError
    return left * right


def _small_power(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: function(left, right if right <= 64 else None)


ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda left, right: (modest(left) if isinstance(left, str) else left) % right,
    ast.Pow: _small_power(operator.pow),
    ast.LShift: _small_power(operator.lshift),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.Is: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in whole,
}
NEGATED: dict[type, ast.cmpop] = {ast.NotEq: ast.Eq(), ast.IsNot: ast.Is(), ast.NotIn: ast.In()}
SEPARATORS: dict[type, str] = {ast.Add: "", ast.Div: "/"}


def binary(op: ast.operator, left: Value, right: Value) -> Value:
    result: Container
    if isinstance(left, List) and left.kind is not set and isinstance(op, ast.Add | ast.Mult):
        items, count = items_of(left), known(right) if isinstance(op, ast.Mult) else None
        more = items_of(right) if isinstance(op, ast.Add) else None
        if items is not None and more is not None and len(items) + len(more) <= MAX_SIZE:
            return as_guess(List(items + more, left.kind), left.guessed or right.guessed)
        if items is not None and isinstance(count, int) and max(len(items), 1) * abs(count) <= MAX_SIZE:
            return as_guess(List(items * count, left.kind), left.guessed or right.guessed)
        return UNKNOWN
    if isinstance(left, Dict) and isinstance(right, Dict) and isinstance(op, ast.BitOr):
        result = Dict(left.slots | right.slots)
        result.open, result.load = left.open or right.open, left.load or right.load
        result.picked_from = right.picked_from or left.picked_from
        return as_guess(result, left.guessed or right.guessed)
    if type(op) in ARITHMETIC and (folded := fold(ARITHMETIC[type(op)], left, right)):
        return folded
    return (type(op) in SEPARATORS and partly_known(SEPARATORS[type(op)], left, right)) or UNKNOWN


def compare(op: ast.cmpop, left: Value, right: Value) -> Value:
    if type(op) in NEGATED:
        return fold(operator.not_, compare(NEGATED[type(op)], left, right)) or UNKNOWN
    if isinstance(op, ast.In) and isinstance(right, Dict):
        if right.open or not isinstance(left, Const) or isinstance(left.value, slice):
            return UNKNOWN
        return Const(left.value in right.slots, guessed=left.guessed or right.guessed)
    if isinstance(op, ast.Is | ast.Eq):
        for one, other in ((left, right), (right, left)):
            if isinstance(one, Const) and one.value is None and _is_something(other):
                return Const(False, guessed=one.guessed)
        if isinstance(left, External) and isinstance(right, External) and left.name == right.name:
            return Const(True)
    return fold(COMPARISONS[type(op)], left, right) or UNKNOWN


def _is_something(value: Value) -> bool:
    if isinstance(value, Instance):
        return not isinstance(value, Part) or not value.name
    return isinstance(value, Dict | List | Weight | Function | Class) and not (value.load and not value.load.path)
