"""A denoiser's layers in the other naming, where one naming fuses layers that the other keeps apart."""

from collections.abc import Sequence

from weightlint.adapters import AdaptedModule
from weightlint.adapters.architectures import KnownModel, Naming
from weightlint.adapters.architectures.layers import Layer
from weightlint.adapters.conventions import flat
from weightlint.adapters.families import Entry, index
from weightlint.conversion.tools import ConvertedLayer, Piece, refuse
from weightlint.matching.peft.locating import Base


def renamed(
    layers: Sequence[ConvertedLayer], architecture: KnownModel, naming: Naming, base: Base | None
) -> list[ConvertedLayer]:
    """A fused layer is split by rows. Split ones are fused, which adds up their ranks."""
    entries = index(architecture).entries
    result: list[ConvertedLayer] = []
    fused: dict[str, ConvertedLayer] = {}
    for source in layers:
        entry = entries.get(flat(source.path))
        if entry is None or _has_naming(entry, naming):
            result.append(source)
            continue
        layer = entry.layer
        part_rows = _part_rows(layer, source.module, base)
        if naming == "diffusers":
            for name, rows in part_rows.items():
                result.append(ConvertedLayer(name, len(rows), _pieces(layer, source.module, rows, 0)))
            continue
        pieces = _pieces(layer, source.module, range(source.out_size), part_rows[entry.path].start)
        if layer.original in fused:
            pieces = fused[layer.original].pieces + pieces
        out_size = sum(len(rows) for rows in part_rows.values())
        fused[layer.original] = ConvertedLayer(layer.original, out_size, pieces)
    return result + list(fused.values())


def _has_naming(entry: Entry, naming: Naming) -> bool:
    if naming == "original":
        return entry.path == entry.layer.original
    return entry.path in entry.layer.parts


def _part_rows(layer: Layer, module: AdaptedModule, base: Base | None) -> dict[str, range]:
    """Which rows of the original layer each of diffusers' layers has."""
    rows, start = {}, 0
    for name in layer.parts:
        size = _part_size(layer, name, module, base)
        if not size:
            refuse([module], "The base does not show how this layer is fused.")
        rows[name] = range(start, start + size)
        start += size
    return rows


def _part_size(layer: Layer, name: str, module: AdaptedModule, base: Base | None) -> int:
    """0 where it is not known."""
    if len(layer.parts) == 1:
        return module.sizes.out_size or 0
    if base is None:
        return layer.parts[name] or 0
    part = base.layer(flat(name))
    return part.shape[0] if part and part.shape else 0


def _pieces(layer: Layer, module: AdaptedModule, rows: range, start: int) -> tuple[Piece, ...]:
    half = module.sizes.in_size or 0
    if layer.swapped and len(rows) == 2 * half:
        return Piece(module, rows[half:], start), Piece(module, rows[:half], start + half)
    return (Piece(module, rows, start),)
