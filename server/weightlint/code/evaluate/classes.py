"""The project's classes: their members and bases, and what kind of object each makes."""

import re
from contextlib import suppress

from weightlint.code.domain.abstract import (
    Class,
    External,
    Function,
    Instance,
    Scope,
    Value,
)
from weightlint.code.evaluate import enums
from weightlint.code.models.networks import Network
from weightlint.code.state import table
from weightlint.code.state.run import Frame, Run, Stop

#: Bases that add no attributes of their own.
PLAIN_BASES = {"object", "abc.ABC", "typing.Generic", "typing.NamedTuple", "huggingface_hub.PyTorchModelHubMixin"}
#: Bases whose subclasses have exactly the tensors that they register.
MODULE_BASES = {"Module", "Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict"}
#: Last names of foreign bases that are modules too, and may hold more.
FOREIGN_MODULES = {"LightningModule", "PreTrainedModel", "ModelMixin"}
_ADDS_LAYER = re.compile(
    r"self\.(\w+ ?= ?(torch\.)?nn\.|add_module|register_parameter|register_buffer(?!.*persistent))"
)


def prepared(run: Run, cls: Class) -> Scope:
    """The class's own members. The first call runs its body."""
    if cls.members is None:
        cls.members, cls.lineage = Scope(cls.scope), [cls]
        frame = Frame(run, cls.block, cls.members)
        for base in map(frame.evaluate, cls.node.bases):
            if isinstance(base, Class):
                prepared(run, base)
                cls.lineage = [one for one in cls.lineage if one is cls or one not in base.lineage] + base.lineage
                cls.foreign += base.foreign
            elif not (isinstance(base, External) and base.name in PLAIN_BASES):
                cls.foreign.append(base)
        mark = len(run.heap.trail)
        with suppress(Stop):
            frame.execute(cls.node.body)
        del run.heap.trail[mark:]  # The body runs once, whichever branch asks first.
        for member in cls.members.slots.values():
            if isinstance(member, Function) and member.scope is cls.members:
                member.owner, member.scope = cls, cls.scope
        enums.mirror(cls, cls.members)
    return cls.members


def find_member(run: Run, cls: Class, name: str, after: Class | None = None) -> Value | None:
    prepared(run, cls)
    lineage = cls.lineage[cls.lineage.index(after) + 1 :] if after in cls.lineage else cls.lineage
    return next((members[name] for one in lineage if name in (members := prepared(run, one).slots)), None)


def blank_instance(run: Run, cls: Class) -> Instance:
    prepared(run, cls)
    names = list(cls.foreign_names)
    layers = [name for name in names if name.startswith("torch.nn.")]
    instance: Instance
    if layers or any(name.rpartition(".")[2] in FOREIGN_MODULES for name in names):
        instance = Network(layers[0] if layers else "torch.nn.Module", cls=cls)
        exact = [name for name in layers if name[9:] in MODULE_BASES or table.is_listed(f"{name}.__init__")]
        instance.partial = exact != names
        instance.loads_its_own_way = any(find_member(run, cls, name) for name in Network.LOADING_HOOKS)
    else:
        instance = Instance("object", cls=cls)
        instance.partial = bool(names)
    instance.partial |= bool(find_member(run, cls, "__getattr__") or find_member(run, cls, "__setattr__"))
    return instance


def may_grow(cls: Class) -> bool:
    """`forward` is not followed, and some models make a layer only once they have seen an input."""
    members = (member for one in cls.lineage if one.members for member in one.members.slots.items())
    methods = (member for name, member in members if isinstance(member, Function) and name != "__init__")
    return any(_ADDS_LAYER.search(method.block.source(method.node)) for method in methods)
