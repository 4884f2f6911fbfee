"""Calling a value: following the project's own functions and classes, and asking the table about the rest."""

import ast
import re
from contextlib import suppress
from dataclasses import replace

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Class,
    External,
    Function,
    Inside,
    Instance,
    Partial,
    Scope,
    Supplier,
    Value,
)
from weightlint.code.domain.folding import fold
from weightlint.code.domain.junction import Junction
from weightlint.code.domain.knowledge import part_of
from weightlint.code.evaluate import effort, enums
from weightlint.code.evaluate.classes import blank_instance, field_names, find_member, may_grow
from weightlint.code.evaluate.parameters import bind_parameters
from weightlint.code.models.networks import Network, Part, keeps_structure
from weightlint.code.state import table
from weightlint.code.state.budget import GiveUp
from weightlint.code.state.call import Call
from weightlint.code.state.flow import CallSite, Flow, Raised, Stop
from weightlint.code.state.frame import Frame

#: In a subclass of `dict`, these make its entries its attributes.
_ENTRIES_AS_ATTRIBUTES = re.compile("__getattr__|__dict__ = self")


def invoke(callee: Value, call: Call) -> Value:
    """The result of calling any value."""
    if isinstance(callee, External):
        return _call_library(callee, call)
    if isinstance(callee, Function):
        return call.heap.as_guess(_call_function(callee, call), callee.guessed)
    if isinstance(callee, Class):
        return instantiate(callee, call)
    if isinstance(callee, Partial):
        whole = replace(call, args=callee.args + call.args, kwargs=callee.kwargs | call.kwargs)
        return invoke(callee.function, whole)
    if isinstance(callee, Inside):
        return _call_within(callee, call)
    if isinstance(callee, Part) and callee.name:
        return _call_within(callee.holder, call)
    if isinstance(callee, Network):
        if callee.cls and may_grow(callee.cls):
            call.heap.escape(callee)
        return UNKNOWN
    if isinstance(callee, Instance) and callee.cls and (method := find_member(call.run, callee.cls, "__call__")):
        if not isinstance(method, Function):
            return UNKNOWN
        return invoke(replace(method, receiver=callee), call)
    return unknown_call(call, callee)


def unknown_call(call: Call, *also: Value) -> Value:
    """A call that is not followed. It may change whatever it is given, and create or look at any path among that."""
    run, arguments = call.run, call.values
    run.uncertainty.blind_calls += 1
    run.heap.escape(*arguments, *also)
    run.disk.note(run.disk.created, *arguments)
    run.disk.note(run.disk.examined, *arguments)
    return UNKNOWN


def _call_library(callee: External, call: Call) -> Value:
    if callee.receiver:
        call = call.with_receiver(callee.receiver, callee.name)
    else:
        call = Call(call.frame, call.node, list(call.args), call.kwargs, call.complete, callee.name)
    function = table.lookup(callee.name)
    if function and (result := function(call)):
        return result
    return unknown_call(call)


def _call_within(whole: Value, call: Call) -> Value:
    """Some part of a model is called, which may be a method as well as a submodule."""
    if not call.name or keeps_structure(call.name):
        return part_of(whole)
    return unknown_call(call, whole)


def _call_function(function: Function, call: Call) -> Value:
    if effort.is_repeat(function, call):
        return UNKNOWN
    if effort.is_pointless(function, call):
        return unknown_call(call, function.receiver or UNKNOWN)
    is_explored_method = call.run.coverage.is_exploring and function.owner
    if function.decorators and not function.bare and not is_explored_method:
        return _call_decorated(function, call)
    return _follow(function, call)


