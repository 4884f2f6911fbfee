"""The tokens that llama.cpp knows by their text, whatever the file says of them."""

from collections.abc import Mapping

from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.gguf_metadata import setting

_STOPS = {
    *("</s>", "<eos>", "[EOS]", "<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>"),
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<end_of_utterance>", "<turn|>"),
    *("<EOT>", "_<EOT>", "[EOT]", "<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<|tool_response>"),
}
#: The names that it tries for a part of a fill-in-the-middle prompt, where the file gives no id under the key's word.
_INFILL = {
    "fim_pre": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>",
    "fim_suf": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>",
    "fim_mid": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
_CHANNEL_MARKERS = {"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>"}


def control_tokens(checkpoint: Checkpoint, ids: Mapping[str, int]) -> set[str]:
    """Those that it finds in a text even if the file calls them ordinary."""
    names = _STOPS | _CHANNEL_MARKERS
    for word, candidates in _INFILL.items():
        if f"tokenizer.ggml.{word}_token_id" not in checkpoint.metadata:
            names.update(candidates.split())
    return names & ids.keys()


def plain_tokens(ids: Mapping[str, int]) -> set[str]:
    """In Gemma 4, `</s>` is an HTML tag."""
    return {"</s>"} if "</s>" in ids and "<|tool_response>" in ids else set()


def stop_ids(checkpoint: Checkpoint, ids: Mapping[str, int]) -> set[int]:
    """Where generation ends."""
    stops = {ids[token] for token in (_STOPS & ids.keys()) - plain_tokens(ids)}
    for word in ("eos", "eot", "eom"):
        number = setting(checkpoint, f"tokenizer.ggml.{word}_token_id")
        if isinstance(number, int):
            stops.add(number)
    return stops
