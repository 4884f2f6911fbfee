"""Arithmetic, joining and comparison."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Class,
    Const,
    Dict,
    External,
    Function,
    Instance,
    List,
    Value,
    Weight,
)
from weightlint.code.domain.folding import MAX_SIZE, fold, partly_known, refuse_huge_width
from weightlint.code.domain.knowledge import as_guess, is_none, items_of, known
from weightlint.code.models.networks import Part

MAX_EXPONENT = 64


def _multiply(left: Any, right: Any) -> Any:
    for sequence, count in ((left, right), (right, left)):
        if hasattr(sequence, "__len__") and len(sequence) * count > MAX_SIZE:
            raise OverflowError
    return left * right


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        refuse_huge_width(left)
    return left % right


def _with_small_exponent(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def bounded(base: Any, exponent: Any) -> Any:
        if exponent > MAX_EXPONENT:
            raise OverflowError
        return function(base, exponent)

    return bounded


ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _with_small_exponent(operator.pow),
    ast.LShift: _with_small_exponent(operator.lshift),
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
#: What joins strings under `+`, and paths under `/`.
SEPARATORS: dict[type, str] = {ast.Add: "", ast.Div: "/"}


def binary(op: ast.operator, left: Value, right: Value) -> Value:
    """`left + right` and its like."""
    if isinstance(left, List) and left.kind is not set and isinstance(op, ast.Add | ast.Mult):
        return _list_arithmetic(op, left, right)
    if isinstance(left, Dict) and isinstance(right, Dict) and isinstance(op, ast.BitOr):
        return _merged_dicts(left, right)
    if type(op) in ARITHMETIC and (result := fold(ARITHMETIC[type(op)], left, right)):
        return result
    if type(op) in SEPARATORS:
        return partly_known(SEPARATORS[type(op)], left, right) or UNKNOWN
    return UNKNOWN


def _list_arithmetic(op: ast.Add | ast.Mult, left: List, right: Value) -> Value:
    items = items_of(left)
    if items is None:
        return UNKNOWN
    if isinstance(op, ast.Add):
        more = items_of(right)
        if more is None or len(items) + len(more) > MAX_SIZE:
            return UNKNOWN
        items = items + more
    else:
        count = known(right)
        if not isinstance(count, int) or max(len(items), 1) * abs(count) > MAX_SIZE:
            return UNKNOWN
        items = items * count
    return as_guess(List(items, left.kind), left.guessed or right.guessed)


def _merged_dicts(left: Dict, right: Dict) -> Dict:
    result = Dict(left.slots | right.slots)
    result.open = left.open or right.open
    result.guessed = left.guessed or right.guessed
    result.load = left.load or right.load
    result.picked_from = right.picked_from or left.picked_from
    return result


def compare(op: ast.cmpop, left: Value, right: Value) -> Value:
    """`left == right` and its like."""
    if type(op) in NEGATED:
        return fold(operator.not_, compare(NEGATED[type(op)], left, right)) or UNKNOWN
    if isinstance(op, ast.In) and isinstance(right, Dict):
        return _has_key(right, left)
    if isinstance(op, ast.Is | ast.Eq):
        if is_none(left) and _is_never_none(right):
            return Const(False, guessed=left.guessed)
        if is_none(right) and _is_never_none(left):
            return Const(False, guessed=right.guessed)
        if isinstance(left, External) and isinstance(right, External) and left.name == right.name:
            return Const(True)
    return fold(COMPARISONS[type(op)], left, right) or UNKNOWN


def _has_key(owner: Dict, key: Value) -> Value:
    if owner.open or not isinstance(key, Const) or isinstance(key.value, slice):
        return UNKNOWN
    return Const(key.value in owner.slots, guessed=key.guessed or owner.guessed)


def _is_never_none(value: Value) -> bool:
    if isinstance(value, Part) and value.name:  # A library's model answers to every name.
        return False
    if isinstance(value, Instance):
        return True
    if isinstance(value, External):
        return value.name.startswith("torch.nn.") and not value.receiver
    if value.load and not value.saved_in:  # An unknown file's entry only poses as a dict.
        return False
    return isinstance(value, Dict | List | Weight | Function | Class)
