"""What weights are loaded into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from weightlint.matching.forms import Form
from weightlint.records import Finding

Shape = tuple[int, ...]


class ModuleKind(NamedTuple):
    """What one of a model's modules is."""

    class_name: str
    #: The layer of torch or transformers that it derives from, such as Linear, Conv1D or Embedding; else empty.
    layer: str = ""
    #: Whether its stacked experts are stored as [experts, in, out].
    is_transposed: bool = False


class Saved(NamedTuple):
    """A tensor as published checkpoints hold it, where `from_pretrained` renames, fuses or splits it."""

    shape: Shape
    fills: tuple[str, ...]
    #: Whether its values are rearranged, so that a new name is not enough.
    converted: bool = False


@dataclass(frozen=True)
class Pretrained:
    """What a transformers model's `from_pretrained` forgives or converts."""

    base_prefix: str = ""
    saved: Mapping[str, Saved] = field(default_factory=dict)
    #: Regular expressions for the keys that it passes over in silence.
    may_be_missing: tuple[str, ...] = ()
    may_be_unexpected: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Target:
    """A model's state dict. Only `shapes` is needed; the rest makes the answer more exact."""

    #: Its state dict; None where a shape is not known.
    shapes: Mapping[str, Shape | None]
    #: Groups of names that share one tensor.
    ties: tuple[tuple[str, ...], ...] = ()
    #: Names that a strict load does not ask for, such as BatchNorm's counter.
    optional: frozenset[str] = frozenset()
    #: By name, as `named_modules` gives them. Empty where only headers were read.
    modules: Mapping[str, ModuleKind] = field(default_factory=dict)
    class_name: str = ""
    model_type: str = ""
    #: The name of the module that `get_output_embeddings` returns.
    output_head: str = ""
    #: Older names that a hook loads under today's.
    aliases: Mapping[str, str] = field(default_factory=dict)
    pretrained: Pretrained | None = None
    #: For a file such as a training checkpoint, its top-level entries that have tensors nested in them.
    entries: tuple[str, ...] = ()
    #: Why it could not be read, or could be read only in part.
    findings: tuple[Finding, ...] = ()
    #: The children that were set to None. torch passes over the keys under them.
    ignored: frozenset[str] = frozenset()
    #: The keys that a hook of the model's takes out before the load.
    consumed: frozenset[str] = frozenset()
    #: The form of each tensor that is not an ordinary one, such as a sparse buffer.
    forms: Mapping[str, Form] = field(default_factory=dict)

    def ignores(self, key: str) -> bool:
        """Whether a load neither uses this key nor finds it unexpected."""
        return key in self.consumed or any(key.startswith(f"{child}.") for child in self.ignored)
