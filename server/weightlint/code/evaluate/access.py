"""Reading attributes and items."""

import ast
from dataclasses import replace
from enum import Enum
from pathlib import PurePath

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Attributes,
    Class,
    Const,
    Dict,
    External,
    Function,
    Globals,
    Inside,
    Instance,
    List,
    ModuleScope,
    Pattern,
    Super,
    Value,
    Weight,
)
from weightlint.code.domain.folding import fold
from weightlint.code.domain.knowledge import as_guess, derived, known, part_of
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.calls import invoke
from weightlint.code.evaluate.classes import find_member
from weightlint.code.models.networks import WRAPPER_SLOTS, Network
from weightlint.code.rules.models import check_method
from weightlint.code.state.call import Call
from weightlint.code.state.frame import Frame
from weightlint.code.state.imports import member
from weightlint.code.state.table import is_listed

PATH_PARTS = {"parent", "name", "stem", "suffix", "suffixes", "parts"}
OS_CONSTANTS = {"sep": "/", "pardir": "..", "curdir": "."}
#: The name under which the table lists each type's methods.
TYPE_NAMES: dict[type, str] = {Dict: "dict", List: "list", Weight: "torch.Tensor", Pattern: "pattern"}


def attribute(frame: Frame, node: ast.expr, owner: Value, name: str) -> Value:
    """`owner.name`; unknown also where there is no such attribute."""
    return find_attribute(frame, node, owner, name) or UNKNOWN


def method(frame: Frame, node: ast.expr, owner: Value, name: str) -> Value:
    """An attribute that is about to be called. A foreign base's, such as `reset_classifier`, may change the object."""
    if isinstance(owner, Dict):
        check_method(frame, node, owner, name)
    value = attribute(frame, node, owner, name)
    if value is UNKNOWN and isinstance(owner, Instance) and owner.partial and name not in owner.slots:
        return part_of(owner)
    return value


def find_attribute(frame: Frame, node: ast.expr, owner: Value, name: str) -> Value | None:
    """`owner.name`; None where the owner surely lacks it."""
    if name == "__dict__" and is_module(owner):
        return Globals(owner)
    if isinstance(owner, External) and not owner.receiver:
        return _of_library(frame, owner, name)
    if isinstance(owner, ModuleScope):
        return member(frame.run, owner, name)
    if isinstance(owner, Instance):
        return _of_instance(frame, node, owner, name)
    if isinstance(owner, Class):
        return _of_class(frame, node, owner, name)
    if isinstance(owner, Super):
        return _inherited(frame, node, owner, name)
    if isinstance(owner, Inside):
        return owner
    if isinstance(owner, Const):
        return _of_constant(owner, name)
    if isinstance(owner, Weight) and name in ("shape", "ndim", "data"):
        return _of_weight(owner, name)
    if isinstance(owner, Dict) and owner.is_config and not is_listed(f"dict.{name}"):
        return _of_config(frame, owner, name)
    return _library_method(owner, name)


def is_module(value: Value) -> bool:
    return isinstance(value, ModuleScope) or (isinstance(value, External) and not value.receiver)


def named_global(frame: Frame, module: Value, name: Value) -> Value:
    """What a module has under a name that the code has worked out."""
    text = known(name)
    if not isinstance(text, str):
        return UNKNOWN
    return _picked_by(name, member(frame.run, module, text))


def _picked_by(key: Value, choice: Value) -> Value:
    """What a builder makes is a guess, if it was picked by one."""
    if not key.guessed or not isinstance(choice, Function):
        return choice
    guess = replace(choice)
    guess.guessed = True
    return guess


def _library_method(owner: Value, name: str) -> Value:
    for kind, type_name in TYPE_NAMES.items():
        if isinstance(owner, kind) and name.startswith("__"):
            return UNKNOWN
        if isinstance(owner, kind):
            return External(f"{type_name}.{name}", owner)
    if is_listed(f"unknown.{name}"):
        return External(f"unknown.{name}", owner)
    return UNKNOWN


def _of_library(frame: Frame, owner: External, name: str) -> Value:
    run = frame.run
    if owner.name == "sys" and name == "argv" and run.libraries.arguments:
        return as_guess(derived([run.script, *run.libraries.arguments]))
    if owner.name in ("os", "os.path") and name in OS_CONSTANTS:
        return Const(OS_CONSTANTS[name])
    return member(run, owner, name)


def _of_config(frame: Frame, config: Dict, name: str) -> Value | None:
    if config.open:
        return UNKNOWN
    if entry := config.slots.get(name):
        return frame.run.heap.as_guess(entry, config.guessed)
    if config.guessed:
        return UNKNOWN
    return None


def _of_class(frame: Frame, node: ast.expr, owner: Class, name: str) -> Value:
    if value := find_member(frame.run, owner, name):
        return frame.run.heap.as_guess(_bound(frame, node, value, owner), owner.guessed)
    for base in owner.foreign_names:
        if base and is_listed(f"{base}.{name}"):
            return External(f"{base}.{name}", owner)
    return UNKNOWN


