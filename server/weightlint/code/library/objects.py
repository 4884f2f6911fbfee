"""Making, copying and looking into objects: `getattr`, `isinstance`, dataclasses, `copy`."""

import copy
from enum import Enum

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Attributes,
    Class,
    Const,
    Container,
    Dict,
    External,
    Inside,
    Instance,
    List,
    Scope,
    Super,
    Value,
    Weight,
)
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.knowledge import as_guess, known, part_of
from weightlint.code.evaluate.access import find_attribute, set_attribute
from weightlint.code.evaluate.calls import invoke
from weightlint.code.evaluate.classes import prepared
from weightlint.code.models.networks import WRAPPER_SLOTS, Network, Part, child_slot
from weightlint.code.state.run import Run
from weightlint.code.state.table import Call, knows

#: The names of the types that each kind of value is an instance of.
_MAPPINGS = {"dict", "Mapping", "MutableMapping"}
_BUILTIN_TYPES = _MAPPINGS | {
    "str",
    "int",
    "float",
    "bool",
    "bytes",
    "list",
    "tuple",
    "set",
    "Path",
    "PathLike",
    "Tensor",
}
_WRAPPERS = {"DataParallel", "DistributedDataParallel", "OptimizedModule", "PeftModel"}


@knows("super")
def _super(call: Call) -> Value:
    frame = call.frame
    if len(call.args) == 2 and isinstance(call.args[0], Class):
        return Super(call.args[1], call.args[0])
    if frame.function and frame.function.owner and (parameters := frame.function.node.args.args):
        return Super(frame.scope.slots.get(parameters[0].arg, UNKNOWN), frame.function.owner)
    return UNKNOWN


@knows("object.__init__ object.__post_init__ object.__init_subclass__")
def _object_init(call: Call) -> Value | None:
    escape(*call.values[1:])
    return NONE


@knows("getattr hasattr")
def _getattr(call: Call) -> Value:
    owner, name = call.get(0), call.get(1)
    if not isinstance(known(name), str):
        return part_of(owner) if call.name == "getattr" else UNKNOWN
    if isinstance(owner, List) or (isinstance(owner, Dict) and not owner.is_config):
        return UNKNOWN
    if isinstance(owner, Instance) and owner.may_be_wrapped and known(name) in WRAPPER_SLOTS:
        return UNKNOWN if call.name == "hasattr" else owner
    found = find_attribute(call.frame, call.node, owner, known(name))
    # A pretrained model, or a library's object, answers to every name.
    if (isinstance(found, Part) and (call.name == "hasattr" or len(call.args) > 2)) or (
        isinstance(found, External) and (call.name == "hasattr" or found.receiver)
    ):
        return _absent_wrapper(call, owner, known(name))
    if call.name == "getattr":
        return as_guess(found or call.get(2), name.guessed)
    return UNKNOWN if found is UNKNOWN or isinstance(found, Inside) else Const(bool(found), guessed=name.guessed)


def _absent_wrapper(call: Call, owner: Value, name: str) -> Value:
    if isinstance(owner, Part) and name in WRAPPER_SLOTS:
        del owner.slots[name]
        return Const(False) if call.name == "hasattr" else call.get(2)
    return UNKNOWN if call.name == "hasattr" else part_of(owner)


@knows("setattr delattr torch.nn.Module.add_module torch.nn.Module.register_module object.__setattr__")
def _setattr(call: Call) -> Value:
    owner, name = call.get(0), call.get(1, "name")
    if isinstance(known(name), str) and isinstance(owner, Container | Class):
        owner.guessed |= name.guessed
        set_attribute(call.frame, owner, known(name), None if call.name == "delattr" else call.get(2, "module"))
        if call.name.endswith("_module") and isinstance(owner, Network):
            call.run.heap.write(owner, child_slot(known(name)), NONE)
    else:
        escape(owner, call.get(2))
    return NONE