def _follow(function: Function, call: Call) -> Value:
    run, flow = call.run, call.run.flow
    frame = Frame(run, function.block, Scope(function.scope), function, Junction(run.heap))
    outer_limit = run.budget.limit
    outer_guards = len(flow.guards)
    outer_catching = len(flow.catching)
    run.budget.allow(effort.steps_for(function, call))
    flow.calls.append(CallSite(call.frame.block, call.node, effort.inputs_of(function, call)))
    try:
        if effort.is_too_deep(call):
            raise GiveUp
        frame.scope.slots = bind_parameters(function, call)
        run.coverage.entered.add(function.node)
        return _run_body(frame, function)
    except (GiveUp, RecursionError):
        frame.forget(function.node)
        return unknown_call(call, function)
    finally:
        flow.calls.pop()
        run.budget.limit = outer_limit
        del flow.catching[outer_catching:]
        _drop_guards(flow, outer_guards)


def _run_body(frame: Frame, function: Function) -> Value:
    assert frame.exit
    with suppress(Stop):
        if isinstance(function.node, ast.Lambda):
            frame.exit.arrive(frame.evaluate(function.node.body))
        else:
            frame.execute(function.node.body)
            frame.exit.arrive(NONE, frame.run.flow.is_likely)
    result = frame.exit.merge()
    if result is None:
        raise Raised
    return result


def _drop_guards(flow: Flow, first: int) -> None:
    """A function's conditions end with it. But a helper that raises without a GPU guards its caller too."""
    own_guards = flow.guards[first:]
    del flow.guards[first:]
    for guard in own_guards:
        if guard.is_demand and guard.is_about_gpu:
            flow.guards.append(guard._replace(likely=True))
            return


def _call_decorated(function: Function, call: Call) -> Value:
    """A library's decorator is taken to pass the call through, unless the table knows better."""
    frame = Frame(call.run, function.block, function.scope)
    args = call.args
    if function.receiver:
        args = [function.receiver, *args]
    callee: Value = replace(function, bare=True, receiver=None)
    for node in reversed(function.decorators):
        decorator = frame.evaluate(node)
        if isinstance(decorator, Function | Partial):
            callee = invoke(decorator, call.passing(callee))
        elif isinstance(decorator, Supplier) and (decorator.kwargs or not args):
            callee = Partial(callee, decorator.args, decorator.kwargs)
            args = []  # What a command is called with is its command line.
    return invoke(callee, replace(call, args=args))


def instantiate(cls: Class, call: Call) -> Value:
    """An object of one of the project's classes, after its `__init__`."""
    run = call.run
    guesses_before = run.uncertainty.guesses
    if find_member(run, cls, "__new__"):
        return unknown_call(call)
    if enums.is_enum(cls):
        return (cls.enum and fold(cls.enum, call.get(0))) or UNKNOWN
    if cls.foreign_names == ("dict",) and _ENTRIES_AS_ATTRIBUTES.search(cls.block.source(cls.node)):
        return invoke(External("easydict.EasyDict"), call)
    instance = blank_instance(run, cls)
    _initialize(instance, cls, call)
    if isinstance(instance, Network) and run.uncertainty.guesses > guesses_before:
        run.heap.doubt(instance)
    return instance


def _initialize(instance: Instance, cls: Class, call: Call) -> None:
    run = call.run
    initializer = find_member(run, cls, "__init__")
    if run.goal == "choices" and isinstance(instance, Network) and cls.name not in run.coverage.leading:
        unknown_call(call, instance)
    elif isinstance(initializer, Function):
        invoke(replace(initializer, receiver=instance), call)
    elif cls.foreign:
        invoke(External(f"{instance.kind}.__init__", instance), call)
    else:
        _fill_fields(instance, cls, call)


def _fill_fields(instance: Instance, cls: Class, call: Call) -> None:
    """The `__init__` that `dataclass` or `NamedTuple` would write."""
    for position, name in enumerate(field_names(cls)):
        if position < len(call.args):
            value = call.args[position]
        elif name in call.kwargs:
            value = call.kwargs[name]
        else:
            default = find_member(call.run, cls, name) or UNKNOWN
            value = call.heap.as_guess(default, not call.complete)
        instance.slots[name] = value
    post_init = find_member(call.run, cls, "__post_init__")
    if isinstance(post_init, Function):
        invoke(replace(post_init, receiver=instance), call.passing())
