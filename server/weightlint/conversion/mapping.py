"""The layers that another tool knows, and which rows of which modules make up each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from weightlint.adapters import Module
from weightlint.adapters.architectures import CLIPS, T5_XXL, Architecture, Naming
from weightlint.adapters.architectures.layers import Layer
from weightlint.adapters.conventions import FLATTENED, TEXT_ENCODERS, flat
from weightlint.adapters.families import allowed, index, likeliest, sizes_of
from weightlint.matching import folding
from weightlint.matching.locating import Base, is_t5, takes
from weightlint.records import WeightlintError
from weightlint.wording import counted, listed

Tool = Literal["kohya", "diffusers", "comfy"]

_FIRST, _SECOND, _THIRD = TEXT_ENCODERS
#: Where a pipeline keeps T5, if not first.
_T5_COMPONENTS = {"flux1": _SECOND, "sd3": _THIRD}
_ONE_ENCODER = ("sd1", "sd2", "ltx-video", "pixart", "wan")
_UNETS = ("sd1", "sd2", "sdxl")
_ORIGINAL_STACKS = ("double_blocks", "single_blocks", "joint_blocks", "input_blocks", "middle_block", "output_blocks")
_ASK_FOR_BASE = "Name the base model with `--base`."


class Piece(NamedTuple):
    """These rows of a module's update become those from `start` on."""

    module: Module
    rows: range
    start: int


class Spelt(NamedTuple):
    component: str
    path: str
    out_size: int
    pieces: tuple[Piece, ...]


class Spelling(NamedTuple):
    #: By the key that the tool expects, less the tensors' suffixes.
    layers: dict[str, Spelt]
    #: What had to be assumed, as a sentence.
    assumption: str = ""


def spell(modules: Sequence[Module], tool: Tool, base: Base | None) -> Spelling:
    """Raises WeightlintError, naming them, for modules that cannot be mapped."""
    if base:
        return Spelling(_layers(modules, tool, base.architecture, base))
    sizes = sizes_of(modules)
    possible = allowed(sizes)
    if not possible:
        kept = "The base model is none that we know, so the modules keep their names, which the tool may not expect."
        return Spelling(_layers(modules, tool, None, None), kept if sizes else "")
    chosen = likeliest(possible, sizes)
    layers = _layers(modules, tool, chosen[0], None)
    rivals = [row for row in possible if row != chosen[0] and _layers(modules, tool, row, None).keys() != layers.keys()]
    if set(rivals) & set(chosen):
        titles = listed(row.title for row in possible)
        raise WeightlintError(f"Its shapes fit {titles}, whose layers differ in {tool} names. {_ASK_FOR_BASE}")
    guess = (
        f"It is spelt for {chosen[0].title}, whose last blocks it ends on, but its shapes fit "
        f"{listed(row.title for row in rivals)} too. To be sure, name the base model with `--base`."
    )
    return Spelling(layers, guess if rivals else "")


def _layers(
    modules: Sequence[Module], tool: Tool, architecture: Architecture | None, base: Base | None
) -> dict[str, Spelt]:
    whole = _located(modules, base, tool) if base else _named(modules, architecture, tool)
    main = [layer for layer in whole if not layer.component]
    if architecture:
        main = _renamed(main, architecture, _naming(tool, architecture, base), base)
    elif tool == "diffusers":
        _refuse(
            [layer.pieces[0].module for layer in main if layer.path.startswith(_ORIGINAL_STACKS)],
            f"diffusers names and fuses such layers differently, and the model is none that we know. {_ASK_FOR_BASE}",
        )
    family = architecture.families[0] if architecture else ""
    layers = main + [layer for layer in whole if layer.component]
    several = any(module.component == _SECOND or module.name.startswith("lora_te1_") for module in modules)
    numbered = family not in _ONE_ENCODER if family else several
    is_unet = family in _UNETS or any(module.name.startswith("unet.") for module in modules)
    is_unet = is_unet or any(layer.path.startswith(("down_blocks.", "mid_block.", "up_blocks.")) for layer in main)
    keys = [_key(layer, tool, family, numbered, is_unet) for layer in layers]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise WeightlintError(f"Two modules would get each of these names: {folding.summary(twice)}.")
    return dict(zip(keys, layers, strict=True))


def _whole(module: Module, component: str, path: str) -> Spelt:
    rows = module.sizes.out_size or 0
    return Spelt(component, path, rows, (Piece(module, range(rows), 0),))


def _refuse(modules: Sequence[Module], reason: str) -> None:
    if modules:
        names = folding.summary([module.name for module in modules])
        raise WeightlintError(f"{counted(len(modules), 'module')} cannot be mapped: {names}. {reason}")


