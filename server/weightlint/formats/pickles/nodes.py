"""A pickle's records as a checkpoint's tree."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from weightlint.formats import limits
from weightlint.formats.checkpoint import Branch, Node, Piece, Pieces, Plain, Storage, Tensor
from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.formats.pickles import arrays, tensors
from weightlint.formats.pickles.objects import Global, Instance, Stored, View, describe
from weightlint.formats.wrappers import ATTRIBUTE_BY_CLASS
from weightlint.wording import counted

#: A longer list of mere numbers or strings, such as a loss history, is one leaf.
_LONG_LIST = 10_000
_MOST_SKIPPED = 1000
_SCALARS = frozenset((bool, int, float, str, bytes, type(None)))
_CYCLE = Plain("reference", "refers back to a container that holds it")

#: For a TorchScript class: the names of its parameters and buffers.
Declared = Callable[[Global], Collection[str] | None]


class _Container(NamedTuple):
    kind: Literal["dict", "list", "object", "module"]
    type_name: str
    items: Iterable[tuple[str | int, Any]]


class _Measured(NamedTuple):
    """A branch with what it would take to list it, since shared references multiply that."""

    node: Node
    names: int = 1
    characters: int = 0
    height: int = 0


class TreeBuilder:
    def __init__(self, storages: Mapping[str | None, Storage], inline: arrays.InlineData, declared: Declared) -> None:
        self._storages, self._inline, self._declared = storages, inline, declared
        #: By `id`; the pickle's value keeps every container alive.
        self._done: dict[int, _Measured] = {}
        self._visited = 0

    def build(self, value: Any) -> Node:
        return self._convert(value, 0).node

    def _convert(self, value: Any, depth: int) -> _Measured:
        if done := self._done.get(id(value)):
            return done
        opened = self._open(value)
        if not isinstance(opened, _Container):
            return _Measured(opened)
        limits.NESTING.check(depth + 1)
        self._done[id(value)] = _Measured(_CYCLE)
        children: dict[str | int, Node] = {}
        names = characters = height = 0
        for key, item in opened.items:
            self._visited += 1
            length = len(key) + 1 if type(key) is str else 4
            if type(item) is View:
                children[key], names, characters = self._tensor(item), names + 1, characters + length
                continue
            child = self._convert(item, depth + 1)
            names, characters = names + child.names, characters + child.characters + child.names * length
            height = max(height, child.height)
            limits.NAMES.check(names)
            limits.NAME_CHARACTERS.check(characters)
            if opened.kind != "module" or isinstance(child.node, Tensor):
                children[key] = child.node
            elif isinstance(child.node, Branch):
                children.update((f"{key}.{name}", tensor) for name, tensor in child.node.children.items())
        self._visited += len(children) if opened.kind == "module" else 0
        limits.NAMES.check(max(names, self._visited))
        limits.NAME_CHARACTERS.check(characters)
        limits.NESTING.check(height + 1)
        done = _Measured(Branch(opened.kind, opened.type_name, children), max(names, 1), characters, height + 1)
        self._done[id(value)] = done
        return done

    def _tensor(self, view: View) -> Tensor:
        dtype, shape, stored, offset, strides, layout, held = view
        if held is not None:
            pieces = tuple(Piece(corner, self._tensor(part)) for corner, part in held)
            self._visited += len(pieces)
            limits.NAMES.check(self._visited)
            return Tensor(dtype, shape, Pieces(dtype, shape, pieces), layout=layout)
        storage = self._storages.get(stored.key) if stored else None
        if stored and stored.key is None:
            layout = "opaque"
        return Tensor(dtype, shape, storage, offset, strides, layout)

    def _open(self, value: Any) -> _Container | Node:
        if isinstance(value, View):
            return self._tensor(value)
        if isinstance(value, Stored):
            count = value.size // ITEM_SIZES[value.dtype]
            content = self._tensor(View(value.dtype, (count,), value))
            return Plain("Storage", f"{counted(count, 'element')} of {value.dtype}", content=content)
        if isinstance(value, bytes):
            return Plain("bytes", describe(value), content=self._inline.of_bytes(value))
        if isinstance(value, Global):
            return Plain("dtype" if value.name in ITEM_SIZES else "global", str(value))
        if isinstance(value, dict):
            return _Container("dict", type(value).__name__, value.items())
        if isinstance(value, list | tuple):
            if len(value) > _LONG_LIST and _SCALARS.issuperset(map(type, value)):
                text = f"{counted(len(value), 'value')}: {describe(value)}"
                leaf = Plain(type(value).__name__, text, content=self._inline.of_list(value))
                self._done[id(value)] = _Measured(leaf)
                return leaf
            return _Container("list", type(value).__name__, enumerate(value))
        return self._open_instance(value) if isinstance(value, Instance) else _scalar(value)

    def _open_instance(self, value: Instance) -> _Container | Node:
        package = value.maker.module.partition(".")[0]
        if package == "__torch__" and isinstance(value.state, dict):
            return _Container("module", value.type_name, _scripted_items(value.state, self._declared(value.maker)))
        if package == "torch" and (view := tensors.from_state(value)):
            return self._tensor(view)
        if package == "_codecs":
            return Plain("bytes", describe(value), content=self._inline.of_bytes(value))
        if package == "numpy" and (leaf := arrays.leaf(value, self._inline)):
            return leaf
        known = _KNOWN_PACKAGES.get(package)
        return _module(value) or (known and known(value)) or _any_object(value)


def _module(value: Instance) -> _Container | None:
    first = value.arguments[0] if value.arguments else None
    if value.type_name == "OptimizedModule":  # What `torch.compile` returns.
        return _Container("module", value.type_name, [(ATTRIBUTE_BY_CLASS[value.type_name], first)])
    attributes = value.attributes or (first if isinstance(first, dict) else {})  # An fx graph's are an argument.
    if isinstance(attributes.get("_modules"), dict) and isinstance(attributes.get("_parameters"), dict):
        return _Container("module", value.type_name, _module_items(attributes))
    return None


def _omegaconf(value: Instance) -> _Container | Node | None:
    content = value.attributes.get("_content", value.attributes.get("_val"))
    if isinstance(content, dict):
        return _Container("object", value.type_name, content.items())
    return _Container("list", value.type_name, enumerate(content)) if type(content) is list else _scalar(content)


def _path(value: Instance) -> Plain:
    parts = [part[:200] for part in value.arguments[:64] if type(part) is str]
    return Plain(value.type_name, describe("/".join(parts).replace("//", "/")))


_KNOWN_PACKAGES: dict[str, Callable[[Instance], _Container | Node | None]] = {
    "omegaconf": _omegaconf,
    "pathlib": _path,
}


def _any_object(value: Instance) -> _Container | Node:
    name = value.type_name
    if value.entries or name in ("defaultdict", "Counter"):
        given = value.arguments[0] if value.arguments and isinstance(value.arguments[0], dict) else {}
        return _Container("dict", name, (value.entries or given).items())
    if value.items and name != "set":
        return _Container("list", name, enumerate(value.items))
    if value.attributes:
        return _Container("object", name, value.attributes.items())
    held = value.arguments if value.state is None else value.state if type(value.state) is tuple else (value.state,)
    if name != "getattr" and any(map(_may_hold_tensors, held[:64])):
        return _Container("list", name, enumerate(held))  # A named tuple, or a state of its own making.
    return Plain(name, describe(value))


def _may_hold_tensors(value: Any) -> bool:
    first = value[0] if type(value) in (list, tuple) and value else value
    return isinstance(first, View | dict) or (isinstance(first, Instance) and bool(first.attributes))


def _module_items(attributes: Mapping[str | int, Any]) -> Iterable[tuple[str | int, Any]]:
    """What `state_dict()` goes through, with None for what it leaves out."""
    passing = attributes.get("_non_persistent_buffers_set")
    names: Any = passing.items or next(iter(passing.arguments), []) if isinstance(passing, Instance) else ()
    skipped = (
        {name for name in names[:_MOST_SKIPPED] if type(name) is str} if isinstance(names, list | tuple) else set()
    )
    for group in ("_parameters", "_buffers", "_modules"):
        members = attributes.get(group)
        if isinstance(members, dict):
            yield from ((name, None if name in skipped else member) for name, member in members.items())


def _scripted_items(
    attributes: Mapping[str | int, Any], declared: Collection[str] | None
) -> Iterable[tuple[str | int, Any]]:
    for name, member in attributes.items():
        is_module = isinstance(member, Instance) and member.maker.module.startswith("__torch__")
        is_saved = type(member) is View and (declared is None or name in declared)
        yield name, member if is_module or is_saved else None


def _scalar(value: Any) -> Plain:
    """`value` is kept where JSON and a comparison can take it."""
    usable = type(value) in (bool, float, str) or (type(value) is int and value.bit_length() < 128)
    return Plain("None" if value is None else type(value).__name__, describe(value), value if usable else None)
