"""Names: looking one up through scopes, and importing the project's modules when they are first used."""

import ast
import builtins
import os
import sys
from contextlib import suppress
from functools import partial

from weightlint.code import syntax
from weightlint.code.heap import Heap
from weightlint.code.known import canonical, is_listed
from weightlint.code.project import find_module
from weightlint.code.run import Frame, GiveUp, Run, Stop, handles
from weightlint.code.values import UNKNOWN, Const, Deferred, External, Module, Scope, Value, escape

#: The steps that one top-level statement may take, and all of an analysis.
STATEMENT_STEPS = 100_000
TOTAL_STEPS = 1_000_000


def variable(run: Run, scope: Scope, name: str) -> Value:
    for holder in scope.chain():
        if (value := holder.slots.get(name)) is not None:
            return _resolved(holder, name, value)
    if isinstance(holder, Module) and (value := _starred(run, holder, name, set())):
        return value
    return External(name) if hasattr(builtins, name) else UNKNOWN


def _resolved(holder: Scope, name: str, value: Value) -> Value:
    if isinstance(value, Deferred):
        holder.slots[name] = UNKNOWN  # An import cycle ends here.
        try:
            value = value.resolve()
        finally:
            holder.slots[name] = value
    return value


def _starred(run: Run, module: Module, name: str, seen: set[Module]) -> Value | None:
    seen.add(module)
    for deferred in reversed(module.starred):
        source = deferred.resolve() if isinstance(deferred, Deferred) else deferred
        if isinstance(source, External) and is_listed(f"{source.name}.{name}"):
            return External(f"{source.name}.{name}")
        if isinstance(source, Module) and source not in seen and not name.startswith("_"):
            found = variable(run, source, name) if name in source.slots else _starred(run, source, name, seen)
            if found:
                return found
    return None


def member(run: Run, module: Value, name: str) -> Value:
    """`module.name`, which in a package may be another module."""
    if isinstance(module, External):
        return External(canonical(f"{module.name}.{name}"))
    if not isinstance(module, Module):
        return UNKNOWN
    value = variable(run, module, name) if name in module.slots else _starred(run, module, name, set())
    is_package = os.path.basename(module.path) == "__init__.py"
    if value in (None, UNKNOWN) and is_package and (path := find_module(name, 1, module.path, ())):
        return load_module(run, path)
    return value or UNKNOWN


def load_module(run: Run, path: str) -> Module:
    """Runs the file's top level, once."""
    if path in run.modules:
        return run.modules[path]
    module = run.modules[path] = Module(path)
    is_script = path == run.script
    module.slots["__name__"] = Const("__main__" if is_script else os.path.basename(path).removesuffix(".py"))
    module.slots["__file__"] = Const(path, anchored=True)
    # It happens once, whichever branch asks first: it is under none of that branch's conditions.
    outer = run.heap, run.guards, run.catching, run.calls, run.step_limit, run.steps, run.muted
    run.heap, run.guards, run.catching, run.calls = Heap(), [], [], []
    try:
        for block in syntax.parse(path, run.project.text(path) or ""):
            for statement in block.body:
                _run_top_level(Frame(run, block, module), statement)
    finally:
        run.heap, run.guards, run.catching, run.calls, run.step_limit, before, run.muted = outer
        run.step_limit += run.steps - before
    return module


def _run_top_level(frame: Frame, statement: ast.stmt) -> None:
    run = frame.run
    run.step_limit = min(run.steps + STATEMENT_STEPS, TOTAL_STEPS)
    try:
        frame.execute([statement])
    except Stop:
        # The script would end here, but a notebook goes on, and so does whoever edits the lines below.
        run.muted += not frame.block.path.lower().endswith(".ipynb")
    except (GiveUp, RecursionError):
        forget(frame, statement)


def forget(frame: Frame, node: ast.AST) -> None:
    """Some code was not followed to its end: all that it mentions is unknown."""
    frame.run.blind_calls += 1
    for name in (one for one in ast.walk(node) if isinstance(one, ast.Name)):
        if isinstance(name.ctx, ast.Load):
            with suppress(StopIteration):
                escape(next(scope.slots[name.id] for scope in frame.scope.chain() if name.id in scope.slots))
        else:
            bind(frame, name.id, UNKNOWN)


def bind(frame: Frame, name: str, value: Value | None) -> None:
    frame.run.heap.write(frame.scope.outer.get(name, frame.scope), name, value)


def _module(frame: Frame, name: str, level: int = 0) -> Value:
    run = frame.run
    is_standard = not level and name.partition(".")[0] in sys.stdlib_module_names
    path = None if is_standard else find_module(name, level, frame.block.path, run.import_folders)
    if path:
        return load_module(run, path)
    return UNKNOWN if level else External(name)


@handles(ast.Import)
def _import(frame: Frame, node: ast.Import) -> None:
    for alias in node.names:
        name = alias.name if alias.asname else alias.name.partition(".")[0]
        bind(frame, alias.asname or name, Deferred(partial(_module, frame, name)))


@handles(ast.ImportFrom)
def _import_from(frame: Frame, node: ast.ImportFrom) -> None:
    source = partial(_module, frame, node.module or "", node.level)

    def imported(name: str) -> Value:
        return member(frame.run, source(), name)

    for alias in node.names:
        if alias.name != "*":
            bind(frame, alias.asname or alias.name, Deferred(partial(imported, alias.name)))
        elif isinstance(frame.scope, Module):
            frame.scope.starred.append(Deferred(source))
