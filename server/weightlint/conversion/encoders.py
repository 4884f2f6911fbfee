"""Each family's text encoders, and what each tool calls their layers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from weightlint.adapters import AdaptedModule
from weightlint.adapters.architectures import KnownModel
from weightlint.adapters.conventions import TEXT_ENCODERS, flat
from weightlint.conversion.tools import DROP_THEM, NAME_THE_BASE, ConvertedLayer, Tool, key_for, refuse, whole_layer

_FIRST, _SECOND, _THIRD = TEXT_ENCODERS


class Kind(NamedTuple):
    """A kind of text encoder."""

    #: Matches the flat name of each layer that the tools adapt.
    pattern: re.Pattern[str]
    #: That layer's path, from the pattern's groups.
    path: str
    #: The level that ComfyUI has above the path.
    comfy_root: str = ""


_CLIP = Kind(
    re.compile(r"encoder_layers_(\d+)_(self_attn|mlp)_((?:q|k|v|out)_proj|fc[12])"),
    "text_model.encoder.layers.{}.{}.{}",
)
_T5 = Kind(
    re.compile(r"encoder_block_(\d+)_layer_([01])_(SelfAttention|DenseReluDense)_([qkvo]|wi_[01]|wo)"),
    "encoder.block.{}.layer.{}.{}.{}",
)
_DECODER = Kind(
    re.compile(r"(?:model_|language_model_)*layers_(\d+)_(self_attn|mlp)_((?:[qkvo]|gate|up|down)_proj)"),
    "layers.{}.{}.{}",
    comfy_root=".model",
)


class Encoder(NamedTuple):
    kind: Kind
    #: Its place in a diffusers pipeline.
    component: str
    comfy: str
    #: Its prefix in a kohya file; None where no tool reads one.
    kohya: str | None = None

    def prefix(self, tool: Tool, family: str) -> str | None:
        """None where the tool would pass over its layers."""
        if tool == "comfy":
            return f"text_encoders.{self.comfy}.transformer{self.kind.comfy_root}"
        if tool == "kohya":
            return self.kohya
        # diffusers' loaders adapt no T5 and no language model, and nothing but the denoiser of a video pipeline.
        if self.kind == _CLIP and family != "hunyuan-video":
            return self.component
        return None


_CLIP_L = Encoder(_CLIP, _FIRST, "clip_l", "lora_te1")
_CLIP_G = Encoder(_CLIP, _SECOND, "clip_g", "lora_te2")
_LONE_T5 = Encoder(_T5, _FIRST, "t5xxl", "lora_te1")

#: By family, or by an architecture's title where the sizes of one family differ.
_ENCODERS = {
    "sd1": [Encoder(_CLIP, _FIRST, "clip_l", "lora_te")],
    "sd2": [Encoder(_CLIP, _FIRST, "clip_h", "lora_te")],
    "sdxl": [_CLIP_L, _CLIP_G],
    "sd3": [_CLIP_L, _CLIP_G, Encoder(_T5, _THIRD, "t5xxl", "lora_te3")],
    "flux1": [_CLIP_L, Encoder(_T5, _SECOND, "t5xxl", "lora_te3")],
    "FLUX.2 klein 4B": [Encoder(_DECODER, _FIRST, "qwen3_4b")],
    "FLUX.2 klein 9B": [Encoder(_DECODER, _FIRST, "qwen3_8b")],
    "FLUX.2 dev": [Encoder(_DECODER, _FIRST, "mistral3_24b")],
    "hunyuan-video": [Encoder(_DECODER, _FIRST, "llama"), Encoder(_CLIP, _SECOND, "clip_l", "lora_te1")],
    "qwen-image": [Encoder(_DECODER, _FIRST, "qwen25_7b")],
    "z-image": [Encoder(_DECODER, _FIRST, "qwen3_4b")],
    "lumina2": [Encoder(_DECODER, _FIRST, "gemma2_2b", "lora_te")],
    "wan": [Encoder(_T5, _FIRST, "umt5xxl")],
    "ltx-video": [_LONE_T5],
    "pixart": [_LONE_T5],
}
_CLIP_L_WIDTH, _CLIP_H_WIDTH = 768, 1024


def encoder_layers(
    modules: Sequence[AdaptedModule], tool: Tool, architecture: KnownModel | None
) -> list[tuple[str, ConvertedLayer]]:
    """The key and the layer for each module of a text encoder. Refuses those that the tool would pass over."""
    family = _family(modules, architecture)
    layers, unknown, ignored = [], [], []
    for module in modules:
        match = _find_layer(module, _ENCODERS[family])
        if match is None:
            unknown.append(module)
            continue
        encoder, path = match
        prefix = encoder.prefix(tool, family)
        if prefix is None:
            ignored.append(module)
            continue
        layers.append((key_for(tool, prefix, path), whole_layer(module, path)))
    if architecture is None:
        refuse(unknown, f"Their names do not tell which text encoder they are for. {NAME_THE_BASE} {DROP_THEM}")
    else:
        refuse(unknown, f"They are no known layers of {architecture.title}'s text encoders. {DROP_THEM}")
    refuse(
        ignored, f"A LoRA is not applied to this text encoder under {tool} names, only with `--to comfy`. {DROP_THEM}"
    )
    return layers


def _family(modules: Sequence[AdaptedModule], architecture: KnownModel | None) -> str:
    """A key of `_ENCODERS`. Without an architecture, a family that has encoders like these."""
    if architecture and architecture.title in _ENCODERS:
        return architecture.title
    if architecture:
        return architecture.families[0]
    for module in modules:
        width = min(module.sizes.out_size or 0, module.sizes.in_size or 0)
        is_clip = _CLIP.pattern.fullmatch(flat(module.path))
        if is_clip and module.component == _SECOND:
            return "hunyuan-video" if width == _CLIP_L_WIDTH else "sd3"
        if is_clip and width == _CLIP_H_WIDTH:
            return "sd2"
    if any(module.component != _FIRST or module.name.startswith("lora_te1_") for module in modules):
        return "flux1"
    return "sd1"


def _find_layer(module: AdaptedModule, encoders: Sequence[Encoder]) -> tuple[Encoder, str] | None:
    """Tools number the encoders differently, so the number only decides between two of one kind."""
    name = flat(module.path)
    for encoder in sorted(encoders, key=lambda encoder: encoder.component != module.component):
        if match := encoder.kind.pattern.fullmatch(name):
            return encoder, encoder.kind.path.format(*match.groups())
    return None
