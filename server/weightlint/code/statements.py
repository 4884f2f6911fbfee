"""What each kind of statement does."""

import ast
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress

from weightlint.code.calls import unknown_call
from weightlint.code.expressions import assign
from weightlint.code.heap import Junction
from weightlint.code.imports import bind
from weightlint.code.known import Call
from weightlint.code.operators import binary
from weightlint.code.run import Frame, Guard, Raised, Stop, handles
from weightlint.code.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Dict,
    Function,
    Instance,
    List,
    Value,
    Weight,
    escape,
    items_of,
    known,
    part_of,
    truth,
)

#: After this many steps, the rest of a loop's rounds are taken as one unknown round.
LOOP_STEPS = 20_000
#: A loop that counts, and meets more than this many calls that it cannot follow, trains: it builds nothing.
BLIND_CALLS_IN_COUNTING_LOOP = 50
#: Context managers of tests, under which a load is meant to fail or is not the real one.
_EXPECTS_FAILURE = re.compile(r"raises|\bpatch\b", re.IGNORECASE)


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


@handles(ast.Break, ast.Continue)
def _leave_round(frame: Frame, node: ast.Break | ast.Continue) -> None:
    if frame.loops:
        frame.loops[-1][isinstance(node, ast.Continue)].arrive(likely=frame.run.is_likely)
    raise Stop


@handles(ast.Raise)
def _raise(frame: Frame, node: ast.Raise) -> None:
    frame.run.blind_calls += 1
    raise Raised


@handles(ast.Assert)
def _assert(frame: Frame, node: ast.Assert) -> None:
    verdict, guard = truth(frame.evaluate(node.test)), Guard(frame.block, node.test, likely=True)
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


@handles(ast.For, ast.AsyncFor)
def _for(frame: Frame, node: ast.For | ast.AsyncFor) -> None:
    run, source = frame.run, frame.evaluate(node.iter)
    elements = items_of(source)
    run.guesses += source.guessed
    counts = isinstance(source, Const)
    steps, blind_calls = run.steps + LOOP_STEPS, run.blind_calls + BLIND_CALLS_IN_COUNTING_LOOP

    def rounds(end: Junction) -> bool:
        for element in elements or ():
            if run.steps > steps or (counts and run.blind_calls > blind_calls):
                return False
            assign(frame, node.target, element)
            _round(frame, node.body, end)
        return elements is not None

    _loop(frame, node, rounds, lambda: assign(frame, node.target, part_of(source)))


@handles(ast.While)
def _while(frame: Frame, node: ast.While) -> None:
    run = frame.run
    steps, blind_calls = run.steps + LOOP_STEPS // 20, run.blind_calls + BLIND_CALLS_IN_COUNTING_LOOP

    def rounds(end: Junction) -> bool:
        while (going := truth(frame.evaluate(node.test))) and run.steps < steps and run.blind_calls < blind_calls:
            _round(frame, node.body, end)
        return going is False

    _loop(frame, node, rounds, lambda: None)


def _loop(
    frame: Frame,
    node: ast.For | ast.AsyncFor | ast.While,
    rounds: Callable[[Junction], bool],
    begin: Callable[[], None],
) -> None:
    """`rounds` runs those that are known, and says whether that was all. `begin` starts any other."""
    run, end = frame.run, Junction(frame.run.heap)
    stopped: Stop | None = None
    try:
        if not rounds(end):
            # The second pass sees as unknown what the first one changed. Its faults would be the same.
            for muted in (False, True):
                mark = len(run.heap.trail)
                after = Junction(run.heap)
                with run.branch():
                    after.arrive()
                with run.muting(muted), suppress(Stop), run.branch():
                    begin()
                    _round(frame, node.body, end)
                    after.arrive()
                after.merge()
                if all(old in (None, UNKNOWN) for _, _, old in run.heap.trail[mark:]):
                    break
        frame.execute(node.orelse)
        end.arrive(likely=run.is_likely)
    except Stop as stop:
        stopped = stop
    if end.merge() is None and stopped:
        raise stopped


