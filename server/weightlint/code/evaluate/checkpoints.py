"""A file's tree as values, and what code can ask of a dict."""

import ast
from collections.abc import Callable, Hashable, Iterable

from weightlint.code.domain.abstract import UNKNOWN, Const, Container, Dict, Inside, Instance, List, Load, Value, Weight
from weightlint.code.domain.knowledge import as_guess, items_of, part_of
from weightlint.code.rules.keys import unknown_key
from weightlint.code.state import picking
from weightlint.code.state.report import report
from weightlint.code.state.run import Frame, Raised, Run
from weightlint.code.state.showing import show_key
from weightlint.formats.checkpoint import Node, Plain, Tensor

#: Deeper entries of a file are unknown.
MAX_DEPTH = 12


def as_value(node: Node | None, load: Load, trail: tuple[Hashable, ...] = ()) -> Value:
    """With no node, a dict of unknown keys, which remembers those that are asked of it."""
    if isinstance(node, Tensor):
        return Weight(node.shape, node, load)
    if isinstance(node, Plain):
        is_known = node.value is not None or node.type_name in ("None", "NoneType")
        return Const(node.value, guessed=load.guessed) if is_known else UNKNOWN
    if len(trail) > MAX_DEPTH:
        return UNKNOWN
    slots = {key: as_value(child, load, (*trail, key)) for key, child in node.children.items()} if node else {}
    value: Container
    if node is None or node.kind in ("dict", "module"):
        value = Dict(slots)
        value.trail, value.is_plain = trail, node is not None and node.type_name in ("dict", "OrderedDict")
        value.open = node is None or node.type_name.endswith(("defaultdict", "Counter"))
    else:
        value = List(slots.values()) if node.kind == "list" else Instance("object", slots)
    value.load, value.guessed = load, load.guessed
    return Instance("pickled.Module", {"_state": value}) if node and node.kind == "module" else value


def entry(
    frame: Frame, owner: Dict, key: Value, node: ast.expr, required: bool, raises: str = "KeyError"
) -> Value | None:
    """None where the key is surely absent, which is a fault if it is `required`."""
    load = owner.load
    picking.consult(frame.run, owner)
    if not isinstance(key, Const) or isinstance(key.value, slice):
        return part_of(owner)
    if load and isinstance(node, ast.Constant) and frame.run.details:
        show_key(frame, owner, load, key.value, node)
    if load and isinstance(key.value, str):
        trail = (*owner.trail, key.value)
        load.site.keys.append(".".join(map(str, trail)))
        if not load.path:
            return as_value(None, load, trail)
    if owner.open:
        return part_of(owner)
    if found := owner.slots.get(key.value):
        return as_guess(found, key.guessed or owner.guessed)
    if required and load and isinstance(key.value, str | int) and frame.run.goal != "choices":
        report(frame, unknown_key(frame, owner, load, key, node)._replace(raises=raises), load)
    elif required and {"KeyError", "Exception"} & set(frame.run.catching):
        raise Raised
    return None


def like(source: Value, items: Iterable[Value], kind: type = list) -> List:
    result = List(items, kind)
    result.load, result.guessed = source.load, source.guessed
    result.picked_from = picking.source_of(source)
    return result


def unknown_like(source: Value) -> Value:
    """Unknown elements, which still tell which load they come from."""
    if not source.load or isinstance(part_of(source), Inside):
        return part_of(source)
    result = like(source, ())
    result.open = True
    return result


def view(owner: Dict, element: Callable[[Value, Value], Value], kind: type = list) -> Value:
    """What `keys`, `values` or `items` gives."""
    if owner.open:
        return unknown_like(owner)
    return like(
        owner, (element(Const(key), as_guess(value, owner.guessed)) for key, value in owner.slots.items()), kind
    )


def update(run: Run, target: Dict, source: Value) -> None:
    """`target.update(source)`."""
    pairs: list[list[Value] | None] | None
    if isinstance(source, Dict):
        pairs = None if source.open else [[Const(key), value] for key, value in source.slots.items()]
    else:
        pairs = None if (items := items_of(source)) is None else list(map(items_of, items))
    target.guessed |= source.guessed
    target.load = target.load or source.load
    target.picked_from = picking.source_of(source) or target.picked_from
    for pair in pairs if pairs is not None else [None]:
        if pair and len(pair) == 2 and isinstance(key := pair[0], Const) and not isinstance(key.value, slice):
            target.guessed |= key.guessed
            run.heap.write(target, key.value, pair[1])
        else:
            target.open = target.open or not target.is_config
            target.guessed = True
