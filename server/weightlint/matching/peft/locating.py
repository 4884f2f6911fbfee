"""Finding an adapter's modules in a base, whichever naming each of them has."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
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


class BaseLayer(NamedTuple):
    """A layer of the base, as an adapter sees it."""

    component: str
    #: With its dots, in the adapter's naming, which need not be the base's.
    path: str
    shape: Shape | None
    #: The base's own name for it. None where the base has it fused with others, or split.
    layer: str | None = None


class Base:
    """A model's layers, by component and flat name."""

    def __init__(self, target: Target) -> None:
        layer_weights = weights(target)
        self._by_name: dict[str, BaseLayer] = {}
        self._by_flat_name: dict[str, BaseLayer] = {}
        for name, weight in layer_weights.items():
            self._by_name[name] = self._by_flat_name[flat(name)] = BaseLayer("", name, weight.shape, name)
        self.components: dict[str, dict[str, BaseLayer]] = {}
        #: Flat names that two layers share, such as those of `a.b_c` and `a_b.c`.
        self.ambiguous: set[str] = set()
        for layer in list(_in_components(layer_weights)) or self._by_name.values():
            component = self.components.setdefault(layer.component, {})
            first = component.setdefault(flat(layer.path), layer)
            if (first.path, first.shape) != (layer.path, layer.shape):
                self.ambiguous.add(flat(layer.path))

    @cached_property
    def _matrices(self) -> dict[str, Shape | None]:
        """The main model's weights, without its norms."""
        matrices = {}
        for name, layer in self.components.get("", {}).items():
            if layer.shape is None or len(layer.shape) > 1:
                matrices[name] = layer.shape
        return matrices

    @cached_property
    def published(self) -> KnownModel | None:
        """The known model that it is, sizes and all."""
        sizes = {}
        for name, shape in self._matrices.items():
            sizes[name] = Sizes(shape[0], shape[1]) if shape else Sizes()
        return next(iter(allowed(sizes)), None)

    @cached_property
    def architecture(self) -> KnownModel | None:
        """The known model whose names it has, at any size."""
        if self.published:
            return self.published
        shared_names = {model: self._matrices.keys() & index(model).entries.keys() for model in DENOISERS}
        best = max(shared_names, key=lambda model: len(shared_names[model]))
        kinds = {re.sub(r"\d+", "", name) for name in shared_names[best]}
        if 2 * len(shared_names[best]) > len(self._matrices) and len(kinds) >= _TELLING_KINDS:
            return best
        return None

    @cached_property
    def naming(self) -> Naming:
        """Whether its layers have diffusers' names or the original ones."""
        if self.architecture:
            entries = index(self.architecture).entries
            for name in self._matrices.keys() & entries.keys():
                if entries[name].path not in entries[name].layer.parts:
                    return "original"
        return "diffusers"

    def locate(self, module: AdaptedModule) -> BaseLayer | None:
        """The layer that an adapter's module is for."""
        name = flat(module.path)
        if module.component:
            return self._in_text_encoder(name, module.component)
        # A language model's `transformer.` is part of its names, and no component.
        if module.convention not in FLATTENED and module.path in self._by_name:
            return self._by_name[module.path]
        return self.layer(name) or self._by_flat_name.get(name)

    def _in_text_encoder(self, name: str, component: str) -> BaseLayer | None:
        candidates = [component]
        if is_t5(name):  # Trainers disagree on its number.
            candidates += TEXT_ENCODERS
        candidates.append("")  # A base may be a text encoder alone.
        for candidate in candidates:
            if layer := self.components.get(candidate, {}).get(name):
                return layer
        return None

    def layer(self, name: str) -> BaseLayer | None:
        """A layer of the main model by its flat name in either naming, fused or split as that name has it."""
        main = self.components.get("", {})
        if name in main:
            return main[name]
        entry = self.architecture and index(self.architecture).entries.get(name)
        if not entry:
            return None
        parts = entry.layer.parts
        if entry.path in parts:  # The base has the original layer, of which this is a share.
            names = [flat(entry.layer.original)]
            share = Fraction(parts[entry.path] or 1, sum(rows or 1 for rows in parts.values()))
        else:
            names = list(map(flat, parts))
            share = Fraction(1)
        if not all(map(main.__contains__, names)):
            return None
        first = main[names[0]]
        own_name = first.layer if len(parts) == 1 else None
        if not first.shape:
            return BaseLayer("", entry.path, first.shape, own_name)
        rows = 0
        for source in names:
            if shape := main[source].shape:
                rows += shape[0]
        return BaseLayer("", entry.path, (int(rows * share), *first.shape[1:]), own_name)


def takes(weight: Shape, module: AdaptedModule) -> bool:
    """A 1×1 convolution and a linear layer take each other's adapters, except in peft."""
    if {*(module.sizes.kernel or ()), *weight[2:]} == {1} and module.convention != "peft":
        return module.sizes._replace(kernel=None).allow(weight[:2])
    return module.sizes.allow(weight)


def is_t5(path: str) -> bool:
    """Whether this is a layer of the text encoder T5."""
    return flat(path).startswith("encoder_block_")


def _in_components(layers: Mapping[str, LayerWeight]) -> Iterator[BaseLayer]:
    for name, (_, shape) in layers.items():
        prefix = next(filter(name.startswith, _COMPONENTS), None)
        if prefix is None:
            continue
        component, path = _COMPONENTS[prefix], name.removeprefix(prefix)
        block = _OPEN_CLIP.fullmatch(path)
        if not (block and shape and block[2] in _OPEN_CLIP_LAYERS):
            yield BaseLayer(component, path, shape, name)
            continue
        parts = _OPEN_CLIP_LAYERS[block[2]]
        part_shape = (shape[0] // len(parts), *shape[1:])
        own_name = name if len(parts) == 1 else None
        for part in parts:
            yield BaseLayer(component, f"text_model.encoder.layers.{block[1]}.{part}", part_shape, own_name)
