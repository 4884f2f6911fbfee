"""Finding an adapter's modules in a base, whichever naming each of them has."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from weightlint.adapters import AdaptedModule
from weightlint.adapters.algorithms import Sizes
from weightlint.adapters.architectures import DENOISERS, KnownModel, Naming
from weightlint.adapters.conventions import FLATTENED, PREFIXES, TEXT_ENCODERS, flat
from weightlint.adapters.families import allowed, index
from weightlint.matching.layers import LayerWeight, weights
from weightlint.matching.target import Shape, Target

_FIRST, _SECOND, _ = TEXT_ENCODERS
#: Where a pipeline, or a single file that holds one, keeps each component.
_COMPONENTS = {
    **{prefix.text: prefix.component for prefix in PREFIXES if prefix.convention in ("diffusers", "comfy")},
    "model.diffusion_model.": "",
    "cond_stage_model.transformer.": _FIRST,
    "cond_stage_model.model.": _FIRST,
    "conditioner.embedders.0.transformer.": _FIRST,
    "conditioner.embedders.0.model.": _FIRST,
    "conditioner.embedders.1.model.": _SECOND,
}
#: Single files keep OpenCLIP's names, and adapters have those of transformers.
_OPEN_CLIP = re.compile(r"transformer\.resblocks\.(\d+)\.(.+)")
_OPEN_CLIP_LAYERS = {
    "attn.in_proj": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "attn.out_proj": ("self_attn.out_proj",),
    "mlp.c_fc": ("mlp.fc1",),
    "mlp.c_proj": ("mlp.fc2",),
}
#: Any transformer may share a few kinds of layer, such as `blocks.N.attn.qkv`, with one that we know.
_TELLING_KINDS = 7


class Found(NamedTuple):
    component: str
    #: With its dots, in the adapter's naming, which need not be the base's.
    path: str
    shape: Shape | None


class Base:
    """A model's layers, by component and flat name."""

    def __init__(self, target: Target) -> None:
        layers = weights(target)
        self._whole = {name: Found("", name, weight.shape) for name, weight in layers.items()}
        self._whole_by_flat_name = {flat(name): found for name, found in self._whole.items()}
        self.components: dict[str, dict[str, Found]] = {}
        #: Flat names that two layers share, such as those of `a.b_c` and `a_b.c`.
        self.ambiguous: set[str] = set()
        for found in [*_in_components(layers)] or self._whole.values():
            if self.components.setdefault(found.component, {}).setdefault(flat(found.path), found) != found:
                self.ambiguous.add(flat(found.path))

    @cached_property
    def _matrices(self) -> dict[str, Shape | None]:
        main = self.components.get("", {})
        return {name: found.shape for name, found in main.items() if found.shape is None or len(found.shape) > 1}

    @cached_property
    def published(self) -> KnownModel | None:
        """The architecture that it is, sizes and all."""
        sizes = {name: Sizes(shape[0], shape[1]) if shape else Sizes() for name, shape in self._matrices.items()}
        return next(iter(allowed(sizes)), None)

    @cached_property
    def architecture(self) -> KnownModel | None:
        """The architecture whose names it has, at any size."""
        known = {row: self._matrices.keys() & index(row).entries.keys() for row in DENOISERS}
        best = max(known, key=lambda row: len(known[row]))
        kinds = {re.sub(r"\d+", "", name) for name in known[best]}
        resembles = 2 * len(known[best]) > len(self._matrices) and len(kinds) >= _TELLING_KINDS
        return self.published or (best if resembles else None)

    @cached_property
    def naming(self) -> Naming:
        entries = index(self.architecture).entries if self.architecture else {}
        own = (entry for name in self._matrices if (entry := entries.get(name)))
        return "diffusers" if all(entry.path in entry.layer.parts for entry in own) else "original"

    def locate(self, module: AdaptedModule) -> Found | None:
        name = flat(module.path)
        if module.component:
            # Trainers disagree on T5's number, and a base may be a text encoder alone.
            homes = (module.component, *TEXT_ENCODERS, "") if is_t5(name) else (module.component, "")
            return next((found for home in homes if (found := self.components.get(home, {}).get(name))), None)
        # A language model's `transformer.` is part of its names, and no component.
        exact = None if module.convention in FLATTENED else self._whole.get(module.path)
        return exact or self.layer(name) or self._whole_by_flat_name.get(name)

    def layer(self, name: str) -> Found | None:
        """A layer of the main model by its flat name in either naming, fused or split as that name has it."""
        main = self.components.get("", {})
        if name in main:
            return main[name]
        entry = self.architecture and index(self.architecture).entries.get(name)
        if not entry:
            return None
        parts = entry.layer.parts
        if entry.path in parts:
            sources = [main.get(flat(entry.layer.original))]
            share = (parts[entry.path] or 1, sum(rows or 1 for rows in parts.values()))
        else:
            sources, share = [main.get(flat(part)) for part in parts], (1, 1)
        shapes = [source.shape for source in sources if source]
        if len(shapes) < len(sources):
            return None
        rows = sum(shape[0] for shape in shapes if shape) * share[0] // share[1]
        return Found("", entry.path, shapes[0] and (rows, *shapes[0][1:]))


def takes(weight: Shape, module: AdaptedModule) -> bool:
    """A 1×1 convolution and a linear layer take each other's adapters, except in peft."""
    if {*(module.sizes.kernel or ()), *weight[2:]} == {1} and module.convention != "peft":
        return module.sizes._replace(kernel=None).allow(weight[:2])
    return module.sizes.allow(weight)


def is_t5(path: str) -> bool:
    return flat(path).startswith("encoder_block_")


def _in_components(layers: Mapping[str, LayerWeight]) -> Iterator[Found]:
    for name, (_, shape) in layers.items():
        prefix = next((prefix for prefix in _COMPONENTS if name.startswith(prefix)), None)
        if prefix is None:
            continue
        component, path = _COMPONENTS[prefix], name.removeprefix(prefix)
        block = _OPEN_CLIP.fullmatch(path)
        if block and shape and (parts := _OPEN_CLIP_LAYERS.get(block[2])):
            for part in parts:
                yield Found(
                    component, f"text_model.encoder.layers.{block[1]}.{part}", (shape[0] // len(parts), *shape[1:])
                )
        else:
            yield Found(component, path, shape)
