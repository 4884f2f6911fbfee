"""Writing variables, attributes and items. Throughout, a value of None deletes the target."""

import ast
from collections.abc import Hashable, Sequence
from dataclasses import replace

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Container,
    Dict,
    External,
    Function,
    Inside,
    Instance,
    List,
    Scope,
    Value,
    Weight,
)
from weightlint.code.domain.heap import Heap
from weightlint.code.domain.knowledge import is_none, part_of
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.classes import find_member, members_of
from weightlint.code.models.networks import Network, Part, child_slot
from weightlint.code.state.frame import Frame
from weightlint.code.state.showing import show

_UNKNOWN_SLOT = object()


def assign(frame: Frame, target: ast.expr, value: Value | None) -> None:
    """`target = value`."""
    if isinstance(target, ast.Name):
        frame.bind(target.id, value)
    elif isinstance(target, ast.Attribute):
        set_attribute(frame, frame.evaluate(target.value), target.attr, value)
    elif isinstance(target, ast.Subscript):
        owner = frame.evaluate(target.value)
        key = frame.evaluate(target.slice)
        if isinstance(owner, Dict):
            checkpoints.entry(frame, owner, key, target.slice, required=value is None)
        set_item(frame, owner, key, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for element, part in zip(target.elts, _unpacked(frame.run.heap, target.elts, value), strict=True):
            if isinstance(element, ast.Starred):
                element = element.value
            assign(frame, element, part)
    if value:
        show(frame, target, value)


def _unpacked(heap: Heap, targets: list[ast.expr], value: Value | None) -> Sequence[Value | None]:
    if value is None:
        return [None] * len(targets)
    parts = heap.elements(value)
    if parts is not None and len(parts) >= len(targets) - 1:
        for index, target in enumerate(targets):
            if isinstance(target, ast.Starred):
                end = index + len(parts) - len(targets) + 1
                parts[index:end] = [List(parts[index:end])]
    if parts is None or len(parts) != len(targets):
        return [part_of(value)] * len(targets)
    return parts


def set_attribute(frame: Frame, owner: Value, name: str, value: Value | None) -> None:
    """`owner.name = value`."""
    run, heap = frame.run, frame.run.heap
    if isinstance(owner, Network) and owner.wraps and owner.delegate and name != owner.wraps:
        owner = owner.slots[owner.wraps]  # A compiled model hands assignments on.
    if isinstance(owner, Instance) and _has_setter(frame, owner, name):
        heap.escape(owner)

    if isinstance(owner, Network):
        _set_in_network(heap, owner, name, value)
    elif isinstance(owner, Instance | Scope):
        heap.write(owner, name, value)
    elif isinstance(owner, Class):
        heap.write(members_of(run, owner), name, value)
    elif isinstance(owner, External):
        run.note(run.libraries.patched, [f"{owner.name}.{name}"])
    elif isinstance(owner, Dict):
        set_item(frame, owner, Const(name), value)
    elif isinstance(owner, Inside) and _may_change_keys(name, value):
        heap.escape(owner)
    elif isinstance(owner, Weight) and name == "data":
        _overwrite(heap, owner)
        if not (isinstance(value, Weight) and value.shape == owner.shape):
            heap.set_field(owner, "shape", None)
    elif isinstance(value, Dict | List):
        heap.escape(value)


def _has_setter(frame: Frame, owner: Instance, name: str) -> bool:
    member = owner.cls and find_member(frame.run, owner.cls, name)
    return isinstance(member, Function) and member.is_decorated("setter")


def _may_change_keys(name: str, value: Value | None) -> bool:
    """A flag such as `requires_grad`, or a tensor's `data`, can be set anywhere in a model without that."""
    is_flag = isinstance(value, Const) and value.value is not None
    return name != "data" and not is_flag


def _set_in_network(heap: Heap, network: Network, name: str, value: Value | None) -> None:
    _track_emptied_child(heap, network, name, value)
    old = network.slots.get(name)
    if value is None:
        value = NONE  # It must hide what a pretrained model has under this name.
    elif isinstance(old, Weight) and isinstance(value, Weight) and old.registered and not value.registered:
        value = replace(value, registered=True, is_buffer=old.is_buffer)
    heap.write(network, name, value)


def _track_emptied_child(heap: Heap, network: Network, name: str, value: Value | None) -> None:
    """torch passes over the keys of a child that was set to None, but not over those of one that was deleted."""
    if value is None:
        heap.write(network, child_slot(name), None)
    elif is_none(value) and _may_be_child(network, name):
        heap.write(network, child_slot(name), NONE)


def _may_be_child(network: Network, name: str) -> bool:
    old = network.slots.get(name)
    if old is None:
        return isinstance(network, Part) or network.partial
    return old is UNKNOWN or isinstance(old, Network | Inside)


def _overwrite(heap: Heap, weight: Weight) -> None:
    """A model's own tensor gets values that may or may not come from a file."""
    if weight.is_models_own:
        heap.set_field(weight, "is_models_own", None)


def set_item(frame: Frame, owner: Value, key: Value, value: Value | None) -> None:
    """`owner[key] = value`."""
    heap = frame.run.heap
    if isinstance(owner, Weight):
        _overwrite(heap, owner)
    slot = _slot_for(owner, key, is_deleted=value is None)
    if slot is _UNKNOWN_SLOT or not isinstance(owner, Container):
        heap.escape(owner, value or UNKNOWN)
        return
    heap.doubt(owner, key.guessed)
    if isinstance(owner, Network):
        _track_emptied_child(heap, owner, str(slot), value)
    if isinstance(owner, Dict) and isinstance(value, Weight):
        heap.trace(owner, value.load)
    heap.write(owner, slot, value)
    if isinstance(owner, Dict) and owner.after_write:
        owner.after_write(heap.write, (owner, slot))


def _slot_for(owner: Value, key: Value, is_deleted: bool) -> Hashable:
    if not isinstance(key, Const) or isinstance(key.value, slice):
        return _UNKNOWN_SLOT
    index: Hashable = key.value
    if isinstance(owner, Dict):
        return index
    if is_deleted:  # The later elements would move up.
        return _UNKNOWN_SLOT
    if isinstance(owner, Network):
        return owner.child_name(index) or _UNKNOWN_SLOT
    if isinstance(owner, List) and isinstance(index, int) and -len(owner.slots) <= index < len(owner.slots):
        return index % len(owner.slots)
    return _UNKNOWN_SLOT
