"""What a config, or a GGUF's metadata, says that the model is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from weightlint.formats.checkpoint import Checkpoint

_NAME_KEYS = ("architectures", "_class_name", "architecture", "model_type", "general.architecture")
#: For each figure: its keys in the configs of transformers and diffusers, then in GGUF.
_FIGURES = {
    "layers": ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers", "block_count"),
    "hidden_size": ("hidden_size", "n_embd", "d_model", "dim", "embedding_length"),
    "heads": (
        "num_attention_heads",
        "n_head",
        "n_heads",
        "num_heads",
        "encoder_attention_heads",
        "attention.head_count",
    ),
    "key_value_heads": ("num_key_value_heads", "attention.head_count_kv"),
    "experts": ("num_local_experts", "num_experts", "n_routed_experts", "expert_count"),
    "vocab_size": ("vocab_size",),
    "context_length": ("max_position_embeddings", "n_positions", "context_length"),
}
_PHRASES = {
    "layers": "{:,} layers",
    "hidden_size": "width {:,}",
    "heads": "{:,} heads",
    "key_value_heads": "{:,} KV heads",
    "experts": "{:,} experts",
    "vocab_size": "vocabulary {:,}",
    "context_length": "context {:,}",
}


@dataclass(frozen=True)
class Architecture:
    name: str
    layers: int | None = None
    hidden_size: int | None = None
    heads: int | None = None
    key_value_heads: int | None = None
    experts: int | None = None
    vocab_size: int | None = None
    context_length: int | None = None
    #: Such as `gptq` or `bitsandbytes`.
    quantization: str | None = None

    def __str__(self) -> str:
        figures = {key: getattr(self, key) for key in _PHRASES}
        if self.key_value_heads == self.heads:
            del figures["key_value_heads"]
        phrases = [_PHRASES[key].format(figure) for key, figure in figures.items() if figure]
        quantized = [f"quantized by {self.quantization}"] if self.quantization else []
        return " · ".join([self.name, *phrases, *quantized]).replace("· 1 layers", "· 1 layer")


def architecture(checkpoint: Checkpoint) -> Architecture | None:
    settings = _settings(checkpoint)
    stated = (value[0] if isinstance(value, list) and value else value for value in map(settings.get, _NAME_KEYS))
    if (name := next((value for value in stated if value and isinstance(value, str)), None)) is None:
        return None
    figures = {
        field: next((value for value in map(settings.get, keys) if type(value) is int and 0 < value < 2**63), None)
        for field, keys in _FIGURES.items()
    }
    method = _section(settings, "quantization_config").get("quant_method")
    return Architecture(name[:200], **figures, quantization=method[:200] if isinstance(method, str) else None)


def quoted_figures(config: Mapping[str, Any]) -> list[str]:
    """The sizes that a config of transformers has as text. Code of a model's own might take them so."""
    if "model_type" not in config or "auto_map" in config:
        return []
    keys = (key for keys in _FIGURES.values() for key in keys)
    return [
        key for key in (*keys, "intermediate_size") if isinstance(text := config.get(key), str) and text.isdecimal()
    ]


def _settings(checkpoint: Checkpoint) -> Mapping[str, Any]:
    if family := checkpoint.metadata.get("general.architecture"):
        own = {key.removeprefix(f"{family}."): value for key, value in checkpoint.metadata.items()}
        return {key: int(value) if value.isdecimal() and len(value) < 19 else value for key, value in own.items()}
    config = checkpoint.config or {}
    return {**_section(config, "text_config"), **config}


def _section(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = config.get(key)
    return section if isinstance(section, dict) else {}
