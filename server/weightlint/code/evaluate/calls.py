"""Calling a value: following the project's own functions and classes, and asking the table about the rest."""

import ast
import re
from contextlib import suppress
from dataclasses import replace

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Dict,
    External,
    Function,
    Inside,
    Instance,
    List,
    Partial,
    Scope,
    Supplier,
    Value,
)
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.folding import fold
from weightlint.code.domain.heap import Junction
from weightlint.code.domain.knowledge import as_guess, part_of
from weightlint.code.evaluate import enums
from weightlint.code.evaluate.classes import (
    blank_instance,
    find_member,
    may_grow,
)
from weightlint.code.models.networks import Network, Part, keeps_structure
from weightlint.code.source.recovery import SKIPPED
from weightlint.code.state import table
from weightlint.code.state.imports import forget
from weightlint.code.state.run import Frame, GiveUp, Raised, Stop
from weightlint.code.state.table import Call

MAX_DEPTH = 24
#: A call may take this share of the steps that its caller has left.
CALL_SHARE = 0.75
#: The steps for another file's function that has nothing to do with a load. Building layers earns more.
HELPER_STEPS = 800
#: A script that has met no load by now has its imports followed no further.
IDLE_STEPS = 8000


def invoke(callee: Value, call: Call) -> Value:
    if isinstance(callee, Function):
        return _call_function(callee, call)
    if isinstance(callee, Class):
        return instantiate(callee, call)
    if isinstance(callee, Partial):
        args, kwargs = [*callee.args, *call.args], callee.kwargs | call.kwargs
        return invoke(callee.function, replace(call, args=args, kwargs=kwargs))
    if isinstance(callee, Inside) or (isinstance(callee, Part) and callee.name):
        # This may be a method as well as a submodule.
        if not call.name or keeps_structure(call.name):
            return part_of(callee.holder if isinstance(callee, Part) else callee)
        return unknown_call(call, callee.holder if isinstance(callee, Part) else callee)
    if isinstance(callee, Network):
        if callee.cls and may_grow(callee.cls):
            escape(callee)
        return UNKNOWN
    if isinstance(callee, Instance) and callee.cls and (method := find_member(call.run, callee.cls, "__call__")):
        return invoke(replace(method, receiver=callee), call) if isinstance(method, Function) else UNKNOWN
    if isinstance(callee, External):
        receiver = [callee.receiver] if callee.receiver else []
        call = Call(
            call.frame, call.node, receiver + call.args, call.kwargs, call.complete, callee.name, bool(receiver)
        )
        function = table.lookup(callee.name)
        return (function and function(call)) or unknown_call(call)
    return unknown_call(call, callee)


def unknown_call(call: Call, *also: Value) -> Value:
    """It may change whatever it is given, and may create or look at any path among that."""
    run, given = call.run, call.values
    run.blind_calls += 1
    escape(*given, *also)
    run.disk.note(run.disk.created, *given)
    run.disk.note(run.disk.examined, *given)
    return UNKNOWN


def _call_function(function: Function, call: Call) -> Value:
    run, node = call.run, function.node
    if _is_pointless(function, call):
        return unknown_call(call, function.receiver or UNKNOWN)
    if not function.bare and getattr(node, "decorator_list", None) and not (run.is_exploring and function.owner):
        receiver = [function.receiver] if function.receiver else []
        call = replace(call, args=receiver + call.args)
        return invoke(_decorated(function, call), call)
    frame = Frame(run, function.block, Scope(function.scope), function, Junction(run.heap))
    limit, guards, catching = run.step_limit, len(run.guards), len(run.catching)
    run.step_limit = run.steps + min(int((limit - run.steps) * CALL_SHARE), _allowance(function, call))
    run.calls.append((call.frame.block, call.node))
    try:
        if len(run.calls) > MAX_DEPTH or sum(site is call.node for _, site in run.calls) > 4:
            raise GiveUp
        frame.scope.slots = _parameters(frame, function, call)
        run.entered.add(node)
        return _run_body(frame, node)
    except (GiveUp, RecursionError):
        forget(frame, node)
        return unknown_call(call, function)
    finally:
        run.calls.pop()
        run.step_limit = limit
        del run.catching[catching:]
        # A helper that raises without a GPU guards its caller too.
        demands = (one for one in run.guards[guards:] if one.is_demand and one.is_about_gpu)
        run.guards[guards:] = [one._replace(likely=True) for one in demands][:1]


def _allowance(function: Function, call: Call) -> int:
    run = call.run
    is_helper = function.block.path != run.script and (call.frame.block.path == run.script or not run.calls)
    name = function.owner.node.name if function.owner else ""
    is_involved = {name, getattr(function.node, "name", "")} & run.leading or any(one.load for one in call.values)
    return HELPER_STEPS if is_helper and not is_involved else run.step_limit - run.steps


