"""What `load_state_dict` makes of a set of keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from weightlint.formats.checkpoint import Node, Plain, Tensor
from weightlint.matching.entries import entries_of, leaves, top_entries
from weightlint.matching.forms import Form, NotATensor, SpecialShape, copies_into, form_of
from weightlint.matching.target import Shape, Target

#: A key's value is its shape, or the keys nested under it. None is a value of which nothing is known.
Keys = Mapping[str, "Shape | Keys | NotATensor | None"]
#: No one keeps weights under more levels of entries than this.
_DEPTH = 16


@dataclass(frozen=True)
class ShapeMismatch:
    """A tensor of the right name and the wrong shape."""

    name: str
    source: Shape
    target: Shape


@dataclass(frozen=True)
class Comparison:
    """A source's keys, sorted by what a load does with them."""

    matched: int
    #: In the target's order. It includes `tied`, the names that get their value from a twin.
    missing: list[str]
    unexpected: list[str]
    shape_mismatches: list[ShapeMismatch]
    tied: list[str]
    #: The keys of the right name whose values torch cannot copy into the model, with the form that each has.
    unloadable: dict[str, Form] = field(default_factory=dict)

    @property
    def unfilled(self) -> list[str]:
        """The missing names that stay without a value."""
        tied = set(self.tied)
        if not tied:
            return self.missing
        return [name for name in self.missing if name not in tied]

    @property
    def agreeing(self) -> int:
        """How many keys have the right name and no wrong shape, whatever their values are."""
        return self.matched + len(self.unloadable)

    @property
    def fits(self) -> bool:
        is_filled = len(self.missing) == len(self.tied)
        return is_filled and not (self.unexpected or self.shape_mismatches or self.unloadable)


def keys_of(state: Node | Mapping[Any, Any], depth: int = _DEPTH) -> Keys:
    """The shapes of a tree read from a file, or of a state dict of real tensors."""
    return {str(key): _describe(value, depth) for key, value in top_entries(state).items()}


def flat_shapes(state: Node | Mapping[Any, Any]) -> dict[str, Shape]:
    """The shape of each tensor and numpy array at any depth, under its dotted name."""
    shapes = {}
    for name, value in leaves(top_entries(state)):
        shape = _describe(value, 0)
        if isinstance(shape, tuple):
            shapes[name] = shape
    return shapes


def tensor_shape(tensor: Any) -> Shape:
    """The shape of a file's tensor or a real one. It carries the tensor's form, if that is not the usual one."""
    form = form_of(tensor)
    if form == "dense":
        return tuple(tensor.shape)
    return SpecialShape(tensor.shape, form)


def _describe(value: Any, depth: int) -> Shape | Keys | NotATensor:
    if type(value) is Tensor:
        return tensor_shape(value)
    if type(value) is Plain and value.type_name == "numpy.ndarray" and value.content:
        return SpecialShape(value.content.shape, "numpy")
    if entries_of(value) is not None:
        if depth:
            return keys_of(value, depth - 1)
    elif hasattr(value, "shape"):
        return tensor_shape(value)
    return NotATensor()


def compare(keys: Keys, target: Target) -> Comparison:
    """What `load_state_dict(strict=False)` would return or raise."""
    if target.aliases or target.ignored or target.consumed:
        keys = {target.aliases.get(name, name): shape for name, shape in keys.items() if not target.ignores(name)}
    wanted = target.shapes
    unexpected = [name for name in keys if name not in wanted]
    missing = [name for name in wanted if name not in keys and name not in target.optional]
    mismatches = []
    unloadable: dict[str, Form] = {}
    for name, shape in keys.items():
        wanted_shape = wanted.get(name)
        if wanted_shape is None or shape is None:
            continue
        if not isinstance(shape, tuple):
            unloadable[name] = "value"
        elif shape != wanted_shape and not _is_scalar_as_vector(shape, wanted_shape):
            mismatches.append(ShapeMismatch(name, tuple(shape), tuple(wanted_shape)))
        elif type(shape) is SpecialShape or name in target.forms:
            form: Form = shape.form if isinstance(shape, SpecialShape) else "dense"
            if not copies_into(form, target.forms.get(name, "dense")):
                unloadable[name] = form
    filled: set[str] = set()
    for tie in target.ties:
        if not keys.keys().isdisjoint(tie):
            filled.update(tie)
    tied = [name for name in missing if name in filled]
    matched = len(keys) - len(unexpected) - len(mismatches) - len(unloadable)
    return Comparison(matched, missing, unexpected, mismatches, tied, unloadable)


def lookalikes(keys: Keys, target: Target, comparison: Comparison) -> dict[str, str]:
    """For each name that gets no value, an unexpected key of the same shape and last part, if there is one.

    It is a quick sign that keys were misnamed, and not left out on purpose.
    """
    unexpected: dict[object, str] = {}
    for key in comparison.unexpected:
        if isinstance(keys[key], tuple):
            unexpected.setdefault((keys[key], key.rpartition(".")[2]), key)
    pairs = {}
    for name in comparison.unfilled:
        if lookalike := unexpected.get((target.shapes[name], name.rpartition(".")[2])):
            pairs[name] = lookalike
    return pairs


def _is_scalar_as_vector(shape: Shape, wanted: Shape) -> bool:
    """torch takes shape [1] for a scalar, as it had no scalars before 0.4. It does not take the reverse."""
    return shape == (1,) and wanted == ()
