"""The findings of a GGUF's tokenizer and chat template, as llama.cpp would meet them."""

from collections.abc import Iterator
from pathlib import Path

from weightlint.records import Finding
from weightlint.runtime import packages
from weightlint.tokenizer.gguf.byte_pairs import byte_pair_engine
from weightlint.tokenizer.gguf.named_tokens import stop_ids
from weightlint.tokenizer.gguf.vocabulary import Vocabulary, read_vocabulary
from weightlint.tokenizer.probes import Probe, probe, probe_templates
from weightlint.tokenizer.templates import read_templates
from weightlint.wording import quoted


def gguf_faults(path: Path) -> list[Finding]:
    """Raises Unloadable where the tokenizer does not load."""
    return list(_faults(read_vocabulary(path), probe(path)))


def faults_without_ids(path: Path) -> list[Finding]:
    """For a pre-tokenizer that is not reproduced. Any other finds the same markers in a prompt."""
    vocabulary = read_vocabulary(path)
    if vocabulary.model != "gpt2":
        return []
    packages.require("tokenizers", package="transformers")
    probed = probe_templates(byte_pair_engine(vocabulary, "default"), read_templates(path))
    # That finding counts the ids of plain text.
    return [finding for finding in _faults(vocabulary, probed) if finding.code != "split-special-token"]


def _faults(vocabulary: Vocabulary, probed: Probe) -> Iterator[Finding]:
    # The remarks are advice on calling transformers.
    yield from (finding for finding in probed.findings if finding.severity != "info")

    path = str(vocabulary.path)
    if vocabulary.model == "gpt2" and not vocabulary.checkpoint.metadata.get("tokenizer.ggml.pre"):
        message = (
            f"{quoted(vocabulary.path.name)} has no `tokenizer.ggml.pre`, so llama.cpp cuts text into words by a "
            "default rule, and may give the model other ids than it was trained on. "
            "Convert the model again with a current llama.cpp."
        )
        yield Finding("missing-pretokenizer", "warning", message, path)

    turn_end, eos = probed.turn_end, vocabulary.facts.roles.get("eos")
    if turn_end and turn_end.id not in stop_ids(vocabulary.checkpoint, vocabulary.ids):
        stated = f"the file's EOS is {quoted(eos.token)} (id {eos.id})" if eos else "the file has no valid EOS"
        message = (
            f"The chat template ends a turn with {quoted(turn_end.token)} (id {turn_end.id}), but {stated}, so "
            f"llama.cpp runs on past the answer. Set `tokenizer.ggml.eos_token_id` to {turn_end.id}, "
            "for example with `gguf-set-metadata`."
        )
        yield Finding("eos-mismatch", "warning", message, path)
