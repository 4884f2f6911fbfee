"""Models as values: trees of modules."""

import re
from dataclasses import dataclass
from typing import Protocol

from weightlint.code.domain.abstract import UNKNOWN, Instance, LazyDict, Value
from weightlint.formats.wrappers import WRAPPERS
from weightlint.matching.target import Target

#: Methods that leave a model's names and shapes alone, such as `normal_`, `generate` and `get_submodule`.
_KEEPS_STRUCTURE = re.compile(
    r"\w+_|(get|is|has|named|print|enable|disable|gradient_checkpointing|save|push|num|register_(forward|full|backward))_\w+"
    r"|generate|forward|encode|decode|parameters|buffers|modules|children|state_dict|size|dim|numel|item|eval|train|to"
    r"|cpu|cuda|half|float|bfloat16|detach|clone|zero_grad|reset_parameters|(post_)?init(_weights)?|tie_weights"
    r"|find|startswith|endswith|split|rsplit|replace|lower|items|keys|values|get|fill|mean|sum|norm|format"
)
#: The slot that holds the config of the adapter that peft has put in.
ADAPTER = ("adapter",)
#: Where `DataParallel` and `torch.compile` keep the model.
WRAPPER_SLOTS = tuple(wrapper.attribute for wrapper in WRAPPERS if wrapper.makers)


def child_slot(name: str) -> tuple[str, str]:
    """The slot that is filled once a child is set to None. torch then passes over that child's keys."""
    return "was a child", name


def keeps_structure(method: str) -> bool:
    return _KEEPS_STRUCTURE.fullmatch(method) is not None


class Network(Instance):
    """A `torch.nn.Module`."""

    LOADING_HOOKS = ("load_state_dict", "_load_from_state_dict", "state_dict", "get_extra_state")
    loads_its_own_way = False
    #: It is `partial` only for a base that adds methods and settings, and no tensors.
    shows_all_tensors = False
    #: The slot of the module that a wrapper hands unknown attributes to.
    delegate = ""
    #: In a wrapper that only puts a prefix before the keys, the slot of the model.
    wraps = ""

    @staticmethod
    def foreign() -> "Network":
        """A plain module, whose names only its library knows."""
        network = Network("torch.nn.Module")
        network.partial = True
        return network

    def children(self) -> dict[str, Value]:
        """The submodules, and whatever else has a numbered place."""
        return {name: value for name, value in self.slots.items() if isinstance(value, Network) or str(name).isdigit()}

    def elements(self) -> list[Value] | None:
        if self.open or not self.kind.endswith(("Sequential", "List")):
            return None
        return list(self.children().values())

    def unwrapped(self) -> Instance:
        inner = self.slots.get(self.wraps)
        if isinstance(inner, Network) and inner.born < self.born:
            return inner.unwrapped()
        return self

    def child_name(self, index: object) -> str | None:
        """The attribute that `self[index]` stands for."""
        if isinstance(index, str):
            return index
        if self.open or not isinstance(index, int):
            return None
        names = list(self.children())
        if -len(names) <= index < len(names):
            return names[index]
        return None


class OwnState(LazyDict):
    """What a model's `state_dict()` gives."""

    network: Network


class Blueprint(Protocol):
    """A model that a library builds from a config."""

    def target(self, exact: bool) -> Target | None: ...


@dataclass(frozen=True)
class FixedBlueprint:
    """A model whose state dict is known already."""

    known: Target

    def target(self, exact: bool) -> Target:
        return self.known


class Part(Network):
    """A library's model, or whatever it has under a dotted name. The slots hold what the code has touched."""

    def __init__(self, blueprint: Blueprint, name: str = "", holder: Value = UNKNOWN) -> None:
        super().__init__("transformers.PreTrainedModel")
        self.blueprint = blueprint
        self.name = name
        self.holder = holder

    def other_attribute(self, name: str) -> Value:
        part = self.slots[name] = Part(self.blueprint, dotted(self.name, name), self)
        part.born = self.born
        return part

    def child_name(self, index: object) -> str | None:
        if isinstance(index, str) or (isinstance(index, int) and index >= 0):
            return str(index)
        return None


def dotted(*names: str) -> str:
    return ".".join(filter(None, names))
