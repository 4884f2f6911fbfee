"""How llama.cpp's converter changes a transformers model's tensors, by architecture."""

import re
from collections.abc import Mapping
from typing import Literal

#: - "query", "key": in each head, the rows of the two rotary halves alternate.
#: - "transposed": transformers keeps the weight as [in, out].
#: - "plus one": the norm multiplies by 1 + weight, and llama.cpp stores the sum.
Change = Literal["query", "key", "transposed", "plus one"]

_ROTARY: dict[str, Change] = {"attn_q": "query", "attn_k": "key"}
_NORMS: dict[str, Change] = {r"\w*norm": "plus one"}
#: By architecture, a pattern for each kind of layer that is changed. Other architectures are not known.
CHANGES: dict[str, dict[str, Change]] = {
    **dict.fromkeys(("llama", "granite", "smollm3", "olmo"), _ROTARY),
    **dict.fromkeys(("gemma", "gemma2", "gemma3", "nemotron"), _NORMS),
    "gpt2": {"attn_qkv|attn_output|ffn_up|ffn_down": "transposed"},
    **{name: {} for name in ("qwen2", "qwen3", "qwen2moe", "qwen3moe", "olmo2", "phi3", "starcoder2", "stablelm")},
    **{name: {} for name in ("t5", "t5encoder")},
}

#: llama.cpp's name for a tensor, and in it the word for the layer.
_GGUF_NAME = re.compile(r"(?:^|\.)(?:blk\.\d+\.|(?=output_norm\.))(\w+)")


def layer_word(gguf_name: str) -> str | None:
    """`attn_q` for `blk.0.attn_q.weight`. None for a tensor that no converter changes."""
    match = _GGUF_NAME.search(gguf_name)
    return match[1] if match else None


def change_of(architecture: str, gguf_name: str) -> Change | None:
    word = layer_word(gguf_name) or ""
    for pattern, change in CHANGES.get(architecture, {}).items():
        spares_it = gguf_name.endswith(".bias") and change in ("transposed", "plus one")
        if re.fullmatch(pattern, word) and not spares_it:
            return change
    return None


def head_count(metadata: Mapping[str, str], change: Change) -> int:
    """Of a query's or a key's projection. 0 where the file does not say."""
    key = f"{metadata.get('general.architecture')}.attention.head_count"
    count = metadata.get(key, "")
    if change == "key":
        count = metadata.get(f"{key}_kv") or count
    return int(count) if count.isdecimal() else 0
