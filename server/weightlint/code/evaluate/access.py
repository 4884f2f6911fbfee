"""Reading and writing attributes and items."""

import ast
from dataclasses import replace
from enum import Enum
from pathlib import PurePath
from typing import Any

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Attributes,
    Class,
    Const,
    Container,
    Dict,
    External,
    Function,
    Inside,
    Instance,
    List,
    ModuleScope,
    Pattern,
    Scope,
    Super,
    Value,
    Weight,
)
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.folding import fold
from weightlint.code.domain.knowledge import as_guess, derived, known, part_of
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.calls import invoke
from weightlint.code.evaluate.classes import find_member, prepared
from weightlint.code.models.networks import WRAPPER_SLOTS, Network, Part, child_slot
from weightlint.code.rules.models import check_method
from weightlint.code.state.imports import member
from weightlint.code.state.run import Frame
from weightlint.code.state.table import Call, is_listed

PATH_PARTS = {"parent", "parents", "name", "stem", "suffix", "suffixes", "parts"}
#: The name under which the table lists each type's methods.
TYPE_NAMES: dict[type, str] = {Dict: "dict", List: "list", Weight: "torch.Tensor", Pattern: "pattern"}
_ABSENT = object()


def attribute(frame: Frame, node: ast.expr, owner: Value, name: str) -> Value:
    """Unknown also where there is no such attribute."""
    return find_attribute(frame, node, owner, name) or UNKNOWN


def method(frame: Frame, node: ast.expr, owner: Value, name: str) -> Value:
    """An attribute that is about to be called. A foreign base's, such as `reset_classifier`, may change the object."""
    if isinstance(owner, Dict):
        check_method(frame, node, owner, name)
    found = attribute(frame, node, owner, name)
    is_foreign = found is UNKNOWN and isinstance(owner, Instance) and owner.partial and name not in owner.slots
    return part_of(owner) if is_foreign else found


def find_attribute(frame: Frame, node: ast.expr, owner: Value, name: str) -> Value | None:
    """None where the owner surely lacks it."""
    if isinstance(owner, External) and not owner.receiver:
        return _external(frame, owner, name)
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
        found = owner.slots.get(name)
        return UNKNOWN if owner.open or (owner.guessed and not found) else found and as_guess(found, owner.guessed)
    kind = next((kind for cls, kind in TYPE_NAMES.items() if isinstance(owner, cls)), "unknown")
    if kind == "unknown" and not is_listed(f"unknown.{name}"):
        return UNKNOWN
    return External(f"{kind}.{name}", owner) if kind == "unknown" or not name.startswith("__") else UNKNOWN


def _external(frame: Frame, owner: External, name: str) -> Value:
    run = frame.run
    if (owner.name, name) == ("sys", "argv") and run.arguments:
        return as_guess(derived([run.script, *run.arguments]))
    if owner.name in ("os", "os.path") and name in ("sep", "pardir", "curdir"):
        return Const({"sep": "/", "pardir": "..", "curdir": "."}[name])
    return member(run, owner, name)


def _of_class(frame: Frame, node: ast.expr, owner: Class, name: str) -> Value:
    if found := find_member(frame.run, owner, name):
        return as_guess(_bound(frame, node, found, owner), owner.guessed)
    inherited = (f"{base}.{name}" for base in owner.foreign_names if base)
    return next((External(full, owner) for full in inherited if is_listed(full)), UNKNOWN)


def _of_constant(owner: Const, name: str) -> Value:
    if isinstance(owner.value, Enum):
        return derived(getattr(owner.value, name), owner) if name in ("name", "value") else UNKNOWN
    if not isinstance(owner.value, PurePath):
        return External(f"{type(owner.value).__name__}.{name}", owner)
    if name in PATH_PARTS:
        part = getattr(owner.value, name)
        return derived(tuple(part) if name == "parents" else part, owner)
    return External(f"pathlib.Path.{name}", owner)


def _of_weight(weight: Weight, name: str) -> Value:
    if name == "data":
        return weight
    if weight.shape is None:
        return UNKNOWN
    sizes = (UNKNOWN if size is None else Const(size) for size in weight.shape)
    return as_guess(
        List(sizes, tuple) if name == "shape" else Const(len(weight.shape)), bool(weight.load and weight.load.guessed)
    )


def _of_instance(frame: Frame, node: ast.expr, owner: Instance, name: str) -> Value | None:
    if found := owner.slots.get(name):
        return found if isinstance(found, Network) else as_guess(found, owner.guessed)
    if name == "__class__":
        return owner.cls or UNKNOWN
    if name == "__dict__" and not isinstance(owner, Network):
        return Attributes(owner)
    if name in ("__dict__", "_modules", "_parameters", "_buffers"):
        return part_of(owner)
    if owner.cls and (found := find_member(frame.run, owner.cls, name)):
        return as_guess(_bound(frame, node, found, owner), owner.guessed or owner.cls.guessed)
    for kind in (owner.kind, *(["torch.nn.Module"] if isinstance(owner, Network) else [])):
        if is_listed(f"{kind}.{name}"):
            return External(f"{kind}.{name}", owner)
    if owner.may_be_wrapped and name in WRAPPER_SLOTS:
        return owner
    if found := owner.other_attribute(name):
        return found
    if isinstance(owner, Network) and isinstance(inner := owner.slots.get(owner.delegate), Network):
        return _of_instance(frame, node, inner, name)
    return UNKNOWN if owner.open or owner.partial or not (owner.cls or isinstance(owner, Network)) else None


