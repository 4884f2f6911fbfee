"""The names that a piece of syntax uses."""

import ast
from typing import NamedTuple
from weakref import WeakKeyDictionary


class Variables(NamedTuple):
    #: Those that the code reads or sets.
    mentioned: set[str]
    assigned: set[str]


_variables: WeakKeyDictionary[ast.AST, Variables] = WeakKeyDictionary()


def variables_in(code: ast.AST) -> Variables:
    """The variables of a node and of all the nodes within it."""
    if code not in _variables:
        variables = Variables(set(), set())
        for node in ast.walk(code):
            if isinstance(node, ast.Name):
                variables.mentioned.add(node.id)
                if not isinstance(node.ctx, ast.Load):
                    variables.assigned.add(node.id)
        _variables[code] = variables
    return _variables[code]


def last_name(node: ast.AST | None) -> str:
    """`load` for both `load` and `torch.load`; empty for any other expression."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return ""


def has_body(node: ast.AST) -> bool:
    """Whether it is a definition, or a statement with a block such as an `if`."""
    return hasattr(node, "body")
