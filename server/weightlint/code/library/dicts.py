"""Dicts and their methods."""

from collections.abc import Callable

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Dict, List, Value
from weightlint.code.domain.knowledge import as_guess
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.assignment import set_item
from weightlint.code.state import picking
from weightlint.code.state.call import Call
from weightlint.code.state.table import Known, knows


def _method(names: str) -> Callable[[Callable[[Call, Dict], Value | None]], Known]:
    """Registers a method and hands it its receiver, which `dict.get(anything)` could make any value."""

    def register(method: Callable[[Call, Dict], Value | None]) -> Known:
        @knows(names, prefix="dict.")
        def with_receiver(call: Call) -> Value | None:
            owner = call.get(0)
            if not isinstance(owner, Dict):
                return None
            return method(call, owner)

        return with_receiver

    return register


@knows("dict collections.OrderedDict typing.OrderedDict")
def _dict(call: Call) -> Value:
    result = Dict()
    result.open = not call.complete
    for source in (*call.args, Dict(call.kwargs)):
        checkpoints.update(call.run, result, source)
    return result


@_method("update")
def _update(call: Call, owner: Dict) -> Value | None:
    for source in (*call.args[1:], Dict(call.kwargs)):
        checkpoints.update(call.run, owner, source)
    if not call.complete:
        return None
    return NONE


@_method("keys")
def _keys(call: Call, owner: Dict) -> Value:
    picking.consult(call.run, owner)
    return checkpoints.view(owner, lambda key, value: key, set)  # Keys take part in the arithmetic of sets.


@_method("values")
def _values(call: Call, owner: Dict) -> Value:
    picking.consult(call.run, owner)
    return checkpoints.view(owner, lambda key, value: value)


@_method("items")
def _items(call: Call, owner: Dict) -> Value:
    picking.consult(call.run, owner)
    return checkpoints.view(owner, lambda key, value: List((key, value), tuple))


@_method("get")
def _get(call: Call, owner: Dict) -> Value:
    return _entry(call, owner, required=False) or _fallback(call, owner)


@_method("pop")
def _pop(call: Call, owner: Dict) -> Value:
    has_default = len(call.args) > 2
    if value := _entry(call, owner, required=not has_default):
        set_item(call.frame, owner, call.get(1), None)
        return value
    if has_default:
        return _fallback(call, owner)
    return UNKNOWN


@_method("setdefault")
def _setdefault(call: Call, owner: Dict) -> Value:
    key = call.get(1)
    value = _entry(call, owner, required=False)
    if value is None or not isinstance(key, Const):
        set_item(call.frame, owner, key, call.get(2, "default", NONE))
    return value or _fallback(call, owner)


def _entry(call: Call, owner: Dict, required: bool) -> Value | None:
    return checkpoints.entry(call.frame, owner, call.get(1), call.node_of(1) or call.node, required)


def _fallback(call: Call, owner: Dict) -> Value:
    """The default for an absent key. One that is a container stays as sure as it was."""
    default = call.get(2, "default", NONE)
    return as_guess(default, isinstance(default, Const) and owner.guessed)
