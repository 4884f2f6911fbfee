"""Names: looking one up through scopes, and importing the project's modules when they are first used."""

import ast
import builtins
import os
from functools import partial, reduce

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Class,
    Const,
    Deferred,
    External,
    Function,
    ModuleScope,
    Scope,
    Value,
)
from weightlint.code.domain.escaping import escape, names_in
from weightlint.code.source import syntax
from weightlint.code.state.run import Frame, GiveUp, Run, Stop, handles
from weightlint.code.state.table import canonical, is_listed
from weightlint.project.notebook import is_notebook
from weightlint.project.sources import MAX_STAR_IMPORTS, find_module

#: The steps that one top-level statement may take in the script and in an import, and all of an analysis.
STATEMENT_STEPS = 30_000
IMPORT_STEPS = 1000
TOTAL_STEPS = 200_000
#: How many modules are imported while no file has been found: for a script, and for an uncalled function.
MAX_MODULES = 64
MAX_MODULES_EXPLORED = 8
#: All that is run of a module that only an uncalled function needs.
_DECLARATIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


def variable(run: Run, scope: Scope, name: str) -> Value:
    for holder in scope.chain():
        if (value := holder.slots.get(name)) is not None:
            return _resolved(holder, name, value)
    if isinstance(holder, ModuleScope) and (value := _starred(run, holder, name, set())):
        return value
    return External(name) if hasattr(builtins, name) or is_listed(name) else UNKNOWN


def _resolved(holder: Scope, name: str, value: Value) -> Value:
    if isinstance(value, Deferred):
        holder.slots[name] = UNKNOWN  # An import cycle ends here.
        try:
            value = value.resolve()
        finally:
            holder.slots[name] = value
    return value


def _starred(run: Run, module: ModuleScope, name: str, seen: set[ModuleScope]) -> Value | None:
    seen.add(module)
    for deferred in reversed(module.starred) if len(module.starred) <= MAX_STAR_IMPORTS else ():
        source = deferred.resolve() if isinstance(deferred, Deferred) else deferred
        if isinstance(source, External) and is_listed(f"{source.name}.{name}"):
            return External(f"{source.name}.{name}")
        if isinstance(source, ModuleScope) and source not in seen and not name.startswith("_"):
            found = variable(run, source, name) if name in source.slots else _starred(run, source, name, seen)
            if found:
                return found
    return None


def member(run: Run, module: Value, name: str) -> Value:
    """`module.name`, which in a package may be another module."""
    if isinstance(module, External):
        return External(canonical(f"{module.name}.{name}"))
    if not isinstance(module, ModuleScope):
        return UNKNOWN
    value = variable(run, module, name) if name in module.slots else _starred(run, module, name, set())
    is_package = os.path.basename(module.path) == "__init__.py"
    if value in (None, UNKNOWN) and is_package and (path := find_module(name, 1, module.path, ())):
        return load_module(run, path)
    return value or UNKNOWN


def load_module(run: Run, path: str) -> Value:
    """Runs the file's top level, once."""
    if path in run.modules:
        return run.modules[path]
    limit = MAX_MODULES_EXPLORED if run.is_exploring else MAX_MODULES
    if len(run.modules) >= limit and not any(load.path for load in run.found.loads):
        return UNKNOWN
    module = run.modules[path] = ModuleScope(path)
    is_script = path == run.script
    module.slots["__name__"] = Const("__main__" if is_script else os.path.basename(path).removesuffix(".py"))
    module.slots["__file__"] = Const(path, anchored=True)
    with run.apart():
        for block in syntax.parse(path, run.project.text(path) or ""):
            run.steps += 1
            frame = Frame(run, block, module)
            if (defined := block.code.defines) and not (is_script and run.leads_to_load(block.code.text)):
                module.slots[defined] = Deferred(partial(_defined, frame))
                continue
            for statement in block.body:
                if (name := _new_variable(module, statement)) and (not is_script or run.is_exploring):
                    module.slots[name] = Deferred(partial(_assigned, frame, statement, name))
                elif run.is_exploring and not is_script and not isinstance(statement, _DECLARATIONS):
                    forget(frame, statement)
                else:
                    _run_top_level(frame, statement)
    return module


def _new_variable(module: ModuleScope, statement: ast.stmt) -> str | None:
    """The name that a value is first given. In a module that is not run, its computation waits until it is used."""
    if not isinstance(statement, ast.Assign) or len(statement.targets) > 1 or isinstance(statement.value, ast.Constant):
        return None
    name = getattr(statement.targets[0], "id", None)
    return None if name in module.slots else name


def _assigned(frame: Frame, statement: ast.stmt, name: str) -> Value:
    with frame.run.apart():
        _run_top_level(frame, statement)
    return frame.scope.slots[name]


def _defined(frame: Frame) -> Value:
    for node in frame.block.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return Function(node, frame.block, frame.scope)
        if isinstance(node, ast.ClassDef):
            return Class(node, frame.block, frame.scope)
    return UNKNOWN


def _run_top_level(frame: Frame, statement: ast.stmt) -> None:
    run = frame.run
    is_script = frame.block.path == run.script and not run.is_exploring
    run.step_limit = min(run.steps + (STATEMENT_STEPS if is_script else IMPORT_STEPS), TOTAL_STEPS)
    try:
        frame.execute([statement])
    except Stop:
        # The script would end here, but a notebook goes on, and so does whoever edits the lines below.
        run.muted += not is_notebook(frame.block.path)
    except (GiveUp, RecursionError):
        forget(frame, statement)


def forget(frame: Frame, node: ast.AST) -> None:
    """Some code was not followed to its end: all that it mentions is unknown."""
    frame.run.blind_calls += 1
    read, written = names_in(node)
    escape(*(scope.slots[name] for scope in frame.scope.chain() for name in read & scope.slots.keys()))
    for name in written:
        bind(frame, name, UNKNOWN)


def bind(frame: Frame, name: str, value: Value | None) -> None:
    frame.run.heap.write(frame.scope.outer.get(name, frame.scope), name, value)


def _module(frame: Frame, name: str, level: int = 0) -> Value:
    run = frame.run
    if path := find_module(name, level, frame.block.path, run.import_folders):
        return load_module(run, path)
    return UNKNOWN if level else External(name)


def by_name(frame: Frame, dotted: str) -> Value:
    """What a full name such as `models.gpt.GPT` stands for."""
    top, *rest = dotted.split(".")
    return reduce(partial(member, frame.run), rest, _module(frame, top))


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
        elif isinstance(frame.scope, ModuleScope):
            frame.scope.starred.append(Deferred(source))
