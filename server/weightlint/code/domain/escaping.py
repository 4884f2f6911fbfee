"""Which values some code could change, given those that it is handed."""

from collections.abc import Iterable, Iterator

from weightlint.code.domain.abstract import (
    Class,
    Const,
    Container,
    External,
    Function,
    Inside,
    Partial,
    Scope,
    Value,
    Weight,
)
from weightlint.code.domain.knowledge import filled
from weightlint.code.source.names import variables_in


def reachable(values: Iterable[Value]) -> Iterator[Container | Class]:
    """The containers and classes among the values, and all those that they lead to."""
    pending = list(values)
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if value in seen or isinstance(value, Const | Weight | Scope):
            continue
        seen.add(value)
        if isinstance(value, Container | Class):
            yield value
        pending += _held_by(value)


def _held_by(value: Value) -> Iterable[Value]:
    if isinstance(value, Container):
        return filled(value).values()
    if isinstance(value, Function):
        captured = value.scope.values_named(variables_in(value.node).mentioned)
        return [held for held in (*captured, value.receiver) if isinstance(held, Container)]
    if isinstance(value, Inside):
        return [value.whole]
    if isinstance(value, Partial):
        return [value.function, *value.args, *value.kwargs.values()]
    if isinstance(value, External) and value.receiver:
        return [value.receiver]
    return ()
