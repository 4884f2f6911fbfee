"""`try` and `with`: which failures the code expects, and where it goes on after one."""

import ast
import re
from contextlib import ExitStack, suppress

from weightlint.code.domain.abstract import UNKNOWN, Instance
from weightlint.code.domain.heap import Junction
from weightlint.code.domain.knowledge import known
from weightlint.code.evaluate.calls import unknown_call
from weightlint.code.evaluate.expressions import assign
from weightlint.code.state.guards import Guard
from weightlint.code.state.imports import bind
from weightlint.code.state.run import Frame, Raised, Stop, handles
from weightlint.code.state.table import Call

#: Context managers of tests, under which a load is meant to fail or is not the real one.
_EXPECTS_FAILURE = re.compile(r"raises|\bpatch\b", re.IGNORECASE)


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
    *before, last = handler.body
    return isinstance(last, ast.Raise) and last.exc is None and all(isinstance(one, ast.Expr) for one in before)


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
