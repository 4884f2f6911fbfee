"""`isinstance`. Throughout, None means that the answer is not known."""

from enum import Enum

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Class,
    Const,
    Dict,
    External,
    Instance,
    List,
    Value,
    Weight,
)
from weightlint.code.evaluate.classes import members_of
from weightlint.code.models.networks import Network, Part
from weightlint.code.state.call import Call
from weightlint.code.state.run import Run
from weightlint.code.state.table import knows

_MAPPINGS = {"dict", "Mapping", "MutableMapping"}
#: A value whose own types are known is surely none of these others.
_COMMON_TYPES = {
    *_MAPPINGS,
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


@knows("isinstance")
def _isinstance(call: Call) -> Value:
    value, given = call.get(0), call.get(1)
    kinds = given.items if isinstance(given, List) else [given]
    verdicts = [_is_instance(call.run, value, kind) for kind in kinds]
    if not any(verdicts) and None in verdicts:
        return UNKNOWN
    return Const(any(verdicts), guessed=isinstance(value, Const) and value.guessed)


def _is_instance(run: Run, value: Value, kind: Value) -> bool | None:
    if isinstance(kind, Class):
        return _is_of_own_class(run, value, kind)
    if not isinstance(kind, External):
        return None
    name = kind.name.rpartition(".")[2]
    is_module_class = kind.name.startswith(("torch.nn.", "peft.")) and name != "Parameter"
    if isinstance(value, Network):
        return _is_network_a(value, name, is_module_class)
    own_types = _type_names(value)
    if own_types is None:
        return None
    if name in own_types:
        return True
    if name in _COMMON_TYPES or is_module_class:
        return False
    return None


def _is_of_own_class(run: Run, value: Value, cls: Class) -> bool | None:
    if isinstance(value, Instance) and value.cls:
        members_of(run, value.cls)
        return cls in value.cls.lineage
    if isinstance(value, Const) and isinstance(value.value, Enum):
        return type(value.value) is cls.enum or None
    if isinstance(value, Const | Weight | Network):
        return False
    return None


def _is_network_a(network: Network, name: str, is_module_class: bool) -> bool | None:
    if name == "Module" or network.kind.endswith(f".{name}"):
        return True
    if name in _WRAPPERS and network.may_be_wrapped:
        return None
    has_unknown_bases = network.partial or isinstance(network, Part)
    if name in _WRAPPERS or name in _COMMON_TYPES or (is_module_class and not has_unknown_bases):
        return False
    return None


def _type_names(value: Value) -> set[str] | None:
    """The last names of the types that the value is an instance of."""
    if isinstance(value, Const):
        names = {kind.__name__ for kind in type(value.value).__mro__}
        if "PurePath" in names:
            names.add("PathLike")
        return names
    if isinstance(value, Dict) and not value.open and not value.is_config:
        return _MAPPINGS
    if isinstance(value, List) and not value.load:
        return {value.kind.__name__}
    if isinstance(value, Weight):
        return {"Tensor"}
    return None
