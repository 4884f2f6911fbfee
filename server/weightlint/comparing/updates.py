"""What merging an adapter adds to a weight, as a tensor with a codec: it is worked out a few rows at a time."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from weightlint.adapters import AdaptedModule
from weightlint.formats import data
from weightlint.formats.checkpoint import Codec, Read, Storage, Tensor
from weightlint.values import numbers
from weightlint.values.numbers import Array

_MISFIT = "its factors do not fit the layer"


@dataclass(frozen=True)
class _Update(Codec):
    @property
    def unit(self) -> int:
        return math.prod(self.shape[1:])

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        rows = range(start // self.unit, stop // self.unit)
        np.frombuffer(into, np.float32)[:] = self.rows(read, rows).ravel()

    @abstractmethod
    def rows(self, read: Read, rows: range) -> Array: ...

    def tensor(self) -> Tensor:
        return Tensor("float32", self.shape, self)


@dataclass(frozen=True)
class _Product(_Update):
    """Of a left and a right factor, with perhaps a weight for each direction as a third part."""

    scale: float

    def rows(self, read: Read, rows: range) -> Array:
        left, right, *weights = self.parts
        band = _rows(read, left, rows) * np.float32(self.scale)
        for vector in weights:
            band *= _rows(read, vector).ravel()
        product: Array = band @ _rows(read, right)
        return product


@dataclass(frozen=True)
class _Elementwise(_Update):
    """The product of its two parts."""

    def rows(self, read: Read, rows: range) -> Array:
        product: Array = _rows(read, self.parts[0], rows) * _rows(read, self.parts[1], rows)
        return product


@dataclass(frozen=True)
class _Kronecker(_Update):
    scale: float

    def rows(self, read: Read, rows: range) -> Array:
        outer, inner = (_rows(read, part) for part in self.parts)
        outer_rows, inner_rows = np.divmod(np.arange(rows.start, rows.stop), len(inner))
        product: Array = (outer[outer_rows] * np.float32(self.scale))[:, :, None] * inner[inner_rows, None, :]
        return product


@dataclass(frozen=True)
class _Sum(_Update):
    scale: float = 1.0

    def rows(self, read: Read, rows: range) -> Array:
        total: Array = np.sum([_rows(read, part, rows) for part in self.parts], axis=0)
        return total * np.float32(self.scale)


@dataclass(frozen=True)
class _Rescaling(_Update):
    """(weight + addition) × factor - weight, with a factor for each position along an axis."""

    axis: int

    def rows(self, read: Read, rows: range) -> Array:
        weight, factors, *additions = self.parts
        by_position = _rows(read, factors).reshape(-1, 1)
        by_position = by_position[rows.start : rows.stop] if self.axis == 0 else by_position.T
        update: Array = _rows(read, weight, rows) * (by_position - 1)
        for addition in additions:
            update += _rows(read, addition, rows) * by_position
        return update


@dataclass(frozen=True)
class _NewRows(_Update):
    """Some rows of a weight are replaced."""

    positions: tuple[int, ...]

    def rows(self, read: Read, rows: range) -> Array:
        weight, new_rows = self.parts
        update = np.zeros((len(rows), self.unit), np.float32)
        for number, row in enumerate(self.positions):
            if row in rows:
                old = _rows(read, weight, range(row, row + 1))
                update[row - rows.start] = _rows(read, new_rows, range(number, number + 1)) - old
        return update


def weight_update(module: AdaptedModule, factors: Mapping[str, Tensor], weight: Tensor, is_transposed: bool) -> Tensor:
    """`is_transposed` for a weight that is stored as [inputs, outputs]. Raises NoData where it is not known."""
    for tensor in weight, *factors.values():
        numbers.require_numbers(tensor)
    if factors.keys() & {"mid", "hada_t1", "lokr_t2", "on_input"}:
        raise data.NoData("this form of its algorithm is not worked out")
    try:
        _require(len(weight.shape) > 1 and weight.elements)
        if module.algorithm in ("lora", "adalora"):
            return _low_rank(weight.shape, factors, module.scale, is_transposed)
        if module.algorithm == "dora":
            addition = _low_rank(weight.shape, factors, module.scale, is_transposed)
            return _dora(weight, addition, factors["magnitude"], int(is_transposed))
        if module.algorithm == "ia3":
            on_outputs = factors["ia3_l"].shape[0] > 1
            return rescaling(weight, factors["ia3_l"], int(on_outputs == is_transposed))
        if module.algorithm == "loha" and not is_transposed:
            return _loha(weight.shape, factors, module.scale)
        if module.algorithm == "lokr" and not is_transposed:
            return _lokr(weight.shape, factors, module.scale)
    except LookupError:
        raise data.NoData(_MISFIT) from None
    raise data.NoData("its algorithm's update is not worked out")


def bias_update(module: AdaptedModule, factors: Mapping[str, Tensor], bias: Tensor) -> Tensor | None:
    """None where a merge leaves the bias alone."""
    if "up_bias" in factors:
        _require(factors["up_bias"].shape == bias.shape)
        return _Sum(bias.shape, (factors["up_bias"],), module.scale).tensor()
    if "ia3_l" in factors and factors["ia3_l"].shape[0] > 1:
        return rescaling(bias, factors["ia3_l"], 0)
    return None


def rescaling(weight: Tensor, factors: Tensor, axis: int, *additions: Tensor) -> Tensor:
    _require(factors.elements == weight.shape[axis] and (axis == 0 or weight.elements == math.prod(weight.shape[:2])))
    return _Rescaling(weight.shape, (weight, factors, *additions), axis).tensor()


def new_rows(weight: Tensor, rows: Tensor, positions: Sequence[int]) -> Tensor:
    _require(len(weight.shape) == 2 and rows.shape == (len(positions), weight.shape[1]))
    return _NewRows(weight.shape, (weight, rows), tuple(positions)).tensor()


def total(first: Tensor, second: Tensor) -> Tensor:
    return _Sum(first.shape, (first, second)).tensor()


def nothing(weight: Tensor) -> Tensor:
    """Zeros, for a tensor that is replaced and gets no update."""
    return Tensor(
        "float32", weight.shape, Storage("", 0, 4, "inline", inline=bytes(4)), strides=(0,) * len(weight.shape)
    )


def _low_rank(shape: tuple[int, ...], factors: Mapping[str, Tensor], scale: float, is_transposed: bool) -> Tensor:
    left, right = factors["up"], factors["down"]
    if is_transposed:
        left, right = numbers.permuted(right, [1, 0]), numbers.permuted(left, [1, 0])
    weights = [factors["lora_E"]] if "lora_E" in factors else []
    return _product(shape, left, right, scale, *weights)


def _product(shape: tuple[int, ...], left: Tensor, right: Tensor, scale: float, *weights: Tensor) -> Tensor:
    rank = right.shape[0]
    _require(left.shape[0] == shape[0] and left.elements == shape[0] * rank)
    _require(right.elements == rank * math.prod(shape[1:]) and all(vector.elements == rank for vector in weights))
    return _Product(shape, (left, right, *weights), scale).tensor()


def _loha(shape: tuple[int, ...], factors: Mapping[str, Tensor], scale: float) -> Tensor:
    first = _product(shape, factors["hada_w1_a"], factors["hada_w1_b"], scale)
    second = _product(shape, factors["hada_w2_a"], factors["hada_w2_b"], 1.0)
    return _Elementwise(shape, (first, second)).tensor()


def _lokr(shape: tuple[int, ...], factors: Mapping[str, Tensor], scale: float) -> Tensor:
    def part(name: str) -> Tensor:
        if name in factors:
            return factors[name]
        left, right = factors[f"{name}_a"], factors[f"{name}_b"]
        return _product((left.shape[0], *right.shape[1:]), left, right, 1.0)

    outer, inner = part("lokr_w1"), part("lokr_w2")
    _require(outer.shape[0] * inner.shape[0] == shape[0] and outer.elements * inner.elements == math.prod(shape))
    return _Kronecker(shape, (outer, inner), scale).tensor()


def _dora(weight: Tensor, addition: Tensor, magnitudes: Tensor, axis: int) -> Tensor:
    """Each output's weights get the length that the adapter has learned. Their present lengths take a pass."""
    _require(magnitudes.elements == weight.shape[axis])
    if len(magnitudes.shape) > 1 and magnitudes.shape[0] == 1:
        raise data.NoData("its magnitudes are along the inputs")
    direction = total(weight, addition)
    squares = np.zeros(weight.shape[axis])
    height = max(numbers.BLOCK // math.prod(weight.shape[1:]), 1)
    with data.Reader() as reader, np.errstate(all="ignore"):
        for top in range(0, weight.shape[0], height):
            band = _rows(reader.read, direction, range(weight.shape[0])[top : top + height])
            place = slice(top, top + height) if axis == 0 else slice(None)
            squares[place] += np.square(band).sum(axis=1 - axis)
        factors = (_rows(reader.read, magnitudes).ravel() / np.sqrt(squares)).astype(np.float32).tobytes()
    in_memory = Storage("", 0, len(factors), "inline", inline=factors)
    return rescaling(weight, Tensor("float32", squares.shape, in_memory), axis, addition)


def _rows(read: Read, tensor: Tensor, rows: range | None = None) -> Array:
    """As a float32 matrix. All of them by default."""
    if rows is not None:
        tensor = data.view(tensor, (rows, *map(range, tensor.shape[1:])))
    values = numbers.decode(read(tensor), tensor.value_dtype).astype(np.float32, copy=False)
    return values.reshape(math.prod(tensor.shape[:1]), math.prod(tensor.shape[1:]))


def _require(condition: object) -> None:
    if not condition:
        raise data.NoData(_MISFIT)
