"""Finding a function or a class by its name: `importlib`, and a module's `__dict__`."""

from weightlint.code.domain.abstract import UNKNOWN, Globals, Value
from weightlint.code.domain.knowledge import known
from weightlint.code.evaluate.access import named_global
from weightlint.code.state.call import Call
from weightlint.code.state.imports import by_name
from weightlint.code.state.table import chained, knows

chained("globals.keys")


@knows("importlib.import_module")
def _import_module(call: Call) -> Value:
    given = call.get(0, "name")
    name, package = known(given), known(call.get(1, "package"))
    if not isinstance(name, str):
        return UNKNOWN
    if name.startswith(".") and isinstance(package, str):
        name = package + name
    if not all(map(str.isidentifier, name.split("."))):
        return UNKNOWN
    if given.guessed:
        call.run.uncertainty.guesses += 1
    return by_name(call.frame, name)


@knows("globals")
def _globals(call: Call) -> Value:
    *_, module = call.frame.scope.chain()
    return Globals(module)


@knows("globals.get")
def _get(call: Call) -> Value:
    owner = call.get(0)
    return named_global(call.frame, owner.module, call.get(1)) if isinstance(owner, Globals) else UNKNOWN