def _round(frame: Frame, body: list[ast.stmt], end: Junction) -> None:
    """Raises Stop where no way leads to a next round."""
    run, following = frame.run, Junction(frame.run.heap)
    depth = len(run.guards)
    frame.loops.append((end, following))
    try:
        frame.execute(body)
        following.arrive(likely=run.is_likely)
        following.merge()
    except Stop:
        if following.merge() is None:
            raise
    finally:
        frame.loops.pop()
        del run.guards[depth:]


@handles(ast.Try, *([ast.TryStar] if hasattr(ast, "TryStar") else []))
def _try(frame: Frame, node: ast.Try) -> None:
    if all(isinstance(one, ast.Import | ast.ImportFrom) for one in node.body):
        frame.execute([*node.body, *node.orelse, *node.finalbody])
        return
    # A handler that ends by raising reports the failure; it does not excuse it.
    caught = [name for handler in node.handlers if not _reraises(handler) for name in _exception_names(handler.type)]
    for handler in node.handlers:
        if handler.name:
            bind(frame, handler.name, UNKNOWN)
    try:
        _attempt(frame, node.body, caught, [handler.body for handler in node.handlers], node.orelse)
    except Stop:
        frame.execute(node.finalbody)
        raise
    frame.execute(node.finalbody)


def _reraises(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    return isinstance(last, ast.Raise) and last.exc is None and len(handler.body) == 1


def _exception_names(node: ast.expr | None) -> list[str]:
    nodes = node.elts if isinstance(node, ast.Tuple) else [node]
    return [getattr(one, "attr", None) or getattr(one, "id", "Exception") for one in nodes]


def _attempt(
    frame: Frame, body: list[ast.stmt], caught: list[str], handlers: list[list[ast.stmt]], orelse: list[ast.stmt]
) -> None:
    run, junction = frame.run, Junction(frame.run.heap)
    blind_calls, depth = run.blind_calls, len(run.catching)
    failed = False
    with suppress(Stop), run.branch():
        run.catching += caught
        try:
            frame.execute(body)
        except Raised:
            failed = True
            # The handlers begin from wherever the body had got to.
            del run.catching[depth:]
            _handle(frame, handlers, junction, sure=True)
            raise
        finally:
            del run.catching[depth:]
        frame.execute(orelse)
        junction.arrive(likely=True)
    if not failed:
        may_fail = run.blind_calls > blind_calls
        with run.muting():
            _handle(frame, handlers, junction if may_fail else Junction(run.heap), sure=False)
    if junction.merge() is None:
        raise Raised if failed else Stop


def _handle(frame: Frame, handlers: list[list[ast.stmt]], junction: Junction, sure: bool) -> None:
    run, exit, loops = frame.run, frame.exit, frame.loops
    if not sure:  # A handler that is unlikely to run must not blur what the function returns.
        frame.exit, frame.loops = None, []
    try:
        for handler in handlers:
            guards = [Guard(frame.block, handler[0], likely=False)] if handler and len(handlers) > 1 else []
            with suppress(Stop), run.branch(*guards):
                frame.execute(handler)
                junction.arrive()
    finally:
        frame.exit, frame.loops = exit, loops


@handles(ast.With, ast.AsyncWith)
def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> None:
    caught: list[str] = []
    with ExitStack() as leaving:
        for entry in node.items:
            manager = frame.evaluate(entry.context_expr)
            if isinstance(manager, Instance) and manager.kind == "contextlib.suppress":
                caught += [name for one in getattr(entry.context_expr, "args", []) for name in _exception_names(one)]
            elif _EXPECTS_FAILURE.search(frame.block.source(getattr(entry.context_expr, "func", entry.context_expr))):
                caught.append("Exception")
            elif isinstance(manager, Instance) and manager.kind == "torch.serialization.safe_globals":
                leaving.callback(setattr, frame.run, "safe_globals", frame.run.safe_globals)
                frame.run.safe_globals = [*frame.run.safe_globals, *known(manager.slots["names"])]
            elif isinstance(manager, Instance) and manager.cls:
                manager = unknown_call(Call(frame, entry.context_expr, [manager], {}))
            if entry.optional_vars:
                assign(frame, entry.optional_vars, manager)
        if caught:
            _attempt(frame, node.body, caught, [[]], [])
        else:
            frame.execute(node.body)
