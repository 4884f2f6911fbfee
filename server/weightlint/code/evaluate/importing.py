"""`import` statements. Each only binds a name: the module is run when that name is first used."""

import ast
from functools import partial

from weightlint.code.domain.abstract import Deferred, ModuleScope, Value
from weightlint.code.state.frame import Frame, handles
from weightlint.code.state.imports import import_module, member


@handles(ast.Import)
def _import(frame: Frame, node: ast.Import) -> None:
    for alias in node.names:
        if alias.asname:
            frame.bind(alias.asname, Deferred(partial(import_module, frame, alias.name)))
        else:
            package = alias.name.partition(".")[0]
            frame.bind(package, Deferred(partial(import_module, frame, package)))


@handles(ast.ImportFrom)
def _import_from(frame: Frame, node: ast.ImportFrom) -> None:
    def source() -> Value:
        return import_module(frame, node.module or "", node.level)

    def imported(name: str) -> Value:
        return member(frame.run, source(), name)

    for alias in node.names:
        if alias.name != "*":
            frame.bind(alias.asname or alias.name, Deferred(partial(imported, alias.name)))
        elif isinstance(frame.scope, ModuleScope):
            frame.scope.starred.append(Deferred(source))


def only_imports(body: list[ast.stmt]) -> bool:
    """Such a block is taken to run, whatever its condition: where the names are used, they have been imported."""
    return all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in body)
