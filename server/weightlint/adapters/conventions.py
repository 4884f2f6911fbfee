"""How each tool writes a module's name in a key."""

import re
from typing import NamedTuple

from weightlint.formats.wrappers import PEFT_PREFIX, without_wrappers

#: diffusers' names for a pipeline's text encoders. The main model, whatever it is, has the component "".
TEXT_ENCODERS = ("text_encoder", "text_encoder_2", "text_encoder_3")
_FIRST, _SECOND, _THIRD = TEXT_ENCODERS


class Prefix(NamedTuple):
    text: str
    convention: str
    component: str = ""


_COMFY_LANGUAGE_MODELS = ("llama", "gemma2_2b", "qwen25_7b", "qwen3_4b", "qwen3_8b", "mistral3_24b")
PREFIXES = (
    Prefix("lora_unet_", "kohya"),
    Prefix("lora_transformer_", "kohya"),
    Prefix("lora_te_", "kohya", _FIRST),
    Prefix("lora_te1_", "kohya", _FIRST),
    Prefix("lora_te2_", "kohya", _SECOND),
    Prefix("lora_te3_", "kohya", _THIRD),
    Prefix("lycoris_", "lycoris"),
    Prefix(PEFT_PREFIX, "peft"),
    Prefix("base_model.", "peft"),
    Prefix("diffusion_model.", "comfy"),
    Prefix("text_encoders.clip_l.transformer.", "comfy", _FIRST),
    Prefix("text_encoders.clip_h.transformer.", "comfy", _FIRST),
    Prefix("text_encoders.clip_g.transformer.", "comfy", _SECOND),
    Prefix("text_encoders.t5xxl.transformer.", "comfy", _THIRD),
    Prefix("text_encoders.umt5xxl.transformer.", "comfy", _FIRST),
    *(Prefix(f"text_encoders.{name}.transformer.model.", "comfy", _FIRST) for name in _COMFY_LANGUAGE_MODELS),
    Prefix("unet.", "diffusers"),
    Prefix("transformer.", "diffusers"),
    *(Prefix(f"{component}.", "diffusers", component) for component in TEXT_ENCODERS),
)

#: Adapters that sat in an attention processor: how the stem ends, the convention, and the layer that is meant.
_PROCESSORS = (
    (re.compile(r"\.processor\.(qkv|proj)_lora1$"), "xlabs", r".img_attn.\1"),
    (re.compile(r"\.processor\.(qkv|proj)_lora2$"), "xlabs", r".txt_attn.\1"),
    (re.compile(r"\.processor\.to_out_lora$"), "diffusers-attn", ".to_out.0"),
    (re.compile(r"\.processor\.(to_[qkv])_lora$"), "diffusers-attn", r".\1"),
)

#: What a whole key tells where it has no prefix.
_UNPREFIXED = (
    (re.compile(r"^(double|single)_blocks\..*\.lora_[AB]\b"), "bfl"),
    (re.compile(r"(^|\.)lora_[AB](\.[^.]+)?\.weight$"), "peft"),
)

#: Where a file mixes conventions, the first of these names it.
CONVENTIONS = ("kohya", "lycoris", "comfy", "xlabs", "diffusers-attn", "diffusers", "bfl", "peft", "other")
#: These write each dot of a module's path as an underscore, which cannot be undone from the name alone.
FLATTENED = ("kohya", "lycoris")


class Stem(NamedTuple):
    """What a key says before its suffix."""

    convention: str
    component: str
    #: The module's name within its component.
    path: str


def parse_stem(stem: str, key: str) -> Stem:
    """`key` is any one of the module's keys: with no prefix, only its suffix tells the convention."""
    stem = without_wrappers(stem)
    prefix = next((prefix for prefix in PREFIXES if stem.startswith(prefix.text)), Prefix("", ""))
    path = stem.removeprefix(prefix.text)
    convention = prefix.convention
    if ".processor." in path:
        for ending, word, layer in _PROCESSORS:
            path, matches = ending.subn(layer, path)
            if matches and convention in ("", "diffusers"):
                convention = word
    if not convention:
        convention = next((word for pattern, word in _UNPREFIXED if pattern.search(key)), "other")
    return Stem(convention, prefix.component, path)


def flat(path: str) -> str:
    """A path in the form that all conventions agree on. CLIP lost its `text_model` level in transformers 5."""
    return path.replace(".", "_").removeprefix("text_model_")
