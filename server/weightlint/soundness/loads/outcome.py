"""What a load does with a folder's tensors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from weightlint.matching.comparison import ShapeMismatch
from weightlint.soundness.verdict import Correction


class Outcome(NamedTuple):
    """All names are the model's own, after the library's renaming, and sorted."""

    #: The model's tensors that get no value.
    missing: tuple[str, ...] = ()
    #: The saved tensors that the library drops.
    unexpected: tuple[str, ...] = ()
    misshapen: tuple[ShapeMismatch, ...] = ()
    #: The model's tensors that cannot be put together from their saved parts, as when one expert is absent.
    unassembled: tuple[str, ...] = ()
    #: Why the library refuses the config itself.
    rejection: str = ""
    #: How many tensors the model has.
    total: int = 0

    @property
    def fills_the_model(self) -> bool:
        return not (self.rejection or self.missing or self.misshapen or self.unassembled)

    @property
    def fault_count(self) -> float:
        if self.rejection:
            return float("inf")
        return len(self.missing) + len(self.unexpected) + len(self.misshapen) + len(self.unassembled)


#: The outcome for the same tensors under other settings.
Trial = Callable[[Mapping[str, Any]], Outcome]


class Repair(NamedTuple):
    """A renaming of the saved keys after which they fill the model."""

    cause: str
    rules: tuple[str, ...]


@dataclass(frozen=True)
class Rehearsal:
    """A load that was played through without values."""

    outcome: Outcome
    #: The class that was built, and the library with its version. Both are empty where headers stood in for them.
    class_name: str = ""
    library: str = ""
    #: False where the folder names a class that the library lacks, so that its family's bare model was built.
    is_named_class: bool = True
    #: Each of these changes to the config makes the tensors fit.
    corrections: tuple[Correction, ...] = ()
    repair: Repair | None = None
    #: The model's stacks of layers, each with its depth.
    depths: tuple[tuple[str, int], ...] = ()
    #: The saved names of the token embedding and of the output head, each empty where it is not saved.
    embedding: str = ""
    head: str = ""
    ties_head: bool = False
