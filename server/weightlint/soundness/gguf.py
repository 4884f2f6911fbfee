"""A GGUF file's metadata against its tensors and its vocabulary, as llama.cpp would see them."""

import re
from collections.abc import Iterator, Mapping

from weightlint.formats.checkpoint import Checkpoint
from weightlint.matching.key_templates import span
from weightlint.records import Finding
from weightlint.soundness.loads.stacks import stacks_in
from weightlint.wording import counted, quoted, shape_text

_EMBEDDING = "token_embd.weight"
_TOKEN_ID = re.compile(r"tokenizer\.ggml\.\w+_token_id")
_LENGTH = re.compile(r"\[([0-9,]+) strings\]")
#: Architectures whose projections have the plain sizes. Others fuse them, gate them or vary them by layer.
_LIKE_LLAMA = ("llama", "qwen2", "qwen3", "gemma", "gemma2", "gemma3", "granite", "smollm3", "olmo2")
_CONVERT_AGAIN = "Convert the model again, from a folder whose config matches its weights."


def faults(checkpoint: Checkpoint) -> Iterator[Finding]:
    metadata = checkpoint.metadata
    # An adapter has only some layers, a projector no embedding, and a vocabulary no tensors at all.
    is_whole_model = _EMBEDDING in checkpoint.tensors and metadata.get("general.type", "model") == "model"
    if is_whole_model and (fact := _wrong_depth(checkpoint) or _wrong_size(checkpoint)):
        yield Finding("config-mismatch", "error", f"{fact} {_CONVERT_AGAIN}", checkpoint.path)
    elif message := _token_out_of_range(metadata):
        yield Finding("config-mismatch", "warning", message, checkpoint.path)


def _key(metadata: Mapping[str, str], name: str) -> str:
    return f"{metadata.get('general.architecture')}.{name}"


def _number(metadata: Mapping[str, str], name: str) -> int:
    """0 where it is absent, or is a list with a number for each layer."""
    text = metadata.get(_key(metadata, name), "")
    return int(text) if text.isdecimal() and len(text) < 19 else 0


def _wrong_depth(checkpoint: Checkpoint) -> str | None:
    metadata = checkpoint.metadata
    stated = _number(metadata, "block_count")
    blocks = stacks_in(checkpoint.tensors).get("blk")
    if not stated or not blocks:
        return None
    key = quoted(_key(metadata, "block_count"))
    saved = max(blocks) + 1
    # The layers that predict further tokens are counted, and may be left out. A pruned model may have empty layers.
    if not stated - _number(metadata, "nextn_predict_layers") <= saved <= stated:
        return f"{key} is {stated:,}, but the file has {counted(saved, 'block')}, so llama.cpp refuses it."
    if len(blocks) < saved < 10_000 and metadata.get("general.architecture") != "deci":
        absent = span(str(number) for number in range(saved) if number not in blocks)
        return f"{key} is {stated:,}, but the file lacks block {absent}, so llama.cpp refuses it."
    return None


def _wrong_size(checkpoint: Checkpoint) -> str | None:
    metadata, tensors = checkpoint.metadata, checkpoint.tensors
    if metadata.get("general.architecture") not in _LIKE_LLAMA:
        return None
    width = _number(metadata, "embedding_length")
    heads = _number(metadata, "attention.head_count")
    head_size = _number(metadata, "attention.key_length") or (width // heads if heads else 0)
    key_value_heads = _number(metadata, "attention.head_count_kv")
    # Each setting, with a tensor, one of its axes, and the size that the setting gives that axis.
    expectations = (
        (_key(metadata, "embedding_length"), _EMBEDDING, 1, width),
        ("tokenizer.ggml.tokens", _EMBEDDING, 0, _vocabulary_size(metadata)),
        (_key(metadata, "attention.head_count"), "blk.0.attn_q.weight", 0, heads * head_size),
        (_key(metadata, "attention.head_count_kv"), "blk.0.attn_k.weight", 0, key_value_heads * head_size),
        (_key(metadata, "feed_forward_length"), "blk.0.ffn_up.weight", 0, _number(metadata, "feed_forward_length")),
        (_key(metadata, "expert_count"), "blk.0.ffn_gate_inp.weight", 0, _number(metadata, "expert_count")),
    )
    for key, name, axis, size in expectations:
        tensor = tensors.get(name)
        if size and tensor and len(tensor.shape) == 2 and tensor.shape[axis] != size:
            wanted = list(tensor.shape)
            wanted[axis] = size
            return (
                f"By {quoted(key)}, {quoted(name)} should be {shape_text(wanted)}, but it is "
                f"{shape_text(tensor.shape)}, so llama.cpp refuses the file."
            )
    return _lacking_tensor(checkpoint)


def _lacking_tensor(checkpoint: Checkpoint) -> str | None:
    """A weight that all other blocks have. Only attention is compared, since experts may begin at a later block."""
    tensors = checkpoint.tensors
    blocks = stacks_in(tensors).get("blk", set())
    for part in ("attn_norm", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_norm"):
        absent = [name for number in sorted(blocks) if (name := f"blk.{number}.{part}.weight") not in tensors]
        if 0 < len(absent) < len(blocks):
            return f"The file lacks {quoted(absent[0])}, so llama.cpp refuses it."
    return None


def _vocabulary_size(metadata: Mapping[str, str]) -> int:
    stated = _LENGTH.fullmatch(metadata.get("tokenizer.ggml.tokens", ""))
    return int(stated[1].replace(",", "")) if stated else 0


def _token_out_of_range(metadata: Mapping[str, str]) -> str | None:
    size = _vocabulary_size(metadata)
    for key, text in metadata.items():
        # Converters write -1, or its unsigned twin, for a token that the model does not have.
        if _TOKEN_ID.fullmatch(key) and text.isdecimal() and len(text) < 19 and 0 < size <= int(text) < 2**32 - 1:
            return (
                f"{quoted(key)} is {text}, but the vocabulary has {counted(size, 'token')}. llama.cpp warns, and uses "
                "a default id in its place. Set it to this vocabulary's id, with `gguf-set-metadata`."
            )
    return None