def _located(modules: Sequence[Module], base: Base, tool: Tool) -> list[Spelt]:
    """With the base's dots. A base need not have the text encoders, whose names are the same everywhere."""
    places = [(module, base.locate(module)) for module in modules]
    _refuse(
        [module for module, found in places if not found and not module.component],
        "The base has no such layers, or has them fused in another way.",
    )
    _refuse(
        [module for module, found in places if found and found.shape and not takes(found.shape, module)],
        "The base has these layers in other sizes.",
    )
    _refuse(
        [module for module in modules if module.convention in FLATTENED and flat(module.path) in base.ambiguous],
        "Two layers of the base have each of these names once their dots are underscores.",
    )
    located = [_whole(module, found.component or module.component, found.path) for module, found in places if found]
    return located + _named([module for module, found in places if not found], None, tool)


def _named(modules: Sequence[Module], architecture: Architecture | None, tool: Tool) -> list[Spelt]:
    """With the dots of the known models."""

    def dotted(module: Module) -> str | None:
        rows = (*CLIPS, T5_XXL) if module.component else filter(None, [architecture])
        entry = next(filter(None, (index(row).entries.get(flat(module.path)) for row in rows)), None)
        return entry.path if entry else None if module.convention in FLATTENED and tool != "kohya" else module.path

    paths = [(module, dotted(module)) for module in modules]
    _refuse(
        [module for module, path in paths if path is None], f"Underscores hide where the dots were. {_ASK_FOR_BASE}"
    )
    return [_whole(module, module.component, path or "") for module, path in paths]


def _naming(tool: Tool, architecture: Architecture, base: Base | None) -> Naming:
    if tool == "diffusers":
        return "diffusers"
    if base and not base.published:  # No tool has a habit for a model of the user's own.
        return base.naming
    return architecture.kohya if tool == "kohya" else architecture.comfy


def _renamed(layers: Sequence[Spelt], architecture: Architecture, naming: Naming, base: Base | None) -> list[Spelt]:
    """A fused layer is split by rows. Split ones are fused side by side, which adds up their ranks."""
    entries = index(architecture).entries
    renamed: list[Spelt] = []
    fused: dict[str, Spelt] = {}
    for spelt in layers:
        entry = entries.get(flat(spelt.path))
        if entry is None or entry.path in ([entry.layer.original] if naming == "original" else entry.layer.parts):
            renamed.append(spelt)
            continue
        module, layer = spelt.pieces[0].module, entry.layer
        parts = _part_rows(layer, module, base)
        total = sum(map(len, parts.values()))
        if naming == "diffusers":
            renamed += [
                Spelt("", name, len(rows), tuple(_pieces(layer, module, rows, 0))) for name, rows in parts.items()
            ]
        else:
            pieces = tuple(_pieces(layer, module, range(spelt.out_size), parts[entry.path].start))
            earlier = fused[layer.original].pieces if layer.original in fused else ()
            fused[layer.original] = Spelt("", layer.original, total, earlier + pieces)
    return renamed + list(fused.values())


def _part_rows(layer: Layer, module: Module, base: Base | None) -> dict[str, range]:
    """Which rows of the original layer each of diffusers' has."""
    rows, start = {}, 0
    for name, size in layer.parts.items():
        found = base and base.layer(flat(name))
        if len(layer.parts) == 1:
            size = module.sizes.out_size
        elif base:
            size = found.shape[0] if found and found.shape else None
        if size is None:
            _refuse([module], "The base does not show how this layer is fused.")
        rows[name] = range(start, start := start + (size or 0))
    return rows


def _pieces(layer: Layer, module: Module, rows: range, start: int) -> Iterator[Piece]:
    if layer.swapped and len(rows) == 2 * (half := module.sizes.in_size or 0):
        yield Piece(module, rows[half:], start)
        yield Piece(module, rows[:half], start + half)
    else:
        yield Piece(module, rows, start)


def _key(layer: Spelt, tool: Tool, family: str, numbered: bool, is_unet: bool) -> str:
    """`numbered` says that the family has several text encoders, for which kohya numbers even the first."""
    component, path = layer.component, layer.path
    if not component:
        prefix = {
            "kohya": "lora_unet.",
            "diffusers": "unet." if is_unet else "transformer.",
            "comfy": "diffusion_model.",
        }
    else:
        if is_t5(path):
            component = _FIRST if family in _ONE_ENCODER else _T5_COMPONENTS.get(family, component)
            number, encoder = 3, "t5xxl"
        else:
            path = f"text_model.{path}" if path.startswith("encoder.layers.") else path
            number = TEXT_ENCODERS.index(component) + 1
            encoder = "clip_g" if number == 2 else "clip_h" if _is_clip_h(layer) else "clip_l"
        prefix = {
            "kohya": f"lora_te{number if numbered or component != _FIRST else ''}.",
            "diffusers": f"{component}.",
            "comfy": f"text_encoders.{encoder}.transformer.",
        }
    key = prefix[tool] + path
    return key.replace(".", "_") if tool == "kohya" else key


def _is_clip_h(layer: Spelt) -> bool:
    return 1024 in layer.pieces[0].module.sizes[:2]