@knows("vars")
def _vars(call: Call) -> Value:
    owner = call.get(0)
    return Attributes(owner) if isinstance(owner, Instance) and not isinstance(owner, Network) else part_of(owner)


@knows("isinstance")
def _isinstance(call: Call) -> Value:
    value, kinds = call.get(0), call.get(1)
    verdicts = [_is_a(call, value, kind) for kind in (kinds.items if isinstance(kinds, List) else [kinds])]
    if not any(verdicts) and None in verdicts:
        return UNKNOWN
    return Const(any(verdicts), guessed=isinstance(value, Const) and value.guessed)


def _is_a(call: Call, value: Value, kind: Value) -> bool | None:
    if isinstance(kind, Class):
        if isinstance(value, Instance) and value.cls:
            prepared(call.run, value.cls)
            return kind in value.cls.lineage
        if isinstance(value, Const) and isinstance(value.value, Enum):
            return type(value.value) is kind.enum or None
        return False if isinstance(value, Const | Weight | Network) else None
    if not isinstance(kind, External):
        return None
    name = kind.name.rpartition(".")[2]
    is_module = kind.name.startswith(("torch.nn.", "peft.")) and name != "Parameter"
    if isinstance(value, Network):
        if name == "Module" or value.kind.endswith(f".{name}"):
            return True
        if name in _WRAPPERS and value.may_be_wrapped:
            return None
        is_exact = name in _WRAPPERS or (is_module and not value.partial and not isinstance(value, Part))
        return False if is_exact or name in _BUILTIN_TYPES else None
    if isinstance(value, Const):
        names = {one.__name__ for one in type(value.value).__mro__}
        names |= {"PathLike"} if "PurePath" in names else set()
    elif isinstance(value, Dict) and not value.open and not value.is_config:
        names = _MAPPINGS
    elif isinstance(value, List) and not value.load:
        names = {value.kind.__name__}
    elif isinstance(value, Weight):
        names = {"Tensor"}
    else:
        return None
    return name in names or (False if name in _BUILTIN_TYPES or is_module else None)


@knows("types.SimpleNamespace argparse.Namespace")
def _namespace(call: Call) -> Value:
    namespace = Instance("object", dict(call.kwargs))
    namespace.guessed = not call.complete
    return namespace


@knows("dataclasses.field")
def _field(call: Call) -> Value:
    factory = call.kwargs.get("default_factory")
    return invoke(factory, call.passing()) if factory else call.get(None, "default")


@knows("dataclasses.asdict")
def _asdict(call: Call) -> Value:
    owner = call.get(0)
    return as_guess(Dict(dict(owner.slots)), owner.guessed) if isinstance(owner, Instance) else UNKNOWN


@knows("copy.copy dict.copy list.copy dataclasses.replace")
def _copy(call: Call) -> Value:
    result = _shallow(call.get(0))
    if isinstance(result, Instance):
        result.slots |= call.kwargs
    return result


@knows("copy.deepcopy")
def _deepcopy(call: Call) -> Value:
    return deep_copy(call.run, call.get(0))


def deep_copy(run: Run, original: Value) -> Value:
    copies: dict[Value, Value] = {}

    def duplicate(value: Value) -> Value:
        if isinstance(value, Container) and not isinstance(value, Scope) and value not in copies:
            run.steps += len(value.slots)
            twin = copies[value] = _shallow(value)
            assert isinstance(twin, Container)
            twin.slots = {key: duplicate(one) for key, one in twin.slots.items()}
            if isinstance(twin, Part):
                twin.holder = copies.get(twin.holder, twin.holder)
        elif isinstance(value, Weight) and value not in copies:
            copies[value] = copy.copy(value)
        return copies.get(value, value)

    return duplicate(original)


def _shallow(value: Value) -> Value:
    if not isinstance(value, Container):
        return value
    slots = dict(value.slots)
    twin = copy.copy(value)
    Container.__init__(twin, slots)
    return twin