def _is_pointless(function: Function, call: Call) -> bool:
    """Another file's function that is handed only unknowns does what its own analysis finds, and no more."""
    run = call.run
    if function.block.path == run.script:
        return False
    if not run.is_exploring:
        return run.steps > IDLE_STEPS and not run.found.loads
    given = call.values
    name = getattr(function.node, "name", "")
    is_idle = bool(given or not call.complete or name.startswith("is_")) and not any(map(_tells_something, given))
    return is_idle and not (run.is_thorough and name in run.leading)


def _tells_something(value: Value) -> bool:
    if isinstance(value, Const):
        return not value.guessed and value.value not in (None, True, False) and " " not in str(value.value)[:20]
    return bool(value.load and value.load.path) or (isinstance(value, Network | Dict) and not value.guessed)


def _run_body(frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Value:
    assert frame.exit
    with suppress(Stop):
        if isinstance(node, ast.Lambda):
            frame.exit.arrive(frame.evaluate(node.body))
        else:
            frame.execute(node.body)
            frame.exit.arrive(NONE, frame.run.is_likely)
    if (result := frame.exit.merge()) is None:
        raise Raised
    return result


def _decorated(function: Function, call: Call) -> Value:
    """A library's decorator is taken to pass the call through, unless the table knows better."""
    frame = Frame(call.run, function.block, function.scope)
    result: Value = replace(function, bare=True, receiver=None)
    for node in reversed(getattr(function.node, "decorator_list", [])):
        decorator = frame.evaluate(node)
        if isinstance(decorator, Function | Partial):
            result = invoke(decorator, call.passing(result))
        elif isinstance(decorator, Supplier) and (decorator.kwargs or not call.args):
            result = Partial(result, decorator.args, decorator.kwargs)
            call.args = []  # What a command is called with is its command line.
    return result


def _parameters(frame: Frame, function: Function, call: Call) -> dict[str, Value]:
    signature = function.node.args
    args = [function.receiver, *call.args] if function.receiver else call.args
    if signature.vararg and signature.vararg.arg == SKIPPED:  # Which argument goes where is not known.
        escape(*args, *call.kwargs.values())
        return {parameter.arg: UNKNOWN for parameter in signature.kwonlyargs}
    positional = [one.arg for one in (*signature.posonlyargs, *signature.args)]
    keywords = [one.arg for one in signature.kwonlyargs]
    defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
    defaults |= {name: node for name, node in zip(keywords, signature.kw_defaults, strict=True) if node}
    given, spare = dict(zip(positional, args, strict=False)), dict(call.kwargs)
    outside = Frame(frame.run, function.block, function.scope)
    for name in (*positional[len(args) :], *keywords):
        if name in spare:
            given[name] = spare.pop(name)
        else:
            given[name] = as_guess(outside.evaluate(defaults[name]), not call.complete) if name in defaults else UNKNOWN
    for rest, container in ((signature.vararg, List(args[len(positional) :], tuple)), (signature.kwarg, Dict(spare))):
        if rest:
            container.open = not call.complete
            given[rest.arg] = container
    return given


def instantiate(cls: Class, call: Call) -> Value:
    run, guesses = call.run, call.run.guesses
    if find_member(run, cls, "__new__"):
        return unknown_call(call)
    if enums.is_enum(cls):
        return (cls.enum and fold(cls.enum, call.get(0))) or UNKNOWN
    is_dict = cls.foreign_names == ("dict",)
    if is_dict and re.search("__getattr__|__dict__ = self", cls.block.source(cls.node)):
        return invoke(External("easydict.EasyDict"), call)  # The usual home-made one.
    instance = blank_instance(run, cls)
    initializer = find_member(run, cls, "__init__")
    if run.goal == "choices" and isinstance(instance, Network) and cls.node.name not in run.leading:
        unknown_call(call, instance)
    elif isinstance(initializer, Function):
        invoke(replace(initializer, receiver=instance), call)
    elif cls.foreign:
        invoke(External(f"{instance.kind}.__init__", instance), call)
    else:
        _fill_fields(instance, cls, call)
    if isinstance(instance, Network):
        instance.guessed |= run.guesses > guesses
    return instance


def _fill_fields(instance: Instance, cls: Class, call: Call) -> None:
    """The `__init__` that `dataclass` or `NamedTuple` would write."""
    fields = {
        statement.target.id: None
        for one in reversed(cls.lineage)
        for statement in one.node.body
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)
        if not re.search("ClassVar|init=False", one.block.source(statement))
    }
    for position, name in enumerate(fields):
        default = as_guess(find_member(call.run, cls, name) or UNKNOWN, not call.complete)
        instance.slots[name] = call.args[position] if position < len(call.args) else call.kwargs.get(name, default)
    if isinstance(finish := find_member(call.run, cls, "__post_init__"), Function):
        invoke(replace(finish, receiver=instance), call.passing())
