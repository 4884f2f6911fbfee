"""From a LoRA's modules to the keys that another tool loads. A module that the tool would pass over is refused."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from weightlint.adapters import AdaptedModule
from weightlint.adapters.architectures import CLIPS, KnownModel, Naming
from weightlint.adapters.conventions import FLATTENED, TEXT_ENCODERS, flat
from weightlint.adapters.families import allowed, index, last_blocks, likeliest, sizes_of
from weightlint.conversion import fusing
from weightlint.conversion.encoders import encoder_layers
from weightlint.conversion.tools import DROP_THEM, NAME_THE_BASE, ConvertedLayer, Tool, key_for, refuse, whole_layer
from weightlint.matching.key_templates import summary
from weightlint.matching.peft.locating import Base, takes
from weightlint.records import WeightlintError
from weightlint.wording import listed

_UNET_FAMILIES = ("sd1", "sd2", "sdxl")
_UNET_STACKS = ("down_blocks.", "mid_block.", "up_blocks.")
_ORIGINAL_STACKS = ("double_blocks", "single_blocks", "joint_blocks", "input_blocks", "middle_block", "output_blocks")
#: How diffusers' name begins for a layer in one of a denoiser's main blocks.
_IN_A_BLOCK = re.compile(r"\w+\.\d+\.|mid_block\.")
_DIFFUSERS_CONVENTIONS = ("diffusers", "diffusers-attn")


class Plan(NamedTuple):
    """What to write."""

    #: By the key that the tool expects, less the tensors' suffixes.
    layers: dict[str, ConvertedLayer]
    #: A sentence for each thing that had to be assumed.
    assumptions: list[str]


def plan(modules: Sequence[AdaptedModule], tool: Tool, base: Base | None, base_is_diffusers: bool = False) -> Plan:
    """Raises WeightlintError, naming them, for modules that cannot be mapped."""
    modules = _with_lone_clip_placed(modules)
    if base:
        if base_is_diffusers and base.architecture is None:
            _refuse_diffusers_names([module for module in modules if not module.component], tool)
        return _plan_for(base.architecture, modules, tool, base)
    sizes = sizes_of(modules)
    candidates = allowed(sizes)
    if not candidates:
        return _plan_for_unknown_model(modules, tool)
    best = likeliest(candidates, sizes)
    chosen = _plan_for(best[0], modules, tool)
    rivals = [other for other in candidates if other != best[0] and _keys_differ(other, chosen, modules, tool)]
    if set(rivals) & set(best) or (rivals and not _is_telling(modules)):
        titles = listed(candidate.title for candidate in candidates)
        raise WeightlintError(f"Its shapes fit {titles}, whose layers differ in {tool} names. {NAME_THE_BASE}")
    if rivals:
        chosen.assumptions.append(
            f"It is converted for {best[0].title}, whose last blocks it ends on, but its shapes fit "
            f"{listed(rival.title for rival in rivals)} too. To be sure, name the base model with `--base`."
        )
    return chosen


def _with_lone_clip_placed(modules: Sequence[AdaptedModule]) -> Sequence[AdaptedModule]:
    """An adapter that was trained on CLIP by itself does not say in its keys that it is for a text encoder."""
    if any(module.component for module in modules):
        return modules
    clips = allowed(sizes_of(modules), CLIPS)
    if not clips:
        return modules
    component = TEXT_ENCODERS[1] if clips[0].title == "CLIP-G" else TEXT_ENCODERS[0]
    return [module._replace(component=component) for module in modules]


def _is_telling(modules: Sequence[AdaptedModule]) -> bool:
    """Whether its last blocks tell the base. One list of blocks may end anywhere by choice, but hardly two."""
    if modules[0].convention == "xlabs":  # That trainer is for FLUX.1 alone.
        return True
    return len(last_blocks(sizes_of(modules))) > 1


def _keys_differ(architecture: KnownModel, chosen: Plan, modules: Sequence[AdaptedModule], tool: Tool) -> bool:
    try:
        return _plan_for(architecture, modules, tool).layers.keys() != chosen.layers.keys()
    except WeightlintError:  # It lacks one of the adapter's layers, so it is not the base.
        return False


def _plan_for_unknown_model(modules: Sequence[AdaptedModule], tool: Tool) -> Plan:
    """Names are kept, which is refused where they are plainly another tool's."""
    main = [module for module in modules if not module.component]
    _refuse_diffusers_names([module for module in main if module.convention in _DIFFUSERS_CONVENTIONS], tool)
    if tool == "diffusers":
        refuse(
            [module for module in main if module.convention == "comfy"],
            f"The model is none that we know, and diffusers may name its layers differently. {NAME_THE_BASE}",
        )
    result = _plan_for(None, modules, tool)
    if main:
        result.assumptions.append(
            "The base model is none that we know, so the modules keep their names, which the tool may not expect."
        )
    return result


def _refuse_diffusers_names(modules: Sequence[AdaptedModule], tool: Tool) -> None:
    """For an unknown model. kohya files have diffusers' names for any UNet, and for nothing else for certain."""
    if tool == "diffusers":
        return
    if tool == "kohya" and any(flat(module.path).startswith(tuple(map(flat, _UNET_STACKS))) for module in modules):
        return
    refuse(
        modules,
        f"These are diffusers' names for a model that we do not know, and its {tool} names may differ. "
        "With `--base`, name the single file that the tool loads.",
    )


