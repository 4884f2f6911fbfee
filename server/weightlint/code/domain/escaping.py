"""What becomes of values that reach code which is not followed."""

import ast
from weakref import WeakKeyDictionary

from weightlint.code.domain.abstract import (
    Class,
    Const,
    Container,
    Dict,
    External,
    Function,
    Inside,
    Partial,
    Scope,
    Value,
    Weight,
)
from weightlint.code.domain.knowledge import filled

_names: WeakKeyDictionary[ast.AST, tuple[set[str], set[str]]] = WeakKeyDictionary()


def names_in(node: ast.AST) -> tuple[set[str], set[str]]:
    """The variables that some code reads, and those that it sets."""
    if node not in _names:
        names = [one for one in ast.walk(node) if isinstance(one, ast.Name)]
        _names[node] = {one.id for one in names}, {one.id for one in names if not isinstance(one.ctx, ast.Load)}
    return _names[node]


def escape(*values: Value) -> None:
    """The values reach code that is not understood, which may change all that they hold."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if value in seen or isinstance(value, Scope):
            continue
        seen.add(value)
        if isinstance(value, Container):
            value.guessed = True
            # Settings are handed to loggers all the time: they stay, as a guess.
            if not (isinstance(value, Dict) and value.is_config):
                value.open = True
            pending += (held for held in filled(value).values() if not isinstance(held, Const | Weight))
        elif isinstance(value, Function):
            names, _ = names_in(value.node)
            held = (scope.slots[name] for scope in value.scope.chain() for name in names & scope.slots.keys())
            pending += (one for one in (*held, value.receiver) if isinstance(one, Container))
        elif isinstance(value, Class):
            value.guessed = True
        elif isinstance(value, Inside):
            pending.append(value.whole)
        elif isinstance(value, Partial):
            pending += (value.function, *value.args, *value.kwargs.values())
        elif isinstance(value, External) and value.receiver:
            pending.append(value.receiver)
