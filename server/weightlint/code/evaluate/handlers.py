"""`try` and `with`: which failures the code expects, and where it goes on after one."""

import ast
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from weightlint.code.domain.abstract import UNKNOWN, Instance, Value
from weightlint.code.domain.junction import Junction
from weightlint.code.domain.knowledge import known
from weightlint.code.evaluate.assignment import assign
from weightlint.code.evaluate.calls import unknown_call
from weightlint.code.evaluate.importing import only_imports
from weightlint.code.source.names import last_name
from weightlint.code.state.call import Call
from weightlint.code.state.flow import Raised, Stop
from weightlint.code.state.frame import Frame, handles
from weightlint.code.state.guards import Guard
from weightlint.code.state.run import Run

#: Context managers of tests, under which a load is meant to fail or is not the real one.
_EXPECTS_FAILURE = re.compile(r"raises|\bpatch\b", re.IGNORECASE)

Body = list[ast.stmt]


@handles(ast.Try, getattr(ast, "TryStar", ast.Try))
def _try(frame: Frame, node: ast.Try) -> None:
    if only_imports(node.body):
        frame.execute([*node.body, *node.orelse, *node.finalbody])
        return
    caught: list[str] = []
    for handler in node.handlers:
        if not _only_reraises(handler):
            caught += _exception_names(handler.type)
        if handler.name:
            frame.bind(handler.name, UNKNOWN)
    try:
        _attempt(frame, node.body, caught, [handler.body for handler in node.handlers], node.orelse)
    except Stop:
        frame.execute(node.finalbody)
        raise
    frame.execute(node.finalbody)


def _only_reraises(handler: ast.ExceptHandler) -> bool:
    """Such a handler reports the failure; it does not excuse it."""
    *before, last = handler.body
    raises_it = isinstance(last, ast.Raise) and (last.exc is None or last_name(last.exc) == handler.name)
    return raises_it and all(isinstance(statement, ast.Expr) for statement in before)


def _exception_names(node: ast.expr | None) -> list[str]:
    """One that has no name may be any."""
    nodes = node.elts if isinstance(node, ast.Tuple) else [node]
    return [last_name(exception) or "Exception" for exception in nodes]


def _attempt(frame: Frame, body: Body, caught: list[str], handlers: list[Body], orelse: Body) -> None:
    run = frame.run
    end = Junction(run.heap)
    blind_calls_before = run.uncertainty.blind_calls
    has_failed = False
    with suppress(Stop), run.branch():
        try:
            with _catching(run, caught):
                frame.execute(body)
        except Raised:
            has_failed = True
            _run_handlers(frame, handlers, end)  # They begin from wherever the body had got to.
        else:
            frame.execute(orelse)
            end.arrive(likely=True)
    if not has_failed:
        _visit_handlers(frame, handlers, end, may_fail=run.uncertainty.blind_calls > blind_calls_before)
    if end.merge() is None:
        raise Raised if has_failed else Stop


@contextmanager
def _catching(run: Run, exceptions: list[str]) -> Iterator[None]:
    catching = run.flow.catching
    depth = len(catching)
    catching += exceptions
    try:
        yield
    finally:
        del catching[depth:]


def _visit_handlers(frame: Frame, handlers: list[Body], end: Junction, may_fail: bool) -> None:
    """The body was not seen to fail. Its handlers count only if it made a call that was not followed."""
    if not may_fail:
        end = Junction(frame.run.heap)
    # A handler that is unlikely to run must not blur what the function returns.
    with frame.run.flow.muting():
        _run_handlers(replace(frame, exit=None, loops=[]), handlers, end)


def _run_handlers(frame: Frame, handlers: list[Body], end: Junction) -> None:
    for handler in handlers:
        guards = []
        if len(handlers) > 1:  # Which of them runs is not known.
            guards.append(Guard(frame.block, handler[0], likely=False))
        with suppress(Stop), frame.run.branch(*guards):
            frame.execute(handler)
            end.arrive()


@handles(ast.With, ast.AsyncWith)
def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> None:
    caught: list[str] = []
    with ExitStack() as contexts:
        for item in node.items:
            manager = frame.evaluate(item.context_expr)
            if exceptions := _caught_by(frame, item.context_expr, manager):
                caught += exceptions
            elif isinstance(manager, Instance) and manager.kind == "torch.serialization.safe_globals":
                contexts.enter_context(_allowing(frame.run, known(manager.slots["names"])))
            elif isinstance(manager, Instance) and manager.cls:
                manager = unknown_call(Call(frame, item.context_expr, [manager], {}))
            if item.optional_vars:
                assign(frame, item.optional_vars, manager)
        if caught:
            _attempt(frame, node.body, caught, handlers=[[]], orelse=[])
        else:
            frame.execute(node.body)


def _caught_by(frame: Frame, node: ast.expr, manager: Value) -> list[str]:
    """The exceptions that a context manager swallows or expects."""
    arguments: list[ast.expr] = []
    if isinstance(node, ast.Call):
        arguments = node.args
        node = node.func
    if isinstance(manager, Instance) and manager.kind == "contextlib.suppress":
        return [name for argument in arguments for name in _exception_names(argument)]
    if _EXPECTS_FAILURE.search(frame.block.source(node)):
        return ["Exception"]
    return []


@contextmanager
def _allowing(run: Run, names: tuple[str | None, ...]) -> Iterator[None]:
    allowed = run.libraries.safe_globals
    added = set(names) - allowed
    allowed |= added
    try:
        yield
    finally:
        allowed -= added
