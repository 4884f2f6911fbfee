"""A GGUF's BPE, rebuilt with `tokenizers`."""

from typing import Any

from weightlint.tokenizer.engine import BackendEngine, LibraryError, library_errors
from weightlint.tokenizer.gguf.splitters import SPLITTERS
from weightlint.tokenizer.gguf.vocabulary import Vocabulary
from weightlint.wording import quoted


def byte_pair_engine(vocabulary: Vocabulary, pre: str | None = None) -> BackendEngine:
    """With the file's own pre-tokenizer, unless `pre` names another."""
    from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

    splitter = SPLITTERS[pre or vocabulary.pre]
    try:
        with library_errors():
            model = models.BPE(
                vocabulary.ids,
                _merges(vocabulary),
                ignore_merges=splitter.takes_whole_words,
                byte_fallback=not splitter.is_byte_level,
            )
    except LibraryError as error:
        raise vocabulary.not_reproduced(f"merges that leave its vocabulary ({quoted(error.args[0])})") from None
    backend: Any = Tokenizer(model)

    steps: list[Any] = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in splitter.patterns]
    if splitter.is_byte_level:
        steps.append(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))
        # Both libraries drop a byte that has no token, but only `tokenizers` would merge across the gap.
        if lacking := set(pre_tokenizers.ByteLevel.alphabet()) - vocabulary.ids.keys():
            escaped = "".join(rf"\x{{{ord(character):x}}}" for character in lacking)
            steps.append(pre_tokenizers.Split(Regex(f"[{escaped}]"), "removed"))
        backend.decoder = decoders.ByteLevel()
    else:
        backend.normalizer = normalizers.Replace(" ", "▁")
        backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    backend.pre_tokenizer = pre_tokenizers.Sequence(steps)

    markers = [AddedToken(added.token, special=added.special, normalized=False) for added in vocabulary.facts.added]
    backend.add_tokens(markers)
    backend.post_processor = _post_processor(vocabulary)
    return BackendEngine(backend, vocabulary.facts)


def _merges(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    if "tokenizer.ggml.merges" not in vocabulary.checkpoint.metadata:
        raise vocabulary.damaged("it has no `tokenizer.ggml.merges`, without which llama.cpp refuses it")
    pairs = []
    # Of a merge that is listed twice, llama.cpp keeps the first rank and `tokenizers` the last.
    for merge in dict.fromkeys(vocabulary.array("merges", str)):
        space = merge.find(" ", 1)
        if space > 0:
            pairs.append((merge[:space], merge[space + 1 :]))
    return pairs


def _post_processor(vocabulary: Vocabulary) -> Any:
    """It adds BOS and EOS where special tokens are asked for."""
    from tokenizers import processors

    before = [f"id{number}" for number in vocabulary.prefix]
    after = [f"id{number}" for number in vocabulary.suffix]
    named = [(f"id{number}", number) for number in {*vocabulary.prefix, *vocabulary.suffix}]
    return processors.TemplateProcessing(single=[*before, "$A", *after], special_tokens=named)
