"""The project's classes: their members and bases, and what kind of object each makes."""

import ast
import re
from contextlib import suppress

from weightlint.code.domain.abstract import Class, External, Function, Instance, Scope, Value
from weightlint.code.evaluate import enums
from weightlint.code.models.networks import Network
from weightlint.code.state import table
from weightlint.code.state.flow import Stop
from weightlint.code.state.frame import Frame
from weightlint.code.state.run import Run

#: Bases that add no attributes of their own.
PLAIN_BASES = {"object", "abc.ABC", "typing.Generic", "typing.NamedTuple", "huggingface_hub.PyTorchModelHubMixin"}
#: Bases whose subclasses have exactly the tensors that they register.
MODULE_BASES = {"Module", "Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict"}
#: Last names of foreign bases that are modules too, and have attributes that we do not know.
FOREIGN_MODULES = {"LightningModule", "PreTrainedModel", "ModelMixin"}
_BASES_WITHOUT_TENSORS = {*FOREIGN_MODULES, "GenerationMixin", "ConfigMixin"}
_ADDS_LAYER = re.compile(
    r"self\.(\w+ ?= ?(torch\.)?nn\.|add_module|register_parameter|register_buffer(?!.*persistent))"
)
_NOT_AN_ARGUMENT = re.compile("ClassVar|init=False")


def members_of(run: Run, cls: Class) -> Scope:
    """The class's own members. The first call runs its body, and fills in its bases."""
    if cls.members is None:
        cls.members = Scope(cls.scope)
        frame = Frame(run, cls.block, cls.members)
        _add_bases(frame, cls)
        _run_body(frame, cls)
    return cls.members


def _add_bases(frame: Frame, cls: Class) -> None:
    cls.lineage = [cls]
    for base in map(frame.evaluate, cls.node.bases):
        if isinstance(base, Class):
            members_of(frame.run, base)
            # As in Python, an ancestor that two bases share comes after both.
            earlier = [ancestor for ancestor in cls.lineage[1:] if ancestor not in base.lineage]
            cls.lineage = [cls, *earlier, *base.lineage]
            cls.foreign += base.foreign
        elif not (isinstance(base, External) and base.name in PLAIN_BASES):
            cls.foreign.append(base)


def _run_body(frame: Frame, cls: Class) -> None:
    heap, members = frame.run.heap, frame.scope
    mark = heap.mark()
    with suppress(Stop):
        frame.execute(cls.node.body)
    heap.make_permanent(mark)  # The body runs once, whichever branch asks first.
    for member in members.slots.values():
        if isinstance(member, Function) and member.scope is members:
            member.owner = cls
            member.scope = cls.scope
    enums.mirror(cls, members)


def find_member(run: Run, cls: Class, name: str, after: Class | None = None) -> Value | None:
    """A member of the class or of its bases in the project. `super` begins the search `after` some class."""
    members_of(run, cls)
    lineage = cls.lineage
    if after in lineage:
        lineage = lineage[lineage.index(after) + 1 :]
    for ancestor in lineage:
        if member := members_of(run, ancestor).slots.get(name):
            return member
    return None


def blank_instance(run: Run, cls: Class) -> Instance:
    """An object of the class, before its `__init__`."""
    members_of(run, cls)
    instance: Instance
    if any(map(_is_module, cls.foreign_names)):
        instance = _blank_network(run, cls)
    else:
        instance = Instance("object", cls=cls)
        instance.partial = bool(cls.foreign)
    if find_member(run, cls, "__getattr__") or find_member(run, cls, "__setattr__"):
        instance.partial = True
    return instance


def _blank_network(run: Run, cls: Class) -> Network:
    torch_bases = [base for base in cls.foreign_names if base.startswith("torch.nn.")]
    network = Network(next(iter(torch_bases), "torch.nn.Module"), cls=cls)
    network.partial = not all(map(_has_known_tensors, cls.foreign_names))
    other_bases = {base.rpartition(".")[2] for base in cls.foreign_names if not _has_known_tensors(base)}
    network.shows_all_tensors = bool(other_bases) and other_bases <= _BASES_WITHOUT_TENSORS
    network.loads_its_own_way = any(find_member(run, cls, name) for name in Network.LOADING_HOOKS)
    return network


def _is_module(base: str) -> bool:
    return base.startswith("torch.nn.") or base.rpartition(".")[2] in FOREIGN_MODULES


def _has_known_tensors(base: str) -> bool:
    if not base.startswith("torch.nn."):
        return False
    return base.removeprefix("torch.nn.") in MODULE_BASES or table.is_listed(f"{base}.__init__")


def field_names(cls: Class) -> list[str]:
    """A dataclass's fields, in the order of its constructor's parameters."""
    names = []
    for ancestor in reversed(cls.lineage):
        for statement in ancestor.node.body:
            if not (isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)):
                continue
            if not _NOT_AN_ARGUMENT.search(ancestor.block.source(statement)):
                names.append(statement.target.id)
    return list(dict.fromkeys(names))


def may_grow(cls: Class) -> bool:
    """`forward` is not followed, and some models make a layer only once they have seen an input."""
    for ancestor in cls.lineage:
        assert ancestor.members
        for name, member in ancestor.members.slots.items():
            if not isinstance(member, Function) or name == "__init__":
                continue
            if _ADDS_LAYER.search(member.block.source(member.node)):
                return True
    return False
