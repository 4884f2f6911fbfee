"""What `load_state_dict` makes of a set of keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from weightlint.formats.checkpoint import Node, Tensor
from weightlint.matching.rules import entries_of
from weightlint.matching.target import Shape, Target

#: A key's value is its shape, or the keys nested under it, or None where it has no known shape.
Keys = Mapping[str, "Shape | Keys | None"]
#: No one keeps weights under more levels of entries than this.
_DEPTH = 16


@dataclass(frozen=True)
class ShapeMismatch:
    name: str
    source: Shape
    target: Shape


@dataclass(frozen=True)
class Comparison:
    matched: int
    #: In the target's order. It includes `tied`, the names that get their value from a twin.
    missing: list[str]
    unexpected: list[str]
    shape_mismatches: list[ShapeMismatch]
    tied: list[str]

    @property
    def unfilled(self) -> list[str]:
        """The missing names that stay without a value."""
        tied = set(self.tied)
        return [name for name in self.missing if name not in tied] if tied else self.missing

    @property
    def fits(self) -> bool:
        return len(self.missing) == len(self.tied) and not self.unexpected and not self.shape_mismatches


def keys_of(state: Node | Mapping[Any, Any], depth: int = _DEPTH) -> Keys:
    """The shapes of a tree read from a file, or of a state dict of real tensors."""
    entries = entries_of(state)
    if entries is None:
        entries = {"": state}
    return {str(key): value.shape if type(value) is Tensor else _shape(value, depth) for key, value in entries.items()}


def _shape(value: Any, depth: int) -> Shape | Keys | None:
    if entries_of(value) is not None:
        return keys_of(value, depth - 1) if depth else None
    return tuple(value.shape) if hasattr(value, "shape") else None


def compare(keys: Keys, target: Target) -> Comparison:
    wanted = target.shapes
    if target.aliases:
        keys = {target.aliases.get(name, name): shape for name, shape in keys.items()}
    unexpected = [name for name in keys if name not in wanted]
    missing = [name for name in wanted if name not in keys and name not in target.optional]
    mismatches = [
        ShapeMismatch(name, shape, other)
        for name, shape in (keys.items() if len(unexpected) < len(keys) else ())
        if (other := wanted.get(name)) != shape and other is not None and isinstance(shape, tuple)
    ]
    filled = {name for tie in target.ties if any(name in keys for name in tie) for name in tie}
    tied = [name for name in missing if name in filled] if filled else []
    return Comparison(len(keys) - len(unexpected) - len(mismatches), missing, unexpected, mismatches, tied)
