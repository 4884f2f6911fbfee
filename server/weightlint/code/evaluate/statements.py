"""What simple statements, definitions and branches do."""

import ast

from weightlint.code.domain.abstract import UNKNOWN, Class, Const, Dict, Function, List, Value, Weight
from weightlint.code.domain.heap import Heap
from weightlint.code.domain.knowledge import known, truth
from weightlint.code.evaluate.assignment import assign
from weightlint.code.evaluate.expressions import evaluate_or_none
from weightlint.code.evaluate.importing import only_imports
from weightlint.code.evaluate.operators import binary
from weightlint.code.state.branching import Way, either
from weightlint.code.state.flow import Raised, Stop
from weightlint.code.state.frame import Frame, handles
from weightlint.code.state.guards import Guard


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
    old = frame.evaluate(node.target)
    new = binary(node.op, old, frame.evaluate(node.value))
    is_immutable = isinstance(old, List) and old.kind is not list
    if isinstance(old, Dict | List) and isinstance(new, Dict | List) and not is_immutable:
        _change_in_place(frame.run.heap, old, new)
    elif not isinstance(old, Weight):
        frame.run.heap.escape(old)
        assign(frame, node.target, new)


def _change_in_place(heap: Heap, container: Dict | List, result: Dict | List) -> None:
    """`+=` on a list and `|=` on a dict show through every alias."""
    heap.doubt(container, result.guessed)
    heap.trace(container, result.load)
    if result.open:
        heap.open(container)
    if result.picked_from:
        heap.set_field(container, "picked_from", result.picked_from)
    for key, value in result.slots.items():
        if container.slots.get(key) is not value:
            heap.write(container, key, value)


@handles(ast.Delete)
def _delete(frame: Frame, node: ast.Delete) -> None:
    for target in node.targets:
        assign(frame, target, None)


@handles(ast.FunctionDef, ast.AsyncFunctionDef)
def _function(frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    _define(frame, Function(node, frame.block, frame.scope))


@handles(ast.ClassDef)
def _class(frame: Frame, node: ast.ClassDef) -> None:
    _define(frame, Class(node, frame.block, frame.scope))


def _define(frame: Frame, definition: Function | Class) -> None:
    frame.bind(definition.name, definition)
    if frame.block.path == frame.run.script:
        frame.run.coverage.defined.setdefault(definition.node, definition)


@handles(ast.Global)
def _global(frame: Frame, node: ast.Global) -> None:
    *_, module = frame.scope.chain()
    for name in node.names:
        frame.scope.outer[name] = module


@handles(ast.Nonlocal)
def _nonlocal(frame: Frame, node: ast.Nonlocal) -> None:
    _, *enclosing = frame.scope.chain()
    for name in node.names:
        for scope in enclosing:
            frame.scope.outer[name] = scope
            if name in scope.slots:
                break


@handles(ast.Return)
def _return(frame: Frame, node: ast.Return) -> None:
    value = evaluate_or_none(frame, node.value)
    if frame.exit:
        frame.exit.arrive(value, frame.run.flow.is_likely)
    raise Stop


@handles(ast.Raise)
def _raise(frame: Frame, node: ast.Raise) -> None:
    frame.run.uncertainty.blind_calls += 1
    raise Raised


@handles(ast.Assert)
def _assert(frame: Frame, node: ast.Assert) -> None:
    flow = frame.run.flow
    holds = truth(frame.evaluate(node.test))
    if holds is False and flow.catching:
        raise Raised
    guard = Guard(frame.block, node.test, likely=True, is_demand=True)
    if holds is None and guard.is_about_gpu:
        flow.guards.append(guard)


@handles(ast.If)
def _if(frame: Frame, node: ast.If) -> None:
    is_for_types = not frame.function and frame.block.source(node.test).startswith("TYPE_CHECKING")
    if is_for_types or (only_imports(node.body) and not node.orelse):
        frame.execute(node.body)
        return
    verdict = frame.evaluate(node.test)
    either(frame, node.test, verdict, _way(frame, node.body), _way(frame, node.orelse))


def _way(frame: Frame, body: list[ast.stmt]) -> Way:
    if not body:
        return None
    return lambda: frame.execute(body)


@handles(ast.Match)
def _match(frame: Frame, node: ast.Match) -> None:
    subject = frame.evaluate(node.subject)

    def attempt(cases: list[ast.match_case]) -> None:
        if not cases:
            return
        case, *later_cases = cases
        verdict = UNKNOWN
        if not case.guard:
            verdict = _matches(frame, case.pattern, subject)
        either(frame, node.subject, verdict, _way(frame, case.body), lambda: attempt(later_cases))

    attempt(node.cases)


def _matches(frame: Frame, pattern: ast.pattern, subject: Value) -> Value:
    """Only a wildcard, and constants against a constant, can be decided. What a pattern captures is unknown."""
    for part in ast.walk(pattern):
        if name := getattr(part, "name", None) or getattr(part, "rest", None):
            frame.bind(name, UNKNOWN)
            frame.run.heap.escape(subject)
    if isinstance(pattern, ast.MatchAs) and not pattern.pattern:
        return Const(True)
    choices = pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]
    values = []
    for choice in choices:
        if not isinstance(choice, ast.MatchValue):
            return UNKNOWN
        values.append(frame.evaluate(choice.value))
    if isinstance(subject, Const) and all(isinstance(value, Const) for value in values):
        return Const(subject.value in map(known, values), guessed=subject.guessed)
    return UNKNOWN
