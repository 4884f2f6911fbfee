"""The tensors of one converted layer. They are copied bit for bit wherever no arithmetic is needed."""

import struct
from collections.abc import Callable, Mapping

import ml_dtypes
import numpy as np

from weightlint.adapters import AdaptedModule
from weightlint.conversion.tools import ConvertedLayer
from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.writing import Computed
from weightlint.values import numbers
from weightlint.values.numbers import Array


class Factors:
    """Where modules are fused, their `down`s stand one below another, and their `up`s on a diagonal."""

    def __init__(self, layer: ConvertedLayer, tensors: Mapping[str, Tensor], reader: data.Reader) -> None:
        self._layer = layer
        self._tensors = tensors
        self._reader = reader
        self._modules = list({piece.module.name: piece.module for piece in layer.pieces}.values())
        self.rank = 0
        #: Each module's columns of the converted `up`.
        self._columns: dict[str, slice] = {}
        for module in self._modules:
            own_rank = self._tensor(module, "up").shape[1]
            self._columns[module.name] = slice(self.rank, self.rank + own_rank)
            self.rank += own_rank

    def with_alpha(self) -> dict[str, Tensor | Computed]:
        """The tensors by suffix, for kohya and ComfyUI."""
        scale = self._modules[0].scale
        # One alpha cannot give several scales, and kohya's trainers read an alpha of 0 as the rank.
        if scale == 0 or any(module.scale != scale for module in self._modules):
            scale = 1
        alpha = Computed("float32", (), lambda: [struct.pack("<f", scale * self.rank)])
        return {"lora_down.weight": self._down(), "lora_up.weight": self._up(scale), "alpha": alpha}

    def without_alpha(self) -> dict[str, Tensor | Computed]:
        """The tensors by suffix, for diffusers, with the scale folded in."""
        return {"lora_A.weight": self._down(), "lora_B.weight": self._up(1)}

    def _down(self) -> Tensor | Computed:
        """A LoCon's `mid` is multiplied in, as neither kohya's scripts nor diffusers have a place for it."""
        first = self._modules[0]
        down = self._tensor(first, "down")
        has_core = any("mid" in module.tensors for module in self._modules)
        if len(self._modules) == 1 and not has_core:
            return down
        filters = self._tensor(first, "mid") if "mid" in first.tensors else down
        shape = (self.rank, down.shape[1], *filters.shape[2:])
        return self._computed(shape, self._stacked_downs, is_product=has_core)

    def _up(self, scale: float) -> Tensor | Computed:
        """`scale` is what the tool will multiply it by."""
        up = self._tensor(self._modules[0], "up")
        shape = (self._layer.out_size, self.rank, *up.shape[2:])
        is_rescaled = any(module.scale != scale for module in self._modules)
        if shape == up.shape and len(self._layer.pieces) == 1 and not is_rescaled:
            return up
        return self._computed(shape, lambda: self._placed_ups(scale), is_product=is_rescaled)

    def _tensor(self, module: AdaptedModule, role: str) -> Tensor:
        return self._tensors[module.tensors[role]]

    def _computed(self, shape: tuple[int, ...], make: Callable[[], Array], is_product: bool) -> Computed:
        """A product is kept in float32 at least, so that a half-precision adapter loses nothing."""
        dtypes = {self._tensor(module, role).value_dtype for module in self._modules for role in ("down", "up")}
        if len(dtypes) == 1 and not is_product:
            (dtype,) = dtypes
        elif "float64" in dtypes:
            dtype = "float64"
        else:
            dtype = "float32"
        numpy_dtype = getattr(ml_dtypes, dtype, dtype)
        return Computed(dtype, shape, lambda: [make().astype(numpy_dtype).tobytes()])

    def _stacked_downs(self) -> Array:
        downs = []
        for module in self._modules:
            down = numbers.load(self._reader, self._tensor(module, "down"))
            if "mid" in module.tensors:
                core = numbers.load(self._reader, self._tensor(module, "mid"))
                down = np.einsum("ab...,bi->ai...", core, down.reshape(down.shape[:2]), optimize=True)
            downs.append(down)
        return np.concatenate(downs)

    def _placed_ups(self, scale: float) -> Array:
        up = np.zeros((self._layer.out_size, self.rank))
        for module, rows, start in self._layer.pieces:
            source = self._tensor(module, "up")
            box = (rows, *map(range, source.shape[1:]))
            values = numbers.load(self._reader, data.view(source, box)).reshape(len(rows), -1)
            up[start : start + len(rows), self._columns[module.name]] = values * (module.scale / scale)
        return up
