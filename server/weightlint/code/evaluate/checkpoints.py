"""A file's tree as values, and what code can ask of a dict."""

import ast
from collections.abc import Callable, Hashable, Iterable

from weightlint.code.domain.abstract import UNKNOWN, Const, Container, Dict, Inside, Instance, List, Load, Value, Weight
from weightlint.code.domain.heap import Heap
from weightlint.code.domain.knowledge import part_of
from weightlint.code.rules.keys import mistyped_option, unknown_key
from weightlint.code.state import picking
from weightlint.code.state.flow import Raised
from weightlint.code.state.frame import Frame
from weightlint.code.state.report import report
from weightlint.code.state.run import Run
from weightlint.code.state.showing import show_key
from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Plain, Tensor

#: Deeper entries of a file are unknown.
MAX_DEPTH = 12

Trail = tuple[Hashable, ...]


def loaded_value(checkpoint: Checkpoint | None, load: Load) -> Value:
    """What a loader gives. For an unknown file, it is a dict that remembers the keys which are asked of it."""
    if checkpoint is None or checkpoint.root is None:
        return _unknown_dict(load, ())
    return _as_value(checkpoint.root, load, ())


def _unknown_dict(load: Load, trail: Trail) -> Value:
    if len(trail) > MAX_DEPTH:
        return UNKNOWN
    value = Dict()
    value.open = True
    value.trail = trail
    return _from_load(value, load)


def _as_value(node: Node, load: Load, trail: Trail) -> Value:
    if isinstance(node, Tensor):
        return Weight(node.shape, node, load)
    if isinstance(node, Plain):
        if node.value is None and node.type_name not in ("None", "NoneType"):
            return UNKNOWN
        return Const(node.value, guessed=load.guessed)
    if len(trail) > MAX_DEPTH:
        return UNKNOWN
    container = _from_load(_as_container(node, load, trail), load)
    if node.kind == "module":
        return Instance("pickled.Module", {"_state": container})
    return container


def _as_container(node: Branch, load: Load, trail: Trail) -> Container:
    slots = {key: _as_value(child, load, (*trail, key)) for key, child in node.children.items()}
    if node.kind == "list":
        return List(slots.values())
    if node.kind not in ("dict", "module"):
        return Instance("object", slots)
    value = Dict(slots)
    value.trail = trail
    value.is_plain = node.type_name in ("dict", "OrderedDict")
    value.open = node.type_name.endswith(("defaultdict", "Counter"))
    return value


def _from_load(container: Container, load: Load) -> Container:
    container.load = load
    container.guessed = load.guessed
    return container


def entry(
    frame: Frame, owner: Dict, key: Value, node: ast.expr, required: bool, raises: str = "KeyError"
) -> Value | None:
    """`owner[key]`; None where the key is surely absent, which is a fault if it is `required`."""
    run, load = frame.run, owner.load
    picking.consult(run, owner)
    if not isinstance(key, Const) or isinstance(key.value, slice):
        return part_of(owner)
    if load and isinstance(node, ast.Constant) and run.wants_details:
        show_key(frame, owner, load, key.value, node)
    if load and isinstance(key.value, str):
        trail = (*owner.trail, key.value)
        load.site.keys.append(".".join(map(str, trail)))
        if not load.path:
            return _unknown_dict(load, trail)
    if owner.open:
        return part_of(owner)
    if value := owner.slots.get(key.value):
        return run.heap.as_guess(value, key.guessed or owner.guessed)
    if not required:
        is_literal = isinstance(node, ast.Constant) and isinstance(key.value, str)
        if load and is_literal and (slip := mistyped_option(frame, owner, load, key, node)):
            report(frame, slip, load)
        return None
    if load and isinstance(key.value, str | int) and run.goal != "choices":
        violation = unknown_key(frame, owner, load, key, node)
        report(frame, violation._replace(raises=raises), load)
    elif "KeyError" in run.flow.catching or "Exception" in run.flow.catching:
        raise Raised
    return None


def like(source: Value, items: Iterable[Value], kind: type = list) -> List:
    """A list that was made from the source: it comes from the same load, and is no surer."""
    result = List(items, kind)
    result.load = source.load
    result.guessed = source.guessed
    result.picked_from = picking.source_of(source)
    return result


def unknown_like(source: Value) -> Value:
    """Unknown elements, which still tell which load they come from."""
    element = part_of(source)
    if not source.load or isinstance(element, Inside):
        return element
    result = like(source, ())
    result.open = True
    return result


def view(owner: Dict, element: Callable[[Value, Value], Value], kind: type = list) -> Value:
    """What `keys`, `values` or `items` gives. `element` makes one element from a key and its value."""
    if owner.open:
        return unknown_like(owner)
    return like(owner, [element(Const(key), value) for key, value in owner.slots.items()], kind)


def update(run: Run, target: Dict, source: Value) -> None:
    """`target.update(source)`."""
    heap = run.heap
    heap.doubt(target, source.guessed)
    heap.trace(target, source.load)
    if picked_from := picking.source_of(source):
        heap.set_field(target, "picked_from", picked_from)
    if isinstance(source, Dict) and not source.open:
        for key, value in list(source.slots.items()):
            heap.write(target, key, value)
        return
    pairs = heap.elements(source)
    if pairs is None:
        _add_unknown_entry(heap, target)
        return
    for pair in pairs:
        match heap.elements(pair):
            case [Const() as name, value] if not isinstance(name.value, slice):
                heap.doubt(target, name.guessed)
                heap.write(target, name.value, value)
            case _:
                _add_unknown_entry(heap, target)


def _add_unknown_entry(heap: Heap, target: Dict) -> None:
    heap.doubt(target)
    if not target.is_config:
        heap.open(target)
