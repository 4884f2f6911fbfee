"""One file's pickles: the records that stand for their calls, and the verdict on what they would have run."""

import io
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

from weightlint.formats import limits
from weightlint.formats.checkpoint import Checkpoint, Format, Layout, Node, Sharding, Storage, Tensor
from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.formats.pickles import arrays, dtensors, machine, safety, tensors, weights_only
from weightlint.formats.pickles.nodes import Declared, TreeBuilder
from weightlint.formats.pickles.objects import (
    Global,
    Instance,
    OrderedDict,
    Span,
    Stored,
    View,
    as_bytes,
    as_key,
    describe,
)
from weightlint.formats.source import Fault, Source, corrupt
from weightlint.wording import listed, quoted

#: What unpickling calls on an object. A state that replaces one of these gets its replacement called.
_HOOKS = ("__setstate__", "__setitem__", "append", "extend", "keys")
_NAME_LIMIT = 500
_MOST_ARGUMENTS = 16
_MOST_DEEDS = 100
_UNKNOWN, _GETATTR = Global("builtins", "object"), Global("builtins", "getattr")
_CALLABLE_MAKERS = (_GETATTR, Global("functools", "partial"))


class Reading:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.opcodes: set[bytes] = set()
        self.steps = 0
        #: What stands for a dict's key.
        self.key: Callable[[Any], Any] = as_key
        self.spans: dict[int, Span] = {}
        #: Each run of numbers in the pickles, known once their tree is built.
        self.stored: list[Tensor] = []
        self._arrays: list[Instance] = []
        #: The storages inside tensors that are not dense, which the tree shows as unread.
        self._inner: set[str | None] = set()
        self._is_in_place = True
        #: By key.
        self.storages: dict[str | None, Stored] = {}
        #: The tensors and storages that a tar file lists apart from its pickle, by key.
        self.outside: dict[str, Any] = {}
        #: What would stop `weights_only=True` whatever is allowed.
        self.obstacle: str | None = None
        #: The largest that a DTensor has.
        self._mesh: dtensors.Mesh | None = None
        self._devices: set[str] = set()
        #: All that would have to be allowed, in order.
        self._needed: dict[Global, None] = {}
        #: The makers of the objects whose state has been set.
        self._built: set[Global] = set()
        #: For each global that has been judged as a callable, what stands in for it.
        self._judged: dict[Global, Callable[..., Any] | None] = {}
        #: What the pickle would do that it should not, by the name to blame.
        self._deeds: dict[str, str] = {}
        self._stand_ins: dict[tuple[str, str], Callable[..., Any]] = {
            **tensors.REBUILDERS,
            _GETATTR: self._getattr,
            ("collections", "OrderedDict"): self._ordered_dict,
            ("copyreg", "_reconstructor"): self._reconstruct,
            ("copyreg", "__newobj__"): lambda kind, *arguments: self.create(kind, arguments),
            ("copyreg", "__newobj_ex__"): lambda kind, arguments, _: self.create(kind, arguments),
            ("dill._dill", "_load_type"): lambda name: self._look_up("builtins", name),
            ("numpy", "dtype"): self._numpy_dtype,
            ("torch._tensor", "_rebuild_from_type"): self._subclass,
            ("torch._tensor", "_rebuild_from_type_v2"): self._subclass,
            ("torch.storage", "_load_from_bytes"): self._inner_storage,
        }

    def load(self, file: BinaryIO, end: int) -> Any:
        self._is_in_place = self._is_in_place and file is self.source.file
        try:
            return machine.load(file, end, self)
        finally:
            if self._deeds:  # Also from a pickle that breaks off: the call comes first.
                deeds = listed(sorted(self._deeds.values(), key=lambda deed: not deed.startswith("calls")))
                remedy = "Do not load it with `weights_only=False` or `pickle`. Get a `.safetensors` of it instead."
                danger = Fault("unsafe-pickle", f"would run code when loaded: its pickle {deeds}. {remedy}")
                self.source.faults[danger.code] = danger

    def tree(self, value: Any, storages: Mapping[str | None, Storage], declared: Declared = lambda _: None) -> Node:
        """A pickle's value as a tree. Every storage and array is noted in `stored`, whether the tree has it or not."""
        inline = arrays.InlineData(self.source.location, self.spans, self._is_in_place)
        for key, stored in self.storages.items():
            if key not in self._inner:
                shape = (stored.size // ITEM_SIZES[stored.dtype],)
                layout: Layout = "quantized" if stored.dtype.startswith("q") else "dense"
                self.stored.append(Tensor(stored.dtype, shape, storages.get(key), layout=layout))
        for array in self._arrays:
            if (leaf := arrays.leaf(array, inline)) and leaf.content:
                self.stored.append(leaf.content)
        return TreeBuilder(storages, inline, declared).build(value)

    def checkpoint(self, kind: Format, root: Node | None) -> Checkpoint:
        refused = [named for named in self._needed if str(named) not in weights_only.ALLOWED]
        obstacle = weights_only.obstacle(refused, self.opcodes) or self.obstacle
        if kind == "torchscript":
            refused, obstacle = [], kind
            self.source.report(weights_only.SCRIPTED)
        elif (refused or obstacle) and not self._deeds:
            self.source.report(weights_only.refusal(refused, obstacle))
        return Checkpoint(
            self.source.path,
            kind,
            root,
            stored=tuple(self.stored),
            refused_globals=tuple(map(str, refused)),
            loads_once_allowed=obstacle is None,
            devices=frozenset(self._devices),
            sharding=Sharding("DTensor", self._mesh.size, rank=self._mesh.rank) if self._mesh else None,
        )

    def find(self, module: Any, name: Any) -> Global:
        named = self._look_up(module, name)
        self._needed[named] = None
        return named

    def call(self, function: Any, arguments: Any) -> Any:
        if type(arguments) is not tuple:
            arguments = (arguments,)
        if type(function) is not Global:
            if not isinstance(function, Instance):
                raise TypeError("not callable")
            self._blame("calls the result of", describe(function))
            return Instance(_UNKNOWN, arguments)
        try:
            stand_in = self._judged[function]
        except KeyError:
            stand_in = self._judge(function, arguments)
        if stand_in is not None:
            try:
                result = stand_in(*arguments[:_MOST_ARGUMENTS])
                if type(result) is View and result.layout != "dense":
                    self._note_inner_storages(arguments)
                return result
            except (TypeError, ValueError, LookupError, AttributeError):
                self.source.report(corrupt(f"its pickle gives {quoted(function)} arguments that do not fit together"))
        instance = Instance(function, arguments)
        if arrays.is_array(instance):
            self._arrays.append(instance)
        return instance

    def create(self, kind: Any, arguments: Any) -> Any:
        if type(kind) is not Global:  # Whatever computed the class has been judged.
            return Instance(_UNKNOWN, arguments if type(arguments) is tuple else ())
        self._needed[kind] = None  # A nested class comes from `getattr`, and not from `find`.
        if kind in self._stand_ins or safety.is_unsafe_to_create(kind):
            return self.call(kind, arguments)
        return Instance(kind, arguments if type(arguments) is tuple else ())

    def build(self, target: Any, state: Any) -> None:
        self._changing(target).state = state
        if isinstance(target, Instance) and target.maker not in self._built:
            self._need_class_of(target)
        for attributes in state if type(state) is tuple and len(state) == 2 else (state,):
            for hook in map(attributes.get, _HOOKS) if isinstance(attributes, dict) else ():
                if isinstance(hook, Instance) and hook.maker in _CALLABLE_MAKERS and hook.arguments:
                    hook = hook.arguments[0]
                if type(hook) is Global and safety.is_unsafe_to_call(hook):
                    self._blame("calls", hook)

    def fill(self, target: Any) -> Instance:
        instance = self._changing(target)
        self.obstacle = f"torch never fills a {quoted(instance.type_name)} in that mode"
        return instance

    def persistent(self, identity: Any) -> Any:
        try:
            if type(identity) in (str, int):
                return self.outside[str(identity)]
            if identity[0] == "module" or type(identity[0]) is Global:  # A class with its source, in an old file.
                self.obstacle = "it holds the source of a class"
                return identity[identity[0] == "module"]
            _, kind, key, device, *size = identity[:6]
            stored = tensors.storage(kind, key, *size)
            self._devices.add(device if type(device) is str else "cpu")
            self.storages.setdefault(stored.key, stored)
            return stored
        except (TypeError, ValueError, LookupError):
            self.source.report(corrupt(f"its pickle refers to {quoted(describe(identity))}, which is no storage"))
            return None

    def _note_inner_storages(self, arguments: tuple[Any, ...]) -> None:
        inner = list(tensors.storages_in(arguments))
        self._spend(len(inner))
        self._inner.update(stored.key for stored in inner if stored)

    def _blame(self, verb: str, what: Global | str, arguments: tuple[Any, ...] = ()) -> None:
        if len(self._deeds) < _MOST_DEEDS:
            is_os = isinstance(what, Global) and what.module in ("posix", "nt")
            alias = f" ({quoted('os.' + str(what).partition('.')[2])})" if is_os else ""
            given = f" with {quoted(describe(arguments[0]), 100)}" if arguments else ""
            self._deeds[str(what)] = f"{verb} {quoted(what)}{alias}{given}"

    def _look_up(self, module: Any, name: Any) -> Global:
        if isinstance(module, Instance) or isinstance(name, Instance):
            self._blame("imports a name that it computes,", f"{describe(module)}.{describe(name)}")
            return _UNKNOWN
        if type(module) is not str or type(name) is not str:
            raise TypeError("not a name")
        module, name = NAME_MAPPING.get((module, name)) or (IMPORT_MAPPING.get(module, module), name)
        named = Global(module[:_NAME_LIMIT], name[-_NAME_LIMIT:])
        if named not in self._needed and str(named) not in self._deeds and safety.is_unsafe_to_name(named):
            self._blame("imports", named)
        return named

    def _judge(self, function: Global, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
        self._needed[function] = None
        if safety.is_harmless_with(function, arguments):
            return None
        if str(function) in self._deeds or safety.is_unsafe_to_call(function):
            self._blame("calls", function, arguments)
        return self._judged.setdefault(function, self._stand_ins.get(function))

    def _need_class_of(self, instance: Instance) -> None:
        self._built.add(instance.maker)
        if kind := weights_only.class_of(instance):
            self._needed[kind] = None
        else:
            self.obstacle = f"it does not name the class that {quoted(instance.maker)} returns"

    def _changing(self, target: Any) -> Instance:
        """What is put into anything but an object, such as an OrderedDict's `_metadata`, is dropped."""
        if type(target) is Global:
            self._blame("changes", target)
        return target if isinstance(target, Instance) else Instance(_UNKNOWN)

    def _getattr(self, owner: Any, name: Any, *_: Any) -> Any:
        """Ordinary for a nested class, a method or an enum's member; also the way to any function."""
        if type(owner) is Global:
            return self._look_up(owner.module, f"{owner.name}.{name}" if type(name) is str else name)
        if type(name) is not str or name.startswith("__"):
            self._blame("calls", _GETATTR, (name,))
        return Instance(_GETATTR, (owner, name))

    def _ordered_dict(self, pairs: Any = ()) -> OrderedDict:
        if not pairs:
            return OrderedDict()
        self._spend(len(pairs))
        return OrderedDict(pairs if isinstance(pairs, dict) else ((as_key(key), value) for key, value in pairs))

    def _reconstruct(self, kind: Any, base: Any, state: Any) -> Any:
        """How protocols 0 and 1 create an object."""
        self.create(base, (state,))
        return self.create(kind, () if state is None else (state,))

    def _numpy_dtype(self, *arguments: Any) -> Instance:
        dtype = Instance(Global("numpy", "dtype"), arguments)
        self._needed[weights_only.dtype_class(arrays.dtype_name(dtype))] = None
        return dtype

    def _subclass(self, rebuild: Any, _kind: Any, arguments: Any, state: Any) -> Any:
        result = self.call(rebuild, arguments)
        return self._dtensor(result, state) if type(result) is View and result.layout == "sharded" else result

    def _dtensor(self, whole: View, state: Any) -> View:
        """With the pieces that this rank holds, unless its mesh or placements are of a kind that is not known."""
        try:
            attributes = dtensors.attributes_of(state)
            self._inner.update(stored.key for stored in dtensors.bookkeeping(attributes))
            mesh = dtensors.mesh_of(attributes)
            if self._mesh is None or mesh.size > self._mesh.size:
                self._mesh = mesh
            self._spend(dtensors.steps_for(attributes))
            return whole._replace(pieces=dtensors.pieces_of(whole, attributes, mesh))
        except dtensors.NONSENSE:
            return whole

    def _inner_storage(self, content: Any) -> Any:
        """`pickle.dump` saves each storage as a whole legacy file, which torch then loads without any guard."""
        inner, file = Reading(self.source), io.BytesIO()
        inner.steps = self.steps
        try:
            file = io.BytesIO(data := as_bytes(content))
            stored = [machine.load(file, len(data), inner) for _ in range(5)][3]
        except (ValueError, Fault, machine.Ended):
            stored = None
        self._deeds.update(inner._deeds)
        self._spend(inner.steps - self.steps + max(file.tell(), 100))
        if type(stored) is Stored:
            return stored._replace(key=None)
        if not inner._deeds:
            self._blame("hides a second pickle in", "torch.storage._load_from_bytes")
        return None

    def _spend(self, steps: int) -> None:
        """For one opcode that does the work of many, since it can be repeated on a shared value."""
        self.steps += steps
        limits.OPCODES.check(self.steps)