def _of_constant(owner: Const, name: str) -> Value:
    constant = owner.value
    if isinstance(constant, Enum):
        if name in ("name", "value"):
            return derived(getattr(constant, name), owner)
        return UNKNOWN
    if not isinstance(constant, PurePath):
        return External(f"{type(constant).__name__}.{name}", owner)
    if name == "parents":
        return derived(tuple(constant.parents), owner)
    if name in PATH_PARTS:
        return derived(getattr(constant, name), owner)
    return External(f"pathlib.Path.{name}", owner)


def _of_weight(weight: Weight, name: str) -> Value:
    if name == "data":
        return weight
    if weight.shape is None:
        return UNKNOWN
    guessed = bool(weight.load and weight.load.guessed)
    if name == "ndim":
        return Const(len(weight.shape), guessed=guessed)
    sizes = [UNKNOWN if size is None else Const(size) for size in weight.shape]
    return as_guess(List(sizes, tuple), guessed)


def _of_instance(frame: Frame, node: ast.expr, owner: Instance, name: str) -> Value | None:
    heap = frame.run.heap
    if value := owner.slots.get(name):
        return heap.as_guess(value, owner.guessed and not isinstance(value, Network))
    if name == "__class__":
        return owner.cls or UNKNOWN
    if name == "__dict__" and not isinstance(owner, Network):
        return Attributes(owner)
    if name in ("__dict__", "_modules", "_parameters", "_buffers"):
        return part_of(owner)
    if owner.cls and (value := find_member(frame.run, owner.cls, name)):
        return heap.as_guess(_bound(frame, node, value, owner), owner.guessed or owner.cls.guessed)
    if is_listed(full_name := _method_name(owner, name)):
        return External(full_name, owner)
    if owner.may_be_wrapped and name in WRAPPER_SLOTS:
        return owner
    if value := owner.other_attribute(name):
        return value
    if isinstance(owner, Network) and isinstance(inner := owner.slots.get(owner.delegate), Network):
        return _of_instance(frame, node, inner, name)
    if owner.open or owner.partial or not (owner.cls or isinstance(owner, Network)):
        return UNKNOWN
    return None


def _method_name(owner: Instance, name: str) -> str:
    """What the table would call the method. Every network has those of `torch.nn.Module`."""
    own_name = f"{owner.kind}.{name}"
    if isinstance(owner, Network) and not is_listed(own_name):
        return f"torch.nn.Module.{name}"
    return own_name


def _inherited(frame: Frame, node: ast.expr, proxy: Super, name: str) -> Value:
    receiver = proxy.receiver
    cls = _class_of(receiver)
    if isinstance(cls, Class) and (value := find_member(frame.run, cls, name, after=proxy.owner)):
        return _bound(frame, node, value, receiver)
    if isinstance(receiver, Instance):
        return External(_method_name(receiver, name), receiver)
    return UNKNOWN


def _class_of(receiver: Value) -> Value | None:
    """A method's receiver is an object, or already the class."""
    if isinstance(receiver, Instance):
        return receiver.cls
    return receiver


def _bound(frame: Frame, node: ast.expr, value: Value, owner: Value) -> Value:
    """A class's member as its owner gives it: a method with its receiver, or a property's value."""
    if not isinstance(value, Function) or value.is_decorated("staticmethod"):
        return value
    if value.is_decorated("classmethod"):
        return replace(value, receiver=_class_of(owner))
    if isinstance(owner, Class):
        return value
    if value.is_decorated("setter"):
        return UNKNOWN
    bound_method = replace(value, receiver=owner)
    if value.is_decorated("property", "cached_property"):
        return invoke(bound_method, Call(frame, node, [], {}))
    return bound_method


def item(frame: Frame, node: ast.Subscript, owner: Value, key: Value) -> Value:
    """`owner[key]`."""
    if isinstance(owner, Dict):
        return _picked_by(key, checkpoints.entry(frame, owner, key, node.slice, required=True) or UNKNOWN)
    if isinstance(owner, Globals):
        return named_global(frame, owner.module, key)
    if isinstance(owner, Const):
        return fold(lambda whole, index: whole[index], owner, key) or UNKNOWN
    index = known(key)
    if isinstance(owner, List) and not owner.open and isinstance(index, int | slice):
        return frame.run.heap.as_guess(_of_list(owner, index), owner.guessed or key.guessed)
    if isinstance(owner, Instance) and owner.cls and (getter := find_member(frame.run, owner.cls, "__getitem__")):
        return invoke(_bound(frame, node, getter, owner), Call(frame, node, [key], {}))
    if isinstance(owner, Network) and (name := owner.child_name(index)):
        return owner.slots.get(name) or owner.other_attribute(name) or UNKNOWN
    if isinstance(owner, External) and owner.name == "typing.Generic":
        return owner
    return part_of(owner)


def _of_list(owner: List, index: int | slice) -> Value:
    try:
        if isinstance(index, slice):
            return List(owner.items[index], owner.kind)
        return owner.items[index]
    except (IndexError, TypeError, ValueError):
        return UNKNOWN
