"""What language models call the layers that have a row for each token."""

import re
from collections.abc import Mapping
from typing import Any

from weightlint.formats.wrappers import PEFT_BASE_LAYER

_EMBEDDING = re.compile(
    r"(^|\.)(embed_tokens|embed_in|wte|word_embeddings|tok_embeddings|token_embedding|shared|backbone\.embeddings?)"
    rf"(\.{PEFT_BASE_LAYER})?\.weight$"
)
_RESIZED = re.compile(r"(embed_tokens|wte|word_embeddings|shared|lm_head|embed_(in|out)|decoder|predictions)\.\w+$")
_LIKE_ONE = re.compile(r"emb|wte|lm_head|(^|\.)shared\.", re.IGNORECASE)
_GENERATES_TEXT = re.compile("ForCausalLM|LMHead|ForConditionalGeneration")


def is_token_embedding(key: str) -> bool:
    """By a name that leaves no doubt."""
    return _EMBEDDING.search(key) is not None


def is_resized_with_tokens(key: str) -> bool:
    """By `resize_token_embeddings`: the embedding, and the head with its bias."""
    return _RESIZED.search(key) is not None


def may_have_token_rows(key: str) -> bool:
    """Any embedding or a language model's head: enough to word a cause, and too little to find a fault."""
    return _LIKE_ONE.search(key) is not None


def generates_text(config: Mapping[str, Any]) -> bool:
    return _GENERATES_TEXT.search(str(config.get("architectures"))) is not None
