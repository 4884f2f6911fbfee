"""Trainable tokens: single rows of an embedding, which an adapter replaces."""

from collections.abc import Mapping
from typing import Any

from weightlint.formats.vocabulary import is_token_embedding
from weightlint.matching import peft_layout
from weightlint.matching.peft.shapes import Pairing
from weightlint.matching.report import Cause
from weightlint.matching.target import Target
from weightlint.wording import quoted


def pair_tokens(pairing: Pairing, target: Target, fields: Mapping[str, Any]) -> None:
    """Adds the keys of the trainable tokens, and rejects tokens that the base does not have."""
    if not _asked_for(fields):
        return
    keys = list(filter(peft_layout.token_rows_layer, pairing.keys))
    if not keys:
        embedding = next(filter(is_token_embedding, target.shapes), "embed_tokens.weight")
        pairing.wanted[peft_layout.token_rows_key(embedding.removesuffix(".weight"))] = None
        message = "The config has `trainable_token_indices`, but the adapter holds no such rows, so peft raises."
        pairing.rejections.append(Cause("adapter-config-mismatch", f"{message} Use the config that was saved with it."))
    for key in keys:
        layer = peft_layout.token_rows_layer(key)
        if not layer or f"{layer}.weight" not in target.shapes:
            continue
        shape = target.shapes[f"{layer}.weight"]
        if shape is None or len(shape) != 2:
            pairing.want_unchecked(key)
            continue
        rows, width = shape
        tokens = trained_tokens(fields, layer)
        if tokens is None:  # A head that follows the embedding to which it is tied.
            pairing.wanted[key] = (*pairing.keys[key][:1], width)
            continue
        pairing.wanted[key] = (len(tokens), width)
        if tokens and max(tokens) >= rows:
            pairing.rejections.append(_past_the_vocabulary(layer, max(tokens), rows))


def trained_tokens(fields: Mapping[str, Any], layer: str) -> list[int] | None:
    """The ids of a layer's trainable tokens. A config has one list, or one for each layer under the end of its name."""
    tokens = _asked_for(fields)
    if isinstance(tokens, Mapping):
        ending = next(filter(layer.endswith, tokens), None)
        tokens = tokens.get(ending)
    if isinstance(tokens, list) and all(isinstance(token, int) for token in tokens):
        return tokens
    return None


def _asked_for(fields: Mapping[str, Any]) -> object:
    return fields.get("trainable_token_indices") or fields.get("token_indices")


def _past_the_vocabulary(layer: str, index: int, rows: int) -> Cause:
    return Cause(
        "shape-mismatch",
        f"The adapter trains token {index:,}, but the base's {quoted(layer)} has only {rows:,} rows, so peft raises. "
        f"Tokens were added for training. Call `resize_token_embeddings` on the base first, with {index + 1} or more.",
    )
