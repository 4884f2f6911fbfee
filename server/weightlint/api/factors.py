"""The tensors of one respelt layer. They are copied bit for bit wherever no arithmetic is needed."""

import struct
from collections.abc import Callable

import numpy as np

from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.matching.spelling import Spelt
from weightlint.matching.writing import Computed
from weightlint.values import numbers
from weightlint.values.numbers import Array


def of(layer: Spelt, checkpoint: Checkpoint, reader: data.Reader, holds_alpha: bool) -> dict[str, Tensor | Computed]:
    """By role. A tool that holds an alpha also holds a LoCon's `mid`."""
    modules = {piece.module.name: piece.module for piece in layer.pieces}
    own = {
        name: {role: checkpoint.tensors[tensor] for role, tensor in module.tensors.items() if role != "alpha"}
        for name, module in modules.items()
    }
    first = next(iter(own.values()))
    scales = {module.scale for module in modules.values()}
    # kohya's trainers read an alpha of 0 as the rank.
    scale = next(iter(scales)) if holds_alpha and len(scales) == 1 and 0 not in scales else 1
    columns, rank = {}, 0
    for name, tensors in own.items():
        columns[name] = slice(rank, rank := rank + tensors["up"].shape[1])

    def computed(shape: tuple[int, ...], make: Callable[[], Array], rounds: bool) -> Computed:
        """A product is kept in float32 at least, so that a half-precision adapter loses nothing."""
        dtypes = {tensor.dtype for tensors in own.values() for tensor in tensors.values()}
        dtype = min(dtypes) if len(dtypes) == 1 and not rounds else "float64" if "float64" in dtypes else "float32"
        return Computed(dtype, shape, lambda: [make().astype(numbers.numpy_dtype(dtype)).tobytes()])

    def down(tensors: dict[str, Tensor]) -> Array:
        values = numbers.load(reader, tensors["down"])
        if "mid" not in tensors:
            return values
        return np.asarray(
            np.einsum("ab...,bi->ai...", numbers.load(reader, tensors["mid"]), values.reshape(values.shape[:2]))
        )

    def up() -> Array:
        values = np.zeros((layer.out_size, rank))
        for module, rows, start in layer.pieces:
            source = own[module.name]["up"]
            taken = numbers.load(reader, data.view(source, (rows, *map(range, source.shape[1:]))))
            values[start : start + len(rows), columns[module.name]] = taken.reshape(len(rows), -1) * (
                module.scale / scale
            )
        return values

    made: dict[str, Tensor | Computed] = dict(first)
    has_core = any("mid" in tensors for tensors in own.values())
    if len(own) > 1 or (has_core and not holds_alpha):
        shape = (rank, first["down"].shape[1], *made.pop("mid", first["down"]).shape[2:])
        made["down"] = computed(shape, lambda: np.concatenate([*map(down, own.values())]), has_core)
    if (
        scales != {scale}
        or [len(piece.rows) for piece in layer.pieces] != [layer.out_size]
        or layer.out_size != first["up"].shape[0]
    ):
        made["up"] = computed((layer.out_size, rank, *first["up"].shape[2:]), up, scales != {scale})
    if holds_alpha:
        alpha = struct.pack("<f", scale * made["down"].shape[0])
        made["alpha"] = Computed("float32", (), lambda: [alpha])
    return made
