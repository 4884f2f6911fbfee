"""How peft names a model's tensors once it has wrapped the model."""

import re

from weightlint.formats.wrappers import PEFT_BASE_LAYER, PEFT_PREFIX

PREFIX = PEFT_PREFIX
BASE_LAYER = PEFT_BASE_LAYER

_WRAPPING = re.compile(rf"(?<=\.)(token_adapter|{BASE_LAYER}|original_module|modules_to_save(\.default)?)\.")
_ADAPTERS_OWN = re.compile(r"\.original_module\.|\.(lora|ia3|hada|lokr|b?oft|vera|ranknum)\w*\.default(\.|$)")
_TOKEN_ROWS = ".trainable_tokens_delta"

#: Finds the keys of a model that was saved with peft's layers in place.
UNMERGED = re.compile(rf"\.(lora_[AB]|{BASE_LAYER})\.")


def unwrapped(name: str) -> str:
    """A module's or tensor's name without the levels that peft has added to it."""
    return _WRAPPING.sub("", f"{name.removeprefix(PREFIX)}.")[:-1]


def plain_name(key: str) -> str | None:
    """What a key of a peft model is called in the model alone. None for a tensor that only peft has."""
    if _ADAPTERS_OWN.search(key):
        return None
    return unwrapped(key)


def nested(path: str, depth: int) -> str:
    """The name of a layer inside `depth` adapters, as when several parameters of one module are adapted."""
    return PREFIX + path + f".{BASE_LAYER}" * depth


def base_key(layer: str, parameter: str) -> str:
    """What a layer's own `weight` or `bias` is called once the layer has an adapter."""
    return f"{layer}.{BASE_LAYER}.{parameter}"


def factor_keys(layer: str) -> tuple[str, str]:
    """The down and up factors of a LoRA on a linear layer, as `state_dict()` names them. A file lacks `.default`."""
    return f"{layer}.lora_A.default.weight", f"{layer}.lora_B.default.weight"


def lora_endings(layer: str) -> dict[str, str]:
    """How the keys of a LoRA's two factors end on a layer of this kind, by role."""
    if layer == "Embedding":
        return {"down": "lora_embedding_A", "up": "lora_embedding_B"}
    return {"down": "lora_A.weight", "up": "lora_B.weight"}


def token_rows_key(layer: str) -> str:
    """The key that holds the trainable tokens of this layer."""
    return f"{PREFIX}{layer}.token_adapter{_TOKEN_ROWS}"


def token_rows_layer(key: str) -> str | None:
    """The layer whose trainable tokens this key holds, if it holds any."""
    if key.startswith(PREFIX) and key.endswith(_TOKEN_ROWS):
        return unwrapped(key.removesuffix(_TOKEN_ROWS))
    return None
