"""Looking a name up through scopes, and importing the project's modules when they are first used."""

import ast
import builtins
import os
from functools import partial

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
from weightlint.code.source import syntax
from weightlint.code.state.budget import TOTAL_STEPS, GiveUp
from weightlint.code.state.flow import Stop
from weightlint.code.state.frame import Frame
from weightlint.code.state.run import Run
from weightlint.code.state.table import canonical, is_listed
from weightlint.project.notebook import is_notebook
from weightlint.project.sources import MAX_STAR_IMPORTS, find_module

#: The steps that one top-level statement may take, in the script and in an import.
STATEMENT_STEPS = 30_000
IMPORT_STEPS = 1000
#: How many modules are imported while no file has been found: for a script, and for an uncalled function.
MAX_MODULES = 64
MAX_MODULES_EXPLORED = 8
#: All that is run of a module that only an uncalled function needs.
_DECLARATIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


def variable(run: Run, scope: Scope, name: str) -> Value:
    """What a bare name stands for: a variable, something that `*` imported, or a builtin."""
    for holder in scope.chain():
        value = holder.slots.get(name)
        if isinstance(value, Deferred):
            return _resolve(holder, name, value)
        if value is not None:
            return value
    if isinstance(holder, ModuleScope) and (value := _from_star_imports(run, holder, name, set())):
        return value
    if hasattr(builtins, name) or is_listed(name):
        return External(name)
    return UNKNOWN


def _resolve(holder: Scope, name: str, deferred: Deferred) -> Value:
    holder.slots[name] = UNKNOWN  # An import cycle ends here.
    value: Value = deferred  # It is tried again if this attempt gives up.
    try:
        value = deferred.resolve()
    finally:
        holder.slots[name] = value
    return value


def _from_star_imports(run: Run, module: ModuleScope, name: str, seen: set[ModuleScope]) -> Value | None:
    seen.add(module)
    if len(module.starred) > MAX_STAR_IMPORTS:
        return None
    for deferred in reversed(module.starred):
        source = deferred.resolve()
        if isinstance(source, External) and is_listed(f"{source.name}.{name}"):
            return External(f"{source.name}.{name}")
        if not isinstance(source, ModuleScope) or source in seen or name.startswith("_"):
            continue
        if value := _global(run, source, name, seen):
            return value
    return None


def _global(run: Run, module: ModuleScope, name: str, seen: set[ModuleScope]) -> Value | None:
    if name in module.slots:
        return variable(run, module, name)
    return _from_star_imports(run, module, name, seen)


def member(run: Run, module: Value, name: str) -> Value:
    """`module.name`, which in a package may be another module."""
    if isinstance(module, External):
        return External(canonical(f"{module.name}.{name}"))
    if not isinstance(module, ModuleScope):
        return UNKNOWN
    value = _global(run, module, name, set()) or UNKNOWN
    is_package = os.path.basename(module.path) == "__init__.py"
    if value is UNKNOWN and is_package and (path := find_module(name, 1, module.path, ())):
        return load_module(run, path)
    return value


def import_module(frame: Frame, name: str, level: int = 0) -> Value:
    """One of the project's modules, or else a library. `level` counts a relative import's dots."""
    if path := find_module(name, level, frame.block.path, frame.run.imports.folders):
        return load_module(frame.run, path)
    if level:
        return UNKNOWN
    return External(name)


def by_name(frame: Frame, dotted: str) -> Value:
    """What a full name such as `models.gpt.GPT` stands for."""
    top, *names = dotted.split(".")
    value = import_module(frame, top)
    for name in names:
        value = member(frame.run, value, name)
    return value


def load_module(run: Run, path: str) -> Value:
    """Runs the file's top level, once."""
    modules = run.imports.modules
    if path in modules:
        return modules[path]
    if _has_imported_enough(run):
        return UNKNOWN
    module = modules[path] = ModuleScope(path)
    name = "__main__" if path == run.script else os.path.basename(path).removesuffix(".py")
    module.slots["__name__"] = Const(name)
    module.slots["__file__"] = Const(path, anchored=True)
    with run.apart():
        for block in syntax.parse(path, run.project.text(path) or ""):
            run.budget.steps += 1
            _run_block(Frame(run, block, module))
    return module


def _has_imported_enough(run: Run) -> bool:
    limit = MAX_MODULES_EXPLORED if run.coverage.is_exploring else MAX_MODULES
    return len(run.imports.modules) >= limit and not any(load.path for load in run.analysis.loads)


def _run_block(frame: Frame) -> None:
    """Whatever can wait until its name is used does wait, unparsed if possible."""
    code, module, coverage = frame.block.code, frame.scope, frame.run.coverage
    is_script = frame.block.path == frame.run.script
    if code.defines and not (is_script and coverage.leads_to_load(code.text)):
        module.slots[code.defines] = Deferred(partial(_definition, frame))
        return
    for statement in code.body:
        name = _new_variable(module, statement)
        if name and (coverage.is_exploring or not is_script):
            module.slots[name] = Deferred(partial(_assigned_value, frame, statement, name))
        elif coverage.is_exploring and not is_script and not isinstance(statement, _DECLARATIONS):
            frame.forget(statement)
        else:
            _run_top_level(frame, statement)


def _new_variable(module: Scope, statement: ast.stmt) -> str | None:
    """The name in `name = something_computed`, if that is its first value."""
    if not isinstance(statement, ast.Assign) or isinstance(statement.value, ast.Constant):
        return None
    target, *other_targets = statement.targets
    if other_targets or not isinstance(target, ast.Name) or target.id in module.slots:
        return None
    return target.id


def _assigned_value(frame: Frame, statement: ast.stmt, name: str) -> Value:
    with frame.run.apart():
        _run_top_level(frame, statement)
    return frame.scope.slots[name]


def _definition(frame: Frame) -> Value:
    for node in frame.block.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return Function(node, frame.block, frame.scope)
        if isinstance(node, ast.ClassDef):
            return Class(node, frame.block, frame.scope)
    return UNKNOWN


def _run_top_level(frame: Frame, statement: ast.stmt) -> None:
    run = frame.run
    is_script = frame.block.path == run.script and not run.coverage.is_exploring
    allowed = STATEMENT_STEPS if is_script else IMPORT_STEPS
    run.budget.allow(min(allowed, TOTAL_STEPS - run.budget.steps))
    try:
        frame.execute([statement])
    except Stop:
        # The script would end here, but a notebook goes on, and so does whoever edits the lines below.
        if not is_notebook(frame.block.path):
            run.flow.muted = True
    except (GiveUp, RecursionError):
        frame.forget(statement)
