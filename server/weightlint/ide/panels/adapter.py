"""The adapter tab of the weights panel."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from weightlint import adapters, formats
from weightlint.adapters import AdaptedModule, Adapter, layout, metadata
from weightlint.adapters.detection import bases, spread
from weightlint.conversion import lora
from weightlint.conversion.tools import TOOLS, Tool
from weightlint.formats.checkpoint import Checkpoint
from weightlint.ide.panels import request
from weightlint.ide.panels.targets import new_file
from weightlint.ide.views import Cell, Grid, Written, shade
from weightlint.ide.views.layer_grids import Section
from weightlint.records import WeightlintError
from weightlint.wording import counted, quoted, shortened

#: More layers to a block than this are experts, and share a row. No grid has more than twice as many rows or columns.
_ROWS = 64
_GRIDS = 16
_TAGS = 50
_VALUE_LENGTH = 2000


@dataclass(frozen=True)
class AdapterView:
    grids: Sequence[Section]
    legend: Sequence[Cell]
    #: Labels with values: what is worth showing, and what is to stay folded away.
    training: Sequence[tuple[str, str]]
    sensitive: Sequence[tuple[str, str]]
    has_tags: bool
    #: What it can be converted for, each with a suggested file.
    conversions: Mapping[str, Path]


@dataclass(frozen=True)
class Tags:
    commonest: Sequence[tuple[str, int]]
    #: For a prompt.
    text: str


@request
def view(uri: str | Path) -> AdapterView:
    checkpoint = formats.read(uri)
    adapter = adapters.detect(checkpoint)
    if adapter is None:
        raise WeightlintError("This file is no adapter.")
    colors = _colors(adapter.ranks)
    step = max(len(adapter.ranks) - 1, 0) // 8 + 1
    shown = sorted({*adapter.ranks[::step], *adapter.ranks[-1:]})
    facts = list(_facts(checkpoint, adapter))
    can_convert = adapter.algorithm == "lora" and not adapter.variant
    return AdapterView(
        _grids(adapters.modules(checkpoint), colors),
        [Cell(f"rank {rank}", colors[rank]) for rank in shown],
        [(label, value) for label, value, sensitive in facts if not sensitive],
        [(label, value) for label, value, sensitive in facts if sensitive],
        bool(metadata.tag_counts(checkpoint.metadata)),
        _suggestions(uri) if isinstance(uri, Path) and can_convert else {},
    )


@request
def tags(uri: str | Path) -> Tags:
    commonest = metadata.tag_counts(formats.read(uri).metadata).most_common(_TAGS)
    return Tags(commonest, ", ".join(tag for tag, _ in commonest))


@request
def convert(uri: Path, out: Path, to: Tool, base: Path | None = None, replace: bool = False) -> Written:
    written = lora.convert_lora(uri, out, to, base, replace)
    return Written(out, written.sentence(quoted(out.name)), written.findings)


def _colors(ranks: Sequence[int]) -> dict[int, str]:
    """Evenly spread shades, whatever the gaps between the ranks."""
    if len(ranks) == 1:
        return {ranks[0]: shade(0.3)}
    return {rank: shade(position / (len(ranks) - 1)) for position, rank in enumerate(ranks)}


def _suggestions(path: Path) -> dict[str, Path]:
    """Outside a peft folder, whose files all have one name."""
    named = path.parent if path.stem == "adapter_model" else path
    return {tool: new_file(named, tool) for tool in TOOLS}


def _grids(modules: Sequence[AdaptedModule], colors: Mapping[int, str]) -> list[Section]:
    stacks: dict[str, list[tuple[layout.BlockPosition, AdaptedModule]]] = {}
    for place, module in zip(layout.places(modules), modules, strict=True):
        stacks.setdefault(place.stack, []).append((place, module))
    ordered = sorted(stacks, key=lambda stack: (stacks[stack][0][1].component, not stacks[stack][0][0].block, stack))
    return [_grid(stack, stacks[stack], colors) for stack in ordered[:_GRIDS]]


def _grid(
    stack: str, placed: Sequence[tuple[layout.BlockPosition, AdaptedModule]], colors: Mapping[int, str]
) -> Section:
    crowded = len({place.layer for place, _ in placed}) > _ROWS
    cells: dict[tuple[str, str], list[AdaptedModule]] = {}
    for place, module in placed:
        cells.setdefault((re.sub(r"\d+", "N", place.layer) if crowded else place.layer, place.block), []).append(module)
    rows, columns = (sorted(set(names), key=layout.natural)[: 2 * _ROWS] for names in zip(*cells, strict=True))
    table = [[cells.get((row, column), []) for column in columns] for row in rows]
    count, shown = counted(len(placed), "module"), sum(len(cell) for row in table for cell in row)
    return Section(
        f"{stack or 'Outside the blocks'} · {count if shown == len(placed) else f'{shown:,} of {count}'}",
        Grid(rows, columns, [[_cell(cell, colors) if cell else None for cell in row] for row in table]),
    )


def _cell(modules: Sequence[AdaptedModule], colors: Mapping[int, str]) -> Cell:
    module = max(modules, key=lambda module: module.rank or 0)
    out_size, in_size, kernel, _ = module.sizes
    facts = [module.name if len(modules) == 1 else f"{module.name} and {len(modules) - 1:,} more"]
    if module.rank is not None:
        facts.append(f"rank {module.rank}")
    if module.alpha is not None:
        facts.append(f"alpha {spread([module.alpha])} · scale {spread([module.scale])}")
    if in_size and out_size:
        facts.append(f"{in_size} → {out_size}")
    if kernel:
        facts.append("×".join(map(str, kernel)))
    tip = " · ".join(facts)
    if module.rank is None:
        return Cell("•", shade(0.3), tip=tip)
    return Cell(str(module.rank), colors.get(module.rank), None if module.rank else "muted", tip)


def _facts(checkpoint: Checkpoint, adapter: Adapter) -> Iterator[tuple[str, str, bool]]:
    """Label, value, and whether it is sensitive."""
    config = checkpoint.adapter_config or {}
    for field, label in metadata.CONFIG_LABELS.items():
        if setting := config.get(field):
            value = ", ".join(sorted(map(str, setting))) if isinstance(setting, list) else str(setting)
            yield label, shortened(value, _VALUE_LENGTH), adapters.is_sensitive(field, value)
    for key in [*metadata.LABELS, *sorted(checkpoint.metadata.keys() - metadata.LABELS.keys())]:
        value = checkpoint.metadata.get(key, "None")
        sensitive = adapters.is_sensitive(key, value)
        if value not in ("", "None") and (sensitive or key in metadata.LABELS):
            yield (
                metadata.LABELS.get(key, key),
                shortened(value, _VALUE_LENGTH) + _contradiction(key, value, adapter),
                sensitive,
            )


def _contradiction(key: str, claim: str, adapter: Adapter) -> str:
    """Metadata outlives a merge or a resize, so where the tensors disagree both are shown."""
    numbers: Mapping[str, Sequence[float]] = {"ss_network_dim": adapter.ranks, "ss_network_alpha": adapter.alphas}
    if (actual := numbers.get(key)) and claim.removesuffix(".0") not in map(str, actual):
        return f" (the tensors have {spread(actual)})"
    claimed = metadata.claimed_family(key, claim)
    if claimed and adapter.families and claimed not in adapter.families:
        return f" (the shapes fit {bases(adapter)})"
    return ""
