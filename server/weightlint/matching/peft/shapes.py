"""The shapes that an adapter's tensors need on the layers of a base."""

from dataclasses import dataclass, field

from weightlint.adapters import AdaptedModule
from weightlint.adapters.algorithms import ALGORITHMS
from weightlint.matching import peft_layout
from weightlint.matching.comparison import Comparison, compare
from weightlint.matching.peft.locating import takes
from weightlint.matching.report import Cause
from weightlint.matching.target import Shape, Target


@dataclass
class Pairing:
    """An adapter as it is, and as it should be on a base."""

    keys: dict[str, Shape]
    wanted: dict[str, Shape | None] = field(default_factory=dict)
    #: The adapter's modules that have no place in the base.
    unplaced: list[AdaptedModule] = field(default_factory=list)
    #: Those whose layer in the base has another shape, with that shape.
    misshapen: list[tuple[AdaptedModule, Shape]] = field(default_factory=list)
    #: Those on a bare parameter of another shape.
    misshapen_parameters: list[AdaptedModule] = field(default_factory=list)
    #: The modules and tensors whose sizes could not be compared with the base's.
    unchecked: list[str] = field(default_factory=list)
    #: Why the load fails, where keys and shapes do not show it or would give the wrong cause.
    rejections: list[Cause] = field(default_factory=list)
    #: The base's modules that the config adapts, where there is a config that says so.
    targets: list[str] | None = None

    def compare(self) -> Comparison:
        """The keys that the adapter has against those that it should have."""
        return compare(self.keys, Target(self.wanted))

    def want_module(self, module: AdaptedModule, weight: Shape | None, rank: int | None) -> None:
        """Adds the module's keys, in the shapes that they need on a layer with this weight."""
        own = {name: tuple(self.keys[name]) for name in module.tensors.values()}
        wrong_weight = None
        if weight is None or module.algorithm not in ALGORITHMS:
            self.unchecked.append(module.path)
        elif not takes(weight, module):
            wrong_weight = weight
            self.misshapen.append((module, weight))
        wanted = dict(own)
        if "mid" not in module.tensors and (wrong_weight is not None or rank != module.rank):
            for role, name in module.tensors.items():
                wanted[name] = factor_shape(role, own[name], wrong_weight, rank) or own[name]
        if wrong_weight is not None and wanted == own:
            # Its factors' shapes do not follow from the layer's, so that stands for them.
            wanted[next(iter(own))] = wrong_weight
        self.wanted.update(wanted)

    def want_whole(self, name: str, target: Target) -> None:
        """Adds a tensor that replaces one of the base's, or that peft keeps for itself."""
        key = peft_layout.unwrapped(name.partition(peft_layout.PREFIX)[2])
        is_pefts_own = name.startswith("base_model.") and not key
        if key in target.shapes:
            self.wanted[name] = target.shapes[key]
        elif is_pefts_own or ".vera_" in name:
            self.wanted[name] = self.keys[name]

    def want_unchecked(self, name: str) -> None:
        """Adds a tensor in whatever shape it has."""
        self.wanted[name] = self.keys[name]
        self.unchecked.append(name)


def factor_shape(role: str, own: Shape, weight: Shape | None, rank: int | None) -> Shape | None:
    """A LoRA factor's shape on a layer with this weight, or else on the layer that it was made for."""
    if rank is None or (weight is not None and len(weight) < 2):
        return None
    if role == "down" and weight:
        return (rank, *weight[1:])
    if role == "down" and own:
        return (rank, *own[1:])
    if role == "up" and weight:
        kernel = (1,) * len(weight[2:])
        return (weight[0], rank, *kernel)
    if role == "up" and own:
        return (own[0], rank, *own[2:])
    return None