def _bound(frame: Frame, node: ast.expr, found: Value, owner: Value) -> Value:
    if not isinstance(found, Function) or found.is_decorated("staticmethod"):
        return found
    if found.is_decorated("classmethod"):
        return replace(found, receiver=owner.cls if isinstance(owner, Instance) else owner)
    if isinstance(owner, Class):
        return found
    if _is_setter(found):
        return UNKNOWN
    bound = replace(found, receiver=owner)
    return invoke(bound, Call(frame, node, [], {})) if found.is_decorated("property", "cached_property") else bound


def _is_setter(member: Value | None) -> bool:
    return isinstance(member, Function) and member.is_decorated("setter")


def _inherited(frame: Frame, node: ast.expr, proxy: Super, name: str) -> Value:
    receiver = proxy.receiver
    cls = receiver.cls if isinstance(receiver, Instance) else receiver
    if isinstance(cls, Class) and (found := find_member(frame.run, cls, name, after=proxy.owner)):
        return _bound(frame, node, found, receiver)
    if not isinstance(receiver, Instance):
        return UNKNOWN
    kind = receiver.kind
    if isinstance(receiver, Network) and not is_listed(f"{kind}.{name}"):
        kind = "torch.nn.Module"
    return External(f"{kind}.{name}", receiver)


def set_attribute(frame: Frame, owner: Value, name: str, value: Value | None) -> None:
    """A value of None deletes it."""
    if isinstance(owner, Class):
        owner = prepared(frame.run, owner)
    if isinstance(owner, Network) and owner.wraps and owner.delegate and name != owner.wraps:
        owner = owner.slots[owner.wraps]  # A compiled model hands assignments on.
    if isinstance(owner, Instance) and owner.cls and _is_setter(find_member(frame.run, owner.cls, name)):
        escape(owner)
    if isinstance(owner, Network):
        _note_emptied_child(frame, owner, name, value)
    if isinstance(owner, Network) and value is None:
        value = NONE  # It must hide what a pretrained model has under this name.
    if isinstance(owner, Network) and isinstance(old := owner.slots.get(name), Weight) and isinstance(value, Weight):
        value = replace(value, registered=True) if old.registered and not value.registered else value
    if isinstance(owner, Instance | Scope):
        frame.run.heap.write(owner, name, value)
    elif isinstance(owner, External):
        frame.run.patched.add(f"{owner.name}.{name}")
    elif isinstance(owner, Dict):
        set_item(frame, owner, Const(name), value)
    elif isinstance(owner, Inside) and name != "data" and not (isinstance(value, Const) and value.value is not None):
        escape(owner)
    elif isinstance(owner, Weight) and name == "data":
        owner.is_models_own = None if owner.is_models_own else owner.is_models_own
        owner.shape = owner.shape if isinstance(value, Weight) and value.shape == owner.shape else None
    elif isinstance(value, Dict | List):
        escape(value)


def _note_emptied_child(frame: Frame, owner: Network, name: str, value: Value | None) -> None:
    if value is None:
        frame.run.heap.write(owner, child_slot(name), None)
    elif isinstance(value, Const) and value.value is None:
        old = owner.slots.get(name)
        may_have_others = isinstance(owner, Part) or owner.partial
        if isinstance(old, Network | Inside) or old is UNKNOWN or (old is None and may_have_others):
            frame.run.heap.write(owner, child_slot(name), NONE)


def item(frame: Frame, node: ast.expr, owner: Value, key: Value, key_node: ast.expr | None = None) -> Value:
    if isinstance(owner, Dict):
        return checkpoints.entry(frame, owner, key, key_node or node, required=True) or UNKNOWN
    if isinstance(owner, Const):
        return fold(lambda whole, index: whole[index], owner, key) or UNKNOWN
    index = known(key)
    if isinstance(owner, List) and not owner.open and isinstance(index, int | slice):
        try:
            found = owner.items[index]
        except (IndexError, TypeError, ValueError):
            return UNKNOWN
        return as_guess(List(found, owner.kind) if isinstance(found, list) else found, owner.guessed or key.guessed)
    if isinstance(owner, Instance) and owner.cls and (getter := find_member(frame.run, owner.cls, "__getitem__")):
        return invoke(_bound(frame, node, getter, owner), Call(frame, node, [key], {}))
    if isinstance(owner, Network) and (name := owner.child_name(index)):
        return owner.slots.get(name) or owner.other_attribute(name) or UNKNOWN
    return owner if isinstance(owner, External) and owner.name == "typing.Generic" else part_of(owner)


def set_item(frame: Frame, owner: Value, key: Value, value: Value | None) -> None:
    """A value of None deletes it."""
    slot: Any = key.value if isinstance(key, Const) and not isinstance(key.value, slice) else _ABSENT
    if isinstance(owner, Network) and value:
        slot = owner.child_name(slot) or _ABSENT
    elif isinstance(owner, List) and value and isinstance(slot, int) and -len(owner.slots) <= slot < len(owner.slots):
        slot %= len(owner.slots)
    elif not isinstance(owner, Dict):
        slot = _ABSENT
    if isinstance(owner, Weight) and owner.is_models_own:
        owner.is_models_own = None
    if slot is _ABSENT or not isinstance(owner, Container):
        escape(owner, value or UNKNOWN)
        return
    owner.guessed |= key.guessed
    if isinstance(owner, Network):
        _note_emptied_child(frame, owner, slot, value)
    if value and isinstance(owner, Dict) and not owner.load:
        owner.load = value.load if isinstance(value, Weight) else None
    frame.run.heap.write(owner, slot, value)
    if isinstance(owner, Dict) and owner.after_write:
        owner.after_write(frame.run.heap.write, (owner, slot))
