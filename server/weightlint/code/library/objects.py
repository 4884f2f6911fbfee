"""Making objects and looking into them: `super`, `getattr`, `vars`, namespaces and dataclasses."""

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Attributes,
    Class,
    Const,
    Container,
    Dict,
    External,
    Globals,
    Inside,
    Instance,
    List,
    ModuleScope,
    Super,
    Value,
)
from weightlint.code.domain.knowledge import as_guess, known, part_of
from weightlint.code.evaluate.access import find_attribute, is_module, named_global
from weightlint.code.evaluate.assignment import set_attribute
from weightlint.code.evaluate.calls import invoke
from weightlint.code.models.networks import WRAPPER_SLOTS, Network, Part, child_slot
from weightlint.code.state.call import Call
from weightlint.code.state.table import knows


@knows("super")
def _super(call: Call) -> Value:
    if len(call.args) == 2 and isinstance(call.args[0], Class):
        return Super(call.args[1], call.args[0])
    method = call.frame.function
    if not (method and method.owner and method.node.args.args):
        return UNKNOWN
    receiver_name = method.node.args.args[0].arg
    return Super(call.frame.scope.slots.get(receiver_name, UNKNOWN), method.owner)


@knows("object.__init__ object.__post_init__ object.__init_subclass__")
def _object_init(call: Call) -> Value:
    call.heap.escape(*call.values[1:])
    return NONE


@knows("getattr")
def _getattr(call: Call) -> Value:
    owner, name, default = call.get(0), known(call.get(1)), call.get(2)
    if not isinstance(name, str):
        return part_of(owner)
    if _is_plain_collection(owner):
        return UNKNOWN
    if isinstance(owner, ModuleScope):
        return named_global(call.frame, owner, call.get(1))
    if _may_be_in_wrapper(owner, name):
        return owner
    has_default = len(call.args) > 2
    if has_default and _lacks_wrapper(owner, name):
        return default
    value = find_attribute(call.frame, call.node, owner, name)
    # A pretrained model, or a library's object, answers to every name.
    if (isinstance(value, Part) and has_default) or (isinstance(value, External) and value.receiver):
        return part_of(owner)
    return call.heap.as_guess(value or default, call.get(1).guessed)


@knows("hasattr")
def _hasattr(call: Call) -> Value:
    owner, name = call.get(0), known(call.get(1))
    if not isinstance(name, str) or _is_plain_collection(owner) or _may_be_in_wrapper(owner, name):
        return UNKNOWN
    if _lacks_wrapper(owner, name):
        return Const(False)
    value = find_attribute(call.frame, call.node, owner, name)
    if value is UNKNOWN or isinstance(value, Part | External | Inside):
        return UNKNOWN
    return Const(value is not None, guessed=call.get(1).guessed)


def _is_plain_collection(value: Value) -> bool:
    return isinstance(value, List) or (isinstance(value, Dict) and not value.is_config)


def _may_be_in_wrapper(owner: Value, name: str) -> bool:
    return isinstance(owner, Instance) and owner.may_be_wrapped and name in WRAPPER_SLOTS


def _lacks_wrapper(owner: Value, name: str) -> bool:
    """Code asks a pretrained model for `module` to learn whether it is wrapped."""
    return isinstance(owner, Part) and name in WRAPPER_SLOTS and isinstance(owner.slots.get(name), Part | None)


@knows("setattr object.__setattr__")
def _setattr(call: Call) -> Value:
    _set_named(call, call.get(2))
    return NONE


@knows("delattr")
def _delattr(call: Call) -> Value:
    _set_named(call, None)
    return NONE


@knows("torch.nn.Module.add_module torch.nn.Module.register_module")
def _add_module(call: Call) -> Value:
    """The name is a child's from now on, even if the module is None."""
    network = call.get(0)
    name = _set_named(call, call.get(2, "module"))
    if name is not None and isinstance(network, Network):
        call.heap.write(network, child_slot(name), NONE)
    return NONE


def _set_named(call: Call, value: Value | None) -> str | None:
    """Sets or deletes the attribute that the second argument names. Gives that name if it is known."""
    owner, given_name = call.get(0), call.get(1, "name")
    name = known(given_name)
    if not isinstance(name, str) or not isinstance(owner, Container | Class):
        call.heap.escape(owner, value or UNKNOWN)
        return None
    call.heap.doubt(owner, given_name.guessed)
    set_attribute(call.frame, owner, name, value)
    return name


@knows("vars")
def _vars(call: Call) -> Value:
    owner = call.get(0)
    if isinstance(owner, Instance) and not isinstance(owner, Network):
        return Attributes(owner)
    if is_module(owner):
        return Globals(owner)
    return part_of(owner)


@knows("types.SimpleNamespace argparse.Namespace")
def _namespace(call: Call) -> Value:
    namespace = Instance("object", dict(call.kwargs))
    namespace.guessed = not call.complete
    return namespace


@knows("dataclasses.field")
def _field(call: Call) -> Value:
    if factory := call.kwargs.get("default_factory"):
        return invoke(factory, call.passing())
    return call.get(None, "default")


@knows("dataclasses.asdict")
def _asdict(call: Call) -> Value:
    owner = call.get(0)
    if not isinstance(owner, Instance):
        return UNKNOWN
    return as_guess(Dict(dict(owner.slots)), owner.guessed)
