"""The bytes of a model's weights once they are loaded."""

import re
from collections.abc import Mapping
from typing import Any

from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.dtypes import ITEM_SIZES, byte_size
from weightlint.formats.shares import Tally
from weightlint.formats.vocabulary import is_token_embedding

FLOATS = ("float32", "float16", "bfloat16")
#: Older saves hold each layer's causal mask, which no longer loads.
_MASK = re.compile(r"\.(attn|attention)\.(masked_)?bias$")


def model_dtype(checkpoint: Checkpoint, *configs: Mapping[str, Any]) -> str:
    """The one that `from_pretrained` picks: the config's, or else that of the weights."""
    for config in configs:
        stated = config.get("dtype") or config.get("torch_dtype")
        if stated in FLOATS:
            return str(stated)
    for share in Tally(checkpoint.tensors).by_dtype():
        if share.name in FLOATS:
            return share.name
    return "float32"


def loaded_size(checkpoint: Checkpoint, dtype: str | None = None) -> int:
    """With `dtype`, transformers casts the floats to it. Quantized layers keep their size."""
    tensors = checkpoint.tensors
    left_out = set(Tally(tensors).tied)
    if dtype:
        left_out.update(filter(_MASK.search, tensors))
        if (checkpoint.config or {}).get("tie_word_embeddings") and "lm_head.weight" not in left_out:
            left_out.update(_copies_of_embedding(tensors, left_out))

    size = 0
    for name, tensor in tensors.items():
        if name in left_out:
            continue
        if dtype and tensor.dtype in FLOATS and not tensor.quantization:
            size += tensor.elements * ITEM_SIZES[dtype]
        else:
            size += byte_size(tensor)
    return size


def _copies_of_embedding(tensors: Mapping[str, Tensor], left_out: set[str]) -> list[str]:
    """Some tied models are saved with their head all the same."""
    has_embedding = any(is_token_embedding(name) and name not in left_out for name in tensors)
    return ["lm_head.weight"] if has_embedding else []
