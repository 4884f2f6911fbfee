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
    asked_for = fields.get("trainable_token_indices") or fields.get("token_indices")
    if not asked_for:
        return
    layers = {key: layer for key in pairing.keys if (layer := peft_layout.token_rows_layer(key))}
    if not layers:
        embedding = next(filter(is_token_embedding, target.shapes), "embed_tokens.weight")
        pairing.wanted[peft_layout.token_rows_key(embedding.removesuffix(".weight"))] = None
        message = "The config has `trainable_token_indices`, but the adapter holds no such rows, so peft raises."
        pairing.rejections.append(Cause("adapter-config-mismatch", f"{message} Use the config that was saved with it."))
    for key, layer in layers.items():
        if f"{layer}.weight" not in target.shapes:
            continue
        shape = target.shapes[f"{layer}.weight"]
        if shape is None or len(shape) != 2:
            pairing.want_unchecked(key)
            continue
        rows, width = shape
        indices = _indices(asked_for, layer)
        if indices is None:  # A head that follows the embedding to which it is tied.
            pairing.wanted[key] = (*pairing.keys[key][:1], width)
            continue
        pairing.wanted[key] = (len(indices), width)
        if indices and max(indices) >= rows:
            pairing.rejections.append(_past_the_vocabulary(layer, max(indices), rows))


def _indices(asked_for: object, layer: str) -> list[int] | None:
    """The config has one list, or a list for each layer under the end of its name."""
    if isinstance(asked_for, Mapping):
        asked_for = next((indices for ending, indices in asked_for.items() if layer.endswith(ending)), None)
    if isinstance(asked_for, list) and all(isinstance(index, int) for index in asked_for):
        return asked_for
    return None


def _past_the_vocabulary(layer: str, index: int, rows: int) -> Cause:
    return Cause(
        "shape-mismatch",
        f"The adapter trains token {index:,}, but the base's {quoted(layer)} has only {rows:,} rows, so peft raises. "
        f"Tokens were added for training. Call `resize_token_embeddings` on the base first, with {index + 1} or more.",
    )
