"""What a hover card says of a tokenizer: at once, and with the standard library alone."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.tokenizer.engine import ROLES, SpecialToken, stated_length
from weightlint.tokenizer.folder import (
    ADDED_TOKENS,
    BACKEND,
    CONFIG,
    MODEL_CONFIG,
    Unloadable,
    is_gguf,
    read_config,
    read_object,
    read_text,
    token_settings,
    token_text,
)
from weightlint.tokenizer.gguf.vocabulary import read_vocabulary
from weightlint.tokenizer.loading import remembered_facts
from weightlint.tokenizer.templates import read_templates

_BERT = {"pad": "[PAD]", "unk": "[UNK]", "sep": "[SEP]", "cls": "[CLS]", "mask": "[MASK]"}
_ROBERTA = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>", "sep": "</s>", "cls": "<s>", "mask": "<mask>"}
#: Older models name no tokens, and rely on those of their class.
_DEFAULT_TOKENS = {
    "bart": _ROBERTA,
    "bert": _BERT,
    "distilbert": _BERT,
    "gpt2": dict.fromkeys(("bos", "eos", "unk"), "<|endoftext|>"),
    "roberta": _ROBERTA,
    "t5": {"eos": "</s>", "pad": "<pad>", "unk": "<unk>"},
    "xlmroberta": _ROBERTA,
}


@dataclass(frozen=True)
class Overview:
    class_name: str | None = None
    #: With the added tokens. None where only loading would tell, as for a SentencePiece model.
    length: int | None = None
    #: By role (`bos`, `eos`, `pad`, `unk`, `sep`, `cls`, `mask`), for those that are set.
    special_tokens: dict[str, SpecialToken] = field(default_factory=dict)
    has_template: bool = False
    max_length: int | None = None
    #: Why the files cannot be read, if so. The other checks take longer: see `findings`.
    findings: tuple[Finding, ...] = ()


@cached(64)
def glance(folder: Path) -> Overview:
    """transformers' answers where they are remembered, and else what the files state."""
    try:
        settings, has_template = token_settings(folder), bool(read_templates(folder))
        facts = read_vocabulary(folder).facts if is_gguf(folder) else remembered_facts(folder)
        if facts:
            roles = {role: facts.roles[role] for role in ROLES if role in facts.roles}
            return Overview(facts.class_name, facts.length, roles, has_template, facts.max_length)
        ids = _stated_vocabulary(folder)
        kind = settings.get("tokenizer_class") or read_config(folder / MODEL_CONFIG).get("model_type")
        defaults = _DEFAULT_TOKENS.get(str(kind).partition("Tokenizer")[0].lower().replace("-", ""), {})
    except Unloadable as error:
        return Overview(findings=(error.finding,))
    stated = {role: settings.get(f"{role}_token", defaults.get(role)) for role in ROLES}
    named = {role: text for role, setting in stated.items() if (text := token_text(setting))}
    return Overview(
        class_name=token_text(settings.get("tokenizer_class")),
        length=len(ids.keys() | named.values()) if ids else None,
        special_tokens={role: SpecialToken(text, ids.get(text)) for role, text in named.items()},
        has_template=has_template,
        max_length=stated_length(settings.get("model_max_length")),
    )


def _stated_vocabulary(folder: Path) -> dict[str, int]:
    """Empty where the files are of another kind, or of a shape that only loading can judge."""
    backend = read_object(folder / BACKEND)
    try:
        words: Any = backend["model"]["vocab"] if backend else read_object(folder / "vocab.json")
        if not words and files.is_file(folder / "vocab.txt"):
            words = [[word.rstrip("\r")] for word in read_text(folder / "vocab.txt").removesuffix("\n").split("\n")]
        if not words:
            return {}
        ids = dict(words) if isinstance(words, dict) else {word[0]: number for number, word in enumerate(words)}
        ids |= {token["content"]: token["id"] for token in backend.get("added_tokens", ())}
        if (declared := read_config(folder / CONFIG).get("added_tokens_decoder")) is None:
            return ids | read_config(folder / ADDED_TOKENS)
        return {token["content"]: int(number) for number, token in declared.items()} | ids
    except (AttributeError, LookupError, TypeError, ValueError):
        return {}
