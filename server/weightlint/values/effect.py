"""What an adapter adds to each weight, worked out from its small factors.

The singular values of `up @ down` follow from the two rank × rank Gram matrices, which are summed a band at a time.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from weightlint import adapters
from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.runtime import progress
from weightlint.values import numbers
from weightlint.values.numbers import Array
from weightlint.values.text import figure, unread_notes
from weightlint.wording import counted, quoted

#: The share of an update's squared norm that its used directions hold.
ENERGY = 0.99
#: Past this, singular values would take seconds a module, and only the norm is given.
MAX_DIRECTIONS = 512
#: Past this, even the Gram matrices are too large.
_MAX_RANK = 2048

Factors = Mapping[str, Tensor]


@dataclass(frozen=True)
class ModuleEffect:
    name: str
    #: The Frobenius norm of the scaled update; NaN if a factor is not finite.
    norm: float | None
    #: Of the scaled update, the largest first; for a LoKr only the 512 largest. Empty where they are not worked out.
    singular_values: tuple[float, ...]
    #: How many singular values the factors allow, and how many of them hold 99% of the squared norm.
    rank: int | None
    used_rank: int | None
    #: Why there is no norm.
    unread: str | None = None


class _Spectrum(NamedTuple):
    norm: float
    values: Array | None = None


def effects(checkpoint: Checkpoint) -> tuple[ModuleEffect, ...]:
    modules, found = adapters.modules(checkpoint), []
    with data.Reader() as reader, np.errstate(all="ignore"):
        for done, module in enumerate(modules):
            progress.report("Measuring the adapter's updates", done, len(modules))
            factors = {role: checkpoint.tensors[name] for role, name in module.tensors.items()}
            found.append(_effect(reader, module, factors))
    return tuple(found)


def by_size(module: ModuleEffect) -> float:
    """A sort key in which NaN is the largest."""
    return math.inf if module.norm != module.norm else module.norm or 0


def rank_text(module: ModuleEffect) -> str:
    return "–" if module.rank is None else f"{module.used_rank} of {module.rank}"


def summary(modules: Sequence[ModuleEffect]) -> str:
    """A sentence or two."""
    measured = [module for module in modules if module.norm is not None]
    active = [module for module in measured if module.norm and math.isfinite(module.norm)]
    sentences = []
    if active:
        largest = max(active, key=by_size)
        typical = sorted(map(by_size, active))[len(active) // 2]
        sentences.append(
            f"The median update has norm {figure(typical)}; the largest, {figure(largest.norm)}, "
            f"is in {quoted(largest.name)}."
        )
    if ranked := sorted((module for module in active if module.used_rank), key=lambda module: module.used_rank or 0):
        middle = ranked[len(ranked) // 2]
        sentences.append(
            f"The median module has {ENERGY:.0%} of its update in {middle.used_rank} of "
            f"{counted(middle.rank or 0, 'direction')}."
        )
    idle = sum(module.norm == 0 for module in measured)
    for number, state in (idle, "zero"), (len(measured) - len(active) - idle, "not finite"):
        if number:
            sentences.append(f"The update is {state} in {number:,} of {counted(len(modules), 'module')}.")
    reasons = {module.name: module.unread for module in modules if module.unread}
    return " ".join([*sentences, *unread_notes(reasons, "measured")])


def _effect(reader: data.Reader, module: adapters.AdaptedModule, factors: Factors) -> ModuleEffect:
    try:
        if module.algorithm not in _SPECTRA:
            raise data.NoData("the update depends on the base model")
        if module.variant and not module.variant.update_is_product:
            raise data.NoData(f"{module.variant.title} {module.variant.difference}, so the factors are not the update")
        norm, values = _SPECTRA[module.algorithm](reader, factors)
    except data.NoData as reason:
        return ModuleEffect(module.name, None, (), None, None, str(reason))
    except (KeyError, IndexError, ValueError):  # numpy's, for shapes that do not multiply.
        return ModuleEffect(module.name, None, (), None, None, "the factors do not fit together")
    scale = abs(module.scale)
    if values is None:
        return ModuleEffect(module.name, norm * scale, (), None, None)
    used = int(np.searchsorted(np.cumsum((values / norm) ** 2), ENERGY)) + 1 if norm * scale else 0
    largest = tuple((values[:MAX_DIRECTIONS] * scale).tolist())
    return ModuleEffect(module.name, norm * scale, largest, len(values), min(used, len(values)))


def _lora(reader: data.Reader, factors: Factors) -> _Spectrum:
    up, down = _gram(reader, factors["up"], 1), _gram(reader, factors["down"], 0)
    if "lora_E" in factors:
        weights = numbers.load(reader, factors["lora_E"]).ravel()
        down *= np.outer(weights, weights)
    if "mid" in factors:
        down = _through_core(reader, factors["mid"], down)
    return _product(up, down)


def _lokr(reader: data.Reader, factors: Factors) -> _Spectrum:
    """A Kronecker product's singular values are the products of its factors'."""

    def part(name: str, core: str) -> _Spectrum:
        if name in factors:
            return _matrix(reader, factors[name])
        left = _gram(reader, factors[f"{name}_a"], 0 if core in factors else 1)
        right = _gram(reader, factors[f"{name}_b"], 0)
        return _product(left, _through_core(reader, factors[core], right) if core in factors else right)

    first, second = part("lokr_w1", "lokr_t1"), part("lokr_w2", "lokr_t2")
    if first.values is None or second.values is None:
        return _Spectrum(first.norm * second.norm)
    return _Spectrum(first.norm * second.norm, np.sort(np.outer(first.values, second.values), axis=None)[::-1])


def _loha(reader: data.Reader, factors: Factors) -> _Spectrum:
    """The element-wise product of two updates of rank r is one of rank r², whose factors pair up theirs."""

    def pair(number: int) -> tuple[Array, Array]:
        left, right = (numbers.load(reader, factors[f"hada_w{number}_{side}"]) for side in "ab")
        if core := factors.get(f"hada_t{number}"):
            left, right = left.T, np.einsum("ab...,bi->ai...", numbers.load(reader, core), right, optimize=True)
        return left.T, right.reshape(len(right), -1)

    def paired(first: Array, second: Array) -> Array:
        bands = ((first[:, None, band] * second[:, band]).reshape(rank, -1) for band in _bands(first.shape[1], rank))
        return sum((band @ band.T for band in bands), np.zeros((rank, rank)))

    (up_1, down_1), (up_2, down_2) = pair(1), pair(2)
    # Fewer than for other algorithms: every element of the factors costs the square of this.
    if (rank := len(up_1) * len(up_2)) <= MAX_DIRECTIONS // 2:
        return _product(paired(up_1, up_2), paired(down_1, down_2))
    bands = ((up_1[:, band].T @ down_1) * (up_2[:, band].T @ down_2) for band in _bands(up_1.shape[1], down_1.shape[1]))
    return _Spectrum(math.hypot(*map(np.linalg.norm, bands)))


_SPECTRA: dict[str, Callable[[data.Reader, Factors], _Spectrum]] = {
    "lora": _lora,
    "dora": _lora,
    "adalora": _lora,
    "lokr": _lokr,
    "loha": _loha,
}


def _bands(length: int, width: int) -> Iterator[slice]:
    step = max(numbers.BLOCK // max(width, 1), 1)
    return (slice(at, at + step) for at in range(0, length, step))


def _gram(reader: data.Reader, factor: Tensor, axis: int) -> Array:
    """The dot products between the factor's slices along an axis."""
    if (rank := factor.shape[axis]) > _MAX_RANK:
        raise data.NoData(f"the rank is over {_MAX_RANK:,}")
    gram = np.zeros((rank, rank))
    if factor.elements:
        for box in data.boxes(factor.shape[:axis] + factor.shape[axis + 1 :], numbers.BLOCK // rank):
            values = numbers.load(reader, data.view(factor, (*box[:axis], range(rank), *box[axis:])))
            band = values.swapaxes(0, axis).reshape(rank, -1)
            gram += band @ band.T
    return gram


def _through_core(reader: data.Reader, core: Tensor, down: Array) -> Array:
    """The Gram matrix of `down` once a Tucker core [rank, rank, kernel…] is applied to it."""
    taps = numbers.load(reader, core).reshape(*core.shape[:2], -1).transpose(2, 0, 1)
    gram: Array = (taps @ down @ taps.swapaxes(1, 2)).sum(axis=0)
    return gram


def _matrix(reader: data.Reader, whole: Tensor) -> _Spectrum:
    if whole.shape[0] <= MAX_DIRECTIONS:
        norm, values = _product(np.eye(whole.shape[0]), _gram(reader, whole, 0))
        return _Spectrum(norm, None if values is None else values[: math.prod(whole.shape[1:])])
    bands = (numbers.load(reader, data.view(whole, box)) for box in data.boxes(whole.shape, numbers.BLOCK))
    return _Spectrum(math.hypot(*(np.linalg.norm(band.ravel()) for band in bands)))


def _product(left: Array, right: Array) -> _Spectrum:
    """Of the product of two factors, given their Gram matrices."""
    if left.shape != right.shape:
        raise ValueError
    if not math.isfinite(squared := float((left * right).sum())):
        return _Spectrum(math.nan)
    norm = math.sqrt(max(squared, 0))
    if len(left) > MAX_DIRECTIONS:
        return _Spectrum(norm)
    sizes, directions = np.linalg.eigh(left)
    root = directions * np.sqrt(sizes.clip(0))
    return _Spectrum(norm, np.sqrt(np.linalg.eigvalsh(root.T @ right @ root).clip(0))[::-1])
