"""A file's tree as values, the keys that code asks of it, and what the editor shows of it."""

import ast
from collections.abc import Callable, Collection, Hashable, Iterable

from weightlint import formats
from weightlint.code import fixes
from weightlint.code.disk import path_text
from weightlint.code.report import Fault, report
from weightlint.code.results import Edit, FileReference, Fix, KeyChoice, Subtree
from weightlint.code.run import Frame, Raised, Run
from weightlint.code.syntax import Block
from weightlint.code.values import (
    UNKNOWN,
    Const,
    Container,
    Dict,
    Inside,
    Instance,
    List,
    Load,
    Value,
    Weight,
    as_guess,
    filled,
    items_of,
    part_of,
)
from weightlint.formats.checkpoint import Branch, Node, Plain, Tensor
from weightlint.wording import listed, quoted, string_literal

KEYS_SHOWN = 10
#: Deeper entries of a file are unknown.
MAX_DEPTH = 12
#: What checkpoints call the entry that holds the model.
_MODEL_KEYS = ("state_dict", "model", "net", "weights", "params")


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
        value.trail = trail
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
    if not isinstance(key, Const) or isinstance(key.value, slice):
        return part_of(owner)
    if load and isinstance(node, ast.Constant) and frame.run.details:
        _show_key(frame, owner, load, key.value, node)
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
        report(frame, _unknown_key(frame, owner, load, key, node)._replace(raises=raises), load)
    elif required and {"KeyError", "Exception"} & set(frame.run.catching):
        raise Raised
    return None


def _unknown_key(frame: Frame, owner: Dict, load: Load, key: Const, node: ast.expr) -> Fault:
    wanted, keys = str(key.value), [name for name in owner.slots if isinstance(name, str)]
    holders = [name for name in keys if _holds_tensors(owner.slots[name])]
    close = fixes.nearest(wanted, keys, 0.8)
    prefixed = next((name for name in keys if name.endswith(f".{wanted}") or wanted.endswith(f".{name}")), None)
    by_role = fixes.nearest(wanted, holders, 0) if any(word in wanted for word in _MODEL_KEYS) else None
    deeper = next((name for name in keys if wanted in _keys_of(owner.slots[name])), None)
    near = prefixed or close or (None if deeper else by_role or fixes.nearest(wanted, keys))
    place = quoted(load.name) + (f" under {quoted('.'.join(map(str, owner.trail)))}" if owner.trail else "")
    message = f"There is no key {quoted(key.value)} in {place}."
    fix = None
    if near:
        message += f" Did you mean {quoted(near)}?"
        edit = fixes.respelt(key, wanted, near) or Edit(frame.span(node), string_literal(near))
        fix = Fix(f"Replace with {quoted(near)}", (edit,))
    elif deeper:
        message += f" It lies one level down, in {quoted(deeper)}."
        if frame.block.text[frame.span(node).start - 1] == "[":
            edit = Edit(frame.span(node), f"{string_literal(deeper)}][{frame.block.source(node)}")
            fix = Fix(f"Look in {quoted(deeper)}", (edit,))
    elif owner.slots and not any(isinstance(one, Container) for one in owner.slots.values()):
        message += " It is a plain state dict already." if any(word in wanted for word in _MODEL_KEYS) else ""
    # The keys around the nearest one are the likeliest to be meant.
    first = max(0, min(keys.index(near) - KEYS_SHOWN // 2, len(keys) - KEYS_SHOWN)) if near else 0
    shown = [*list(owner.slots)[first:], *list(owner.slots)[:first]]
    message += f" It has {listed(map(quoted, shown), KEYS_SHOWN)}." if shown else " It is empty."
    guessed = key.guessed or owner.guessed
    return Fault(
        "unknown-key",
        message,
        frame.span(node),
        fixes=[fix],
        guessed=guessed,
        typo=bool(close and not prefixed and _is_slip(wanted, close)),
    )


def _is_slip(wanted: str, near: str) -> bool:
    """`layers.7` for `layers.1`, or `model_ema` for `model`, is no slip."""
    digits = str.maketrans("", "", "0123456789")
    return wanted.translate(digits) != near.translate(digits) and abs(len(wanted) - len(near)) < 2


def _keys_of(value: Value) -> Collection[Hashable]:
    return value.slots.keys() if isinstance(value, Dict) else ()


def _holds_tensors(value: Value) -> bool:
    return isinstance(value, Dict) and any(isinstance(one, Weight) for one in value.slots.values())


def like(source: Value, items: Iterable[Value], kind: type = list) -> List:
    result = List(items, kind)
    result.load, result.guessed = source.load, source.guessed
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
    for pair in pairs if pairs is not None else [None]:
        if pair and len(pair) == 2 and isinstance(key := pair[0], Const) and not isinstance(key.value, slice):
            target.guessed |= key.guessed
            run.heap.write(target, key.value, pair[1])
        else:
            target.open = target.open or not target.is_config
            target.guessed = True


def show(frame: Frame, node: ast.expr, value: Value) -> Value:
    """Notes an expression that has something to show on hover."""
    run = frame.run
    if run.goal != "everything" or not (value.load or isinstance(value, Const)) or run.is_repeat(node):
        return value
    if value.load and value.load.path and (tree := _as_node(value, 0)) and not isinstance(tree, Plain):
        run.found.subtrees.append(Subtree(frame.span(node), value.load.path, tree))
    text = path_text(value) or ""
    if text.lower().endswith(formats.WEIGHT_SUFFIXES) and (found := run.disk.locate(text)):
        run.found.files.append(FileReference(frame.span(node), found.path))
    return value


def show_file(frame: Frame, node: ast.expr, value: Value, path: str) -> None:
    """A loader's argument names a file, and so does the config value that it came from."""
    if frame.run.details:
        origins = value.origins if isinstance(value, Const) else ()
        written = [one.span for one in origins if not isinstance(one.source, Block)][-1:]
        frame.run.found.files += [FileReference(span, path) for span in (frame.span(node), *written)]


def _show_key(frame: Frame, owner: Dict, load: Load, key: object, node: ast.expr) -> None:
    if not frame.run.is_repeat(node) and isinstance(tree := _as_node(owner, 0), Branch):
        frame.run.found.key_choices.append(KeyChoice(frame.span(node), tree))
        if isinstance(key, str | int) and key in tree.children:
            frame.run.found.subtrees.append(Subtree(frame.span(node), load.path, tree.children[key]))


def _as_node(value: Value, depth: int) -> Node | None:
    if isinstance(value, Weight):
        return value.tensor or Plain("Tensor", "a tensor")
    if isinstance(value, Const):
        plain = value.value if isinstance(value.value, bool | int | float | str) else None
        return Plain(type(value.value).__name__, repr(value.value)[:80], plain)
    if not isinstance(value, Container) or value.open or depth > MAX_DEPTH or (isinstance(value, List) and not depth):
        return None
    children = {key: _as_node(one, depth + 1) or Plain("unknown", "?") for key, one in filled(value).items()}
    if isinstance(value, Instance):
        return Branch("object", "object", children)
    return Branch("dict", "dict", children) if isinstance(value, Dict) else Branch("list", "list", children)
