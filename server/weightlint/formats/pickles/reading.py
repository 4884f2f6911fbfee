"""One file's pickles: the records that stand for their calls, and the verdict on what they would have run."""

import io
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections.abc import Callable
from typing import Any, BinaryIO

from weightlint.formats import limits
from weightlint.formats.checkpoint import Checkpoint, Format, Node
from weightlint.formats.pickles import machine, safety, tensors, weights_only
from weightlint.formats.pickles.objects import Global, Instance, OrderedDict, Stored, as_bytes, as_key, describe
from weightlint.formats.source import Fault, Source, corrupt
from weightlint.wording import listed, quoted

#: What the unpickler itself calls on an object. A state that replaces one of them gets it called.
_HOOKS = ("__setstate__", "__setitem__", "__reduce_ex__", "__class__", "append", "extend")
_NAME_LIMIT = 500
_UNKNOWN = Global("builtins", "object")


class Reading:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.opcodes: set[bytes] = set()
        self.steps = 0
        #: By key.
        self.storages: dict[str | None, Stored] = {}
        #: The tensors and storages that an old tar file lists apart, by key.
        self.outside: dict[str, Any] = {}
        self._devices: set[str] = set()
        self._named: dict[Global, None] = {}
        #: For each global that was called, what stands in for it.
        self._stand_ins: dict[Global, Callable[..., Any] | None] = {}
        #: What the pickle would do that it should not, by the name to blame.
        self._unsafe: dict[str, str] = {}
        self._obstacle: str | None = None
        self._special: dict[tuple[str, str], Callable[..., Any]] = {
            ("builtins", "getattr"): self._getattr,
            ("collections", "OrderedDict"): self._ordered_dict,
            ("copyreg", "_reconstructor"): lambda kind, base, state: self._reconstruct(kind, base, state),
            ("copyreg", "__newobj__"): lambda kind, *arguments: self.create(kind, arguments),
            ("copyreg", "__newobj_ex__"): lambda kind, arguments, _: self.create(kind, arguments),
            ("dill._dill", "_load_type"): lambda name: self.find(
                "types" if name.endswith("Type") else "builtins", name
            ),
            ("torch._tensor", "_rebuild_from_type"): self._subclass,
            ("torch._tensor", "_rebuild_from_type_v2"): self._subclass,
            ("torch.storage", "_load_from_bytes"): self._inner_storage,
        }

    def load(self, file: BinaryIO, end: int) -> Any:
        try:
            return machine.load(file, end, self)
        finally:
            if self._unsafe:  # Also from a pickle that breaks off: the call comes first.
                self.source.faults["unsafe-pickle"] = self._danger()

    def checkpoint(self, kind: Format, root: Node | None) -> Checkpoint:
        refused = [named for named in self._named if str(named) not in weights_only.ALLOWED]
        obstacle = self._obstacle
        if any(named.module in weights_only.BLOCKED_MODULES for named in refused):
            obstacle = "torch never allows names from `os` or `sys`"
        if not self.opcodes <= weights_only.OPCODES:
            obstacle = "it was saved with a `pickle_protocol` other than 2"
        if kind == "torchscript":
            refused, obstacle = [], "TorchScript"
            advice = "is a TorchScript archive, which `torch.load` refuses by default. Load it with `torch.jit.load`."
            self.source.report(Fault("weights-only-fails", advice))
        elif (refused or obstacle) and not self._unsafe:
            self.source.report(weights_only.refusal(refused, obstacle))
        return Checkpoint(
            self.source.path,
            kind,
            root,
            refused_globals=tuple(map(str, refused)),
            loads_once_allowed=obstacle is None,
            devices=frozenset(self._devices),
        )

    def _danger(self) -> Fault:
        deeds = listed(sorted(self._unsafe.values(), key=lambda deed: not deed.startswith("calls")))
        remedy = "Do not load it with `weights_only=False` or `pickle`. Get a `.safetensors` of it instead."
        return Fault("unsafe-pickle", f"would run code when loaded: its pickle {deeds}. {remedy}")

    def _blame(self, verb: str, named: Global, arguments: tuple[Any, ...] = ()) -> None:
        if len(self._unsafe) < 100:
            alias = f" ({quoted('os.' + named.name)})" if named.module in ("posix", "nt") else ""
            given = f" with {quoted(describe(arguments[0]), 100)}" if arguments else ""
            self._unsafe[str(named)] = f"{verb} {quoted(named)}{alias}{given}"

    def find(self, module: str, name: str) -> Global:
        named = self._look_up(module, name)
        self._named[named] = None
        return named

    def _look_up(self, module: str, name: str) -> Global:
        if type(module) is not str or type(name) is not str:
            self._unsafe[""] = "computes the name of what it imports"
            return _UNKNOWN
        module, name = NAME_MAPPING.get((module, name)) or (IMPORT_MAPPING.get(module, module), name)
        named = Global(module[:_NAME_LIMIT], name[-_NAME_LIMIT:])
        if named not in self._named and str(named) not in self._unsafe and safety.is_unsafe_to_name(named):
            self._blame("imports", named)
        return named

    def call(self, function: Any, arguments: Any) -> Any:
        if type(arguments) is not tuple:
            arguments = (arguments,)
        if type(function) is not Global:
            self._unsafe[describe(function)] = f"calls the result of {quoted(describe(function), 100)}"
            return Instance(_UNKNOWN, arguments)
        try:
            stand_in = self._stand_ins[function]
        except KeyError:
            if str(function) in self._unsafe or safety.is_unsafe_to_call(function):
                self._blame("calls", function, arguments)
            stand_in = self._stand_ins[function] = self._special.get(function) or tensors.REBUILDERS.get(function)
        if stand_in is not None:
            try:
                return stand_in(*arguments[:16])
            except (TypeError, ValueError, LookupError, AttributeError):
                self.source.report(corrupt(f"its pickle gives {quoted(function)} arguments that do not fit together"))
        return Instance(function, arguments)

    def create(self, kind: Any, arguments: Any) -> Any:
        """Only a class has `__new__`, so a name in lower case is no function here."""
        if type(kind) is not Global:
            return Instance(_UNKNOWN, (kind,))
        if safety.is_standard(kind) or kind in tensors.REBUILDERS or str(kind) in self._unsafe:
            return self.call(kind, arguments)
        return Instance(kind, arguments if type(arguments) is tuple else ())

    def build(self, target: Any, state: Any) -> None:
        holder = target if isinstance(target, Instance) else Instance(_UNKNOWN)
        holder.state = state
        if type(target) is Global:
            self._blame("changes", target)
        for attributes in state if type(state) is tuple and len(state) == 2 else (state,):
            for hook in _HOOKS if isinstance(attributes, dict) else ():
                if type(replacement := attributes.get(hook)) is Global or (isinstance(replacement, Instance) and hook.startswith("__")):
                    self.call(replacement, ())

    def fill(self, target: Any) -> Instance:
        if type(target) is Global:
            self._blame("changes", target)
        if not isinstance(target, Instance):
            return Instance(_UNKNOWN)
        self._obstacle = f"torch never fills a {quoted(target.type_name)} in that mode"
        return target

    def persistent(self, identity: Any) -> Any:
        try:
            if type(identity) in (str, int):
                return self.outside[str(identity)]
            if identity[0] == "module":  # A class with its source, in a legacy file.
                self._obstacle = "it holds the source of a class"
                return identity[1]
            _, kind, key, device, *size = identity[:6]
            stored = tensors.storage(kind, key, *size)
            self._devices.add(device if type(device) is str else "cpu")
            self.storages.setdefault(stored.key, stored)
            return stored
        except (TypeError, ValueError, LookupError):
            self.source.report(corrupt(f"its pickle refers to {quoted(describe(identity))}, which is no storage"))
            return None

    def _getattr(self, owner: Any, name: Any, *_: Any) -> Any:
        """Ordinary for a nested class, a method or an enum's member; also the way to any function."""
        if type(owner) is Global:
            return self._look_up(owner.module, f"{owner.name}.{name}" if type(name) is str else name)
        if type(name) is not str or name.startswith("__"):
            self._blame("calls", Global("builtins", "getattr"), (name,))
        return Instance(Global("builtins", "getattr"), (owner, name))

    def _ordered_dict(self, pairs: Any = ()) -> OrderedDict:
        if not pairs:
            return OrderedDict()
        self.steps += len(pairs)
        limits.OPCODES.check(self.steps)
        return OrderedDict(pairs if isinstance(pairs, dict) else ((as_key(key), value) for key, value in pairs))

    def _reconstruct(self, kind: Any, base: Any, state: Any) -> Any:
        """How protocols 0 and 1 create an object."""
        self.create(base, (state,))
        return self.create(kind, () if state is None else (state,))

    def _subclass(self, rebuild: Any, _kind: Any, arguments: Any, _state: Any) -> Any:
        return self.call(rebuild, arguments)

    def _inner_storage(self, content: Any) -> Any:
        """`pickle.dump` saves each storage as a whole legacy file, which torch then loads without any guard."""
        inner, known = Reading(self.source), self._unsafe
        inner.steps = self.steps + 100
        try:
            file = io.BytesIO(data := as_bytes(content))
            inner.steps += len(data[:4096])
            limits.OPCODES.check(inner.steps)
            stored = [machine.load(file, len(data), inner) for _ in range(5)][3]
        except (ValueError, Fault, machine.Ended):
            stored = None
        self.steps = inner.steps
        known.update(inner._unsafe)
        if type(stored) is Stored:
            return stored._replace(key=None)
        if not inner._unsafe:
            self._blame("hides a second pickle in", Global("torch.storage", "_load_from_bytes"))
        return None