def _plan_for(
    architecture: KnownModel | None, modules: Sequence[AdaptedModule], tool: Tool, base: Base | None = None
) -> Plan:
    if base:
        _check_against_base(modules, base)
    main = [module for module in modules if not module.component]
    layers = _with_dots(main, architecture, tool, base)
    assumptions = []
    if architecture:
        naming = _naming(tool, architecture, base)
        _refuse_unknown_layers(layers, architecture, tool, base_has_naming=bool(base and base.naming == naming))
        layers = fusing.renamed(layers, architecture, naming, base)
        if tool == "kohya":
            assumptions = _outside_blocks(layers, architecture)
        if tool == "comfy":
            layers = [_with_comfy_name(layer, architecture) for layer in layers]
    elif tool == "diffusers":
        refuse(
            [layer.module for layer in layers if layer.path.startswith(_ORIGINAL_STACKS)],
            f"diffusers names and fuses such layers differently, and the model is none that we know. {NAME_THE_BASE}",
        )

    is_unet = _is_unet(architecture, layers)
    prefix = {"kohya": "lora_unet", "comfy": "diffusion_model", "diffusers": "unet" if is_unet else "transformer"}[tool]
    keyed = [(key_for(tool, prefix, layer.path), layer) for layer in layers]
    if is_unet and base and not base.published:  # All UNets have the same names, so theirs do not tell the encoders.
        architecture = None
    keyed += encoder_layers([module for module in modules if module.component], tool, architecture)
    counts = Counter(key for key, _ in keyed)
    if repeated := [key for key, count in counts.items() if count > 1]:
        raise WeightlintError(f"Two modules would get each of these names: {summary(repeated)}.")
    return Plan(dict(keyed), assumptions)


def _check_against_base(modules: Sequence[AdaptedModule], base: Base) -> None:
    """A base need not have the text encoders, whose names are the same everywhere."""
    absent, resized, ambiguous = [], [], []
    for module in modules:
        layer = base.locate(module)
        if layer is None and not module.component:
            absent.append(module)
        if layer and layer.shape and not takes(layer.shape, module):
            resized.append(module)
        if module.convention in FLATTENED and flat(module.path) in base.ambiguous:
            ambiguous.append(module)
    refuse(absent, "The base has no such layers, or has them fused in another way.")
    refuse(resized, "The base has these layers in other sizes.")
    refuse(ambiguous, "Two layers of the base have each of these names once their dots are underscores.")


def _with_dots(
    modules: Sequence[AdaptedModule], architecture: KnownModel | None, tool: Tool, base: Base | None
) -> list[ConvertedLayer]:
    """Each module under its dotted path, as the base or the architecture's table has it."""
    entries = index(architecture).entries if architecture else {}
    layers, hidden = [], []
    for module in modules:
        known = base.locate(module) if base else entries.get(flat(module.path))
        if known:
            layers.append(whole_layer(module, known.path))
        elif module.convention not in FLATTENED or tool == "kohya":
            layers.append(whole_layer(module, module.path))
        else:
            hidden.append(module)
    refuse(hidden, f"Underscores hide where the dots were. {NAME_THE_BASE}")
    return layers


def _naming(tool: Tool, architecture: KnownModel, base: Base | None) -> Naming:
    if tool == "diffusers":
        return "diffusers"
    if base and not base.published:  # No tool has a habit for a model of the user's own.
        return base.naming
    return architecture.kohya if tool == "kohya" else architecture.comfy


def _refuse_unknown_layers(
    layers: Sequence[ConvertedLayer], architecture: KnownModel, tool: Tool, base_has_naming: bool
) -> None:
    """A layer that the table lacks keeps its name only if the base or the source has it under the tool's names."""
    if base_has_naming:
        return
    entries = index(architecture).entries
    refuse(
        [layer.module for layer in layers if flat(layer.path) not in entries and layer.module.convention != tool],
        f"{architecture.title}, as we know it, has no such layers, so their {tool} names are unknown. "
        f"With `--base`, name the model as that tool loads it. {DROP_THEM}",
    )


def _with_comfy_name(layer: ConvertedLayer, architecture: KnownModel) -> ConvertedLayer:
    entry = index(architecture).entries.get(flat(layer.path))
    if entry and entry.layer.comfy and entry.path == entry.layer.original:
        return layer._replace(path=entry.layer.comfy)
    return layer


def _outside_blocks(layers: Sequence[ConvertedLayer], architecture: KnownModel) -> list[str]:
    """Not every program that reads a kohya file looks outside the blocks."""
    entries = index(architecture).entries
    outside = []
    for layer in layers:
        entry = entries.get(flat(layer.path))
        if entry and layer.module.convention != "kohya" and not _IN_A_BLOCK.match(entry.layer.diffusers):
            outside.append(layer.path)
    if not outside:
        return []
    return [
        f"kohya's own scripts adapt the blocks, and may pass over {summary(outside)}. "
        "To apply all of it, load it in ComfyUI with `--to comfy`."
    ]


def _is_unet(architecture: KnownModel | None, layers: Sequence[ConvertedLayer]) -> bool:
    if architecture and architecture.families[0] in _UNET_FAMILIES:
        return True
    return any(layer.module.name.startswith("unet.") or layer.path.startswith(_UNET_STACKS) for layer in layers)
