"""Which of a call's arguments goes to which of a function's parameters."""

import ast

from weightlint.code.domain.abstract import UNKNOWN, Container, Dict, Function, List, Value
from weightlint.code.source.recovery import SKIPPED
from weightlint.code.state.call import Call
from weightlint.code.state.frame import Frame


def bind_parameters(function: Function, call: Call) -> dict[str, Value]:
    """The variables that the function begins with. A default is a guess if unknown arguments may override it."""
    signature = function.node.args
    args = call.args
    if function.receiver:
        args = [function.receiver, *args]
    if signature.vararg and signature.vararg.arg == SKIPPED:  # The signature did not parse.
        call.heap.escape(*args, *call.kwargs.values())
        return dict.fromkeys(_names(signature.kwonlyargs), UNKNOWN)

    positional = _names(signature.posonlyargs + signature.args)
    variables = dict(zip(positional, args, strict=False))
    spare_keywords = dict(call.kwargs)
    defaults = _defaults(signature, positional)
    outside = Frame(call.run, function.block, function.scope)
    for name in positional[len(args) :] + _names(signature.kwonlyargs):
        if name in spare_keywords:
            variables[name] = spare_keywords.pop(name)
        elif default := defaults.get(name):
            variables[name] = call.heap.as_guess(outside.evaluate(default), not call.complete)
        else:
            variables[name] = UNKNOWN
    if signature.vararg:
        variables[signature.vararg.arg] = _rest(List(args[len(positional) :], tuple), call)
    if signature.kwarg:
        variables[signature.kwarg.arg] = _rest(Dict(spare_keywords), call)
    return variables


def _names(parameters: list[ast.arg]) -> list[str]:
    return [parameter.arg for parameter in parameters]


def _defaults(signature: ast.arguments, positional: list[str]) -> dict[str, ast.expr | None]:
    defaults: dict[str, ast.expr | None] = {}
    defaults.update(zip(reversed(positional), reversed(signature.defaults), strict=False))
    defaults.update(zip(_names(signature.kwonlyargs), signature.kw_defaults, strict=True))
    return defaults


def _rest(container: Container, call: Call) -> Container:
    container.open = not call.complete
    return container
