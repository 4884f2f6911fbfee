"""What simple statements, definitions and branches do."""

import ast

from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Dict, Function, List, Value, Weight
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.knowledge import known, truth
from weightlint.code.evaluate.expressions import assign
from weightlint.code.evaluate.operators import binary
from weightlint.code.state.guards import Guard
from weightlint.code.state.imports import bind
from weightlint.code.state.run import Frame, Raised, Stop, handles


@handles(ast.Expr)
def _expression(frame: Frame, node: ast.Expr) -> None:
    frame.evaluate(node.value)


@handles(ast.Assign)
def _assign(frame: Frame, node: ast.Assign) -> None:
    value = frame.evaluate(node.value)
    for target in node.targets:
        assign(frame, target, value)


@handles(ast.AnnAssign)
def _annotated(frame: Frame, node: ast.AnnAssign) -> None:
    if node.value:
        assign(frame, node.target, frame.evaluate(node.value))


@handles(ast.AugAssign)
def _augmented(frame: Frame, node: ast.AugAssign) -> None:
    old, operand = frame.evaluate(node.target), frame.evaluate(node.value)
    new = binary(node.op, old, operand)
    if isinstance(old, Dict | List) and isinstance(new, Dict | List) and getattr(old, "kind", list) is list:
        old.open, old.guessed = new.open, new.guessed
        old.load, old.picked_from = new.load, new.picked_from
        for key, value in new.slots.items():
            if old.slots.get(key) is not value:
                frame.run.heap.write(old, key, value)
    elif not isinstance(old, Weight):
        escape(old)
        assign(frame, node.target, new)


@handles(ast.Delete)
def _delete(frame: Frame, node: ast.Delete) -> None:
    for target in node.targets:
        assign(frame, target, None)


@handles(ast.FunctionDef, ast.AsyncFunctionDef)
def _function(frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    _define(frame, node.name, Function(node, frame.block, frame.scope))


@handles(ast.ClassDef)
def _class(frame: Frame, node: ast.ClassDef) -> None:
    _define(frame, node.name, Class(node, frame.block, frame.scope))


def _define(frame: Frame, name: str, value: Function | Class) -> None:
    bind(frame, name, value)
    if frame.block.path == frame.run.script:
        frame.run.defined.setdefault(value.node, value)


@handles(ast.Global, ast.Nonlocal)
def _outer(frame: Frame, node: ast.Global | ast.Nonlocal) -> None:
    *enclosing, module = frame.scope.chain()
    for name in node.names:
        holders = [scope for scope in enclosing[1:] if name in scope.slots and isinstance(node, ast.Nonlocal)]
        frame.scope.outer[name] = holders[0] if holders else module


@handles(ast.Return)
def _return(frame: Frame, node: ast.Return) -> None:
    value = frame.evaluate(node.value) if node.value else NONE
    if frame.exit:
        frame.exit.arrive(value, frame.run.is_likely)
    raise Stop


@handles(ast.Raise)
def _raise(frame: Frame, node: ast.Raise) -> None:
    frame.run.blind_calls += 1
    raise Raised


@handles(ast.Assert)
def _assert(frame: Frame, node: ast.Assert) -> None:
    verdict, guard = truth(frame.evaluate(node.test)), Guard(frame.block, node.test, likely=True, is_demand=True)
    if verdict is False and frame.run.catching:
        raise Raised
    if verdict is None and guard.is_about_gpu:
        frame.run.guards.append(guard)


@handles(ast.If)
def _if(frame: Frame, node: ast.If) -> None:
    only_imports = not node.orelse and all(isinstance(one, ast.Import | ast.ImportFrom) for one in node.body)
    if only_imports or (not frame.function and frame.block.source(node.test).startswith("TYPE_CHECKING")):
        frame.execute(node.body)  # Where the names are used, they have been imported.
        return
    test = frame.evaluate(node.test)
    otherwise = (lambda: frame.execute(node.orelse)) if node.orelse else None
    frame.either(node.test, test, lambda: frame.execute(node.body), otherwise)


@handles(ast.Match)
def _match(frame: Frame, node: ast.Match) -> None:
    subject = frame.evaluate(node.subject)

    def attempt(cases: list[ast.match_case]) -> None:
        if cases:
            case, *rest = cases
            verdict = UNKNOWN if case.guard else _matches(frame, case.pattern, subject)
            frame.either(node.subject, verdict, lambda: frame.execute(case.body), lambda: attempt(rest))

    attempt(node.cases)


def _matches(frame: Frame, pattern: ast.pattern, subject: Value) -> Value:
    for part in ast.walk(pattern):
        if name := getattr(part, "name", None) or getattr(part, "rest", None):
            bind(frame, name, UNKNOWN)
            escape(subject)
    if isinstance(pattern, ast.MatchAs) and not pattern.pattern:
        return Const(True)
    choices = pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]
    values = [frame.evaluate(one.value) if isinstance(one, ast.MatchValue) else UNKNOWN for one in choices]
    if isinstance(subject, Const) and all(isinstance(value, Const) for value in values):
        return Const(subject.value in map(known, values), guessed=subject.guessed)
    return UNKNOWN
