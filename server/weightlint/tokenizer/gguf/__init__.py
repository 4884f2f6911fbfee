"""The tokenizer that a GGUF file holds, with the answers that llama.cpp gives."""

from pathlib import Path

from weightlint.runtime import packages
from weightlint.tokenizer.engine import Engine
from weightlint.tokenizer.gguf.byte_pairs import byte_pair_engine
from weightlint.tokenizer.gguf.sentence_pieces import SentencePieceEngine
from weightlint.tokenizer.gguf.splitters import SPLITTERS
from weightlint.tokenizer.gguf.vocabulary import read_vocabulary
from weightlint.wording import quoted


def load_gguf(path: Path) -> Engine:
    """Raises Unloadable where the file has no tokenizer, or one whose ids could only be guessed."""
    vocabulary = read_vocabulary(path)
    if vocabulary.model == "llama":
        return SentencePieceEngine(vocabulary)
    if vocabulary.model not in ("gpt2", "gemma4"):
        raise vocabulary.not_reproduced(f"a tokenizer of the kind {quoted(vocabulary.model)}")
    if vocabulary.pre not in SPLITTERS:
        raise vocabulary.not_reproduced(f"the pre-tokenizer {quoted(vocabulary.pre)}")
    packages.require("tokenizers", package="transformers")
    return byte_pair_engine(vocabulary)
