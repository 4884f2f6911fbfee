"""The tensors of one respelt layer. They are copied bit for bit wherever no arithmetic is needed."""

import struct
from collections.abc import Callable, Mapping

import ml_dtypes
import numpy as np

from weightlint.adapters import Module
from weightlint.conversion.mapping import Spelt
from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.writing import Computed
from weightlint.values import numbers
from weightlint.values.numbers import Array


class Factors:
    """Where modules are fused, their `down`s stand one below another, and their `up`s on a diagonal."""

    def __init__(self, layer: Spelt, tensors: Mapping[str, Tensor], reader: data.Reader) -> None:
        self._layer, self._tensors, self._reader = layer, tensors, reader
        self._modules = list({piece.module.name: piece.module for piece in layer.pieces}.values())
        self._columns, self.rank = {}, 0
        for module in self._modules:
            start, self.rank = self.rank, self.rank + self._tensor(module, "up").shape[1]
            self._columns[module.name] = slice(start, self.rank)

    def by_role(self, holds_alpha: bool) -> dict[str, Tensor | Computed]:
        """A tool that holds an alpha also holds a LoCon's `mid`."""
        first, *others = self._modules
        scales = {module.scale for module in self._modules}
        # kohya's trainers read an alpha of 0 as the rank.
        scale = first.scale if holds_alpha and len(scales) == 1 and first.scale else 1
        made: dict[str, Tensor | Computed] = {role: self._tensor(first, role) for role in first.tensors}
        made.pop("alpha", None)
        down, up = made["down"], made["up"]
        has_core = any("mid" in module.tensors for module in self._modules)
        if others or (has_core and not holds_alpha):
            kernel = made.pop("mid", down).shape[2:]
            made["down"] = self._computed((self.rank, down.shape[1], *kernel), self._down, has_core)
        shape = (self._layer.out_size, self.rank, *up.shape[2:])
        if scales != {scale} or shape != up.shape or len(self._layer.pieces) > 1:
            made["up"] = self._computed(shape, lambda: self._up(scale), scales != {scale})
        if holds_alpha:
            made["alpha"] = Computed("float32", (), lambda: [struct.pack("<f", scale * made["down"].shape[0])])
        return made

    def _tensor(self, module: Module, role: str) -> Tensor:
        return self._tensors[module.tensors[role]]

    def _computed(self, shape: tuple[int, ...], make: Callable[[], Array], multiplied: bool) -> Computed:
        """A product is kept in float32 at least, so that a half-precision adapter loses nothing."""
        dtypes = {self._tensor(module, role).dtype for module in self._modules for role in ("down", "up")}
        wide = "float64" if "float64" in dtypes else "float32"
        dtype = min(dtypes) if len(dtypes) == 1 and not multiplied else wide
        return Computed(dtype, shape, lambda: [make().astype(getattr(ml_dtypes, dtype, dtype)).tobytes()])

    def _down(self) -> Array:
        downs = []
        for module in self._modules:
            down = numbers.load(self._reader, self._tensor(module, "down"))
            if "mid" in module.tensors:
                core = numbers.load(self._reader, self._tensor(module, "mid"))
                down = np.einsum("ab...,bi->ai...", core, down.reshape(down.shape[:2]), optimize=True)
            downs.append(down)
        return np.concatenate(downs)

    def _up(self, scale: float) -> Array:
        up = np.zeros((self._layer.out_size, self.rank))
        for module, rows, start in self._layer.pieces:
            source = self._tensor(module, "up")
            taken = numbers.load(self._reader, data.view(source, (rows, *map(range, source.shape[1:]))))
            up[start : start + len(rows), self._columns[module.name]] = taken.reshape(len(rows), -1) * (
                module.scale / scale
            )
        return up
