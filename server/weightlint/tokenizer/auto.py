"""transformers' own answers. Only a worker of its own runs this: the import takes seconds, and torch is hidden."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from weightlint.records import WeightlintError
from weightlint.tokenizer.engine import (
    AddedToken,
    BackendEngine,
    Engine,
    Facts,
    Span,
    SpecialToken,
    checked_text,
    library_errors,
    stated_length,
)
from weightlint.tokenizer.folder import BACKEND

#: A class that has its own version of one of these does more than its backend.
_HOOKS = (
    "__call__",
    "__len__",
    "_batch_encode_plus",
    "_call_one",
    "_decode",
    "_encode_plus",
    "clean_up_tokenization",
    "convert_ids_to_tokens",
    "decode",
    "vocab_size",
)
#: In 4.x these wrap encoding only to refuse input that is already split into words.
_HARMLESS_CLASSES = ("BartTokenizerFast", "BloomTokenizerFast", "GPT2TokenizerFast", "RobertaTokenizerFast")
_TOKENIZER_CLASS = re.compile(r"(?!Auto)\w*(Tokenizer(Legacy)?|Backend)(Fast)?")
_SAMPLES = (
    "a  1",
    "In 2024, 12345",
    "It's fine , isn't it ?",
    " two\n\nlines\r\n\tend ",
    "Ａ ﬁne cafe\u0301",
    "你好 👩‍💻",
)


class NotATokenizer(WeightlintError):
    """Its one argument is the class that a config names as the tokenizer's."""


class TransformersEngine(Engine):
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._has_backend = hasattr(tokenizer, "backend_tokenizer")
        named = tokenizer.special_tokens_map
        special = set(tokenizer.all_special_tokens)
        self.facts = Facts(
            route="live",
            class_name=type(tokenizer).__name__,
            length=len(tokenizer),
            vocab_size=tokenizer.vocab_size,
            roles={
                key.removesuffix("_token"): SpecialToken(token, tokenizer.convert_tokens_to_ids(token))
                for key, token in named.items()
                if isinstance(token, str)
            },
            added=[
                AddedToken(number, token.content, token.special or token.content in special)
                for number, token in sorted(tokenizer.added_tokens_decoder.items())
            ],
            template_variables=named,
            max_length=stated_length(tokenizer.model_max_length),
            splits_special_tokens=bool(tokenizer.split_special_tokens),
        )

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        return list(self.tokenizer(checked_text(text), add_special_tokens=add_special_tokens)["input_ids"])

    def locate(self, text: str) -> tuple[list[int], list[Span] | None]:
        encoding = self.tokenizer(
            checked_text(text), add_special_tokens=False, return_offsets_mapping=self._has_backend
        )
        return encoding["input_ids"], encoding.get("offset_mapping")

    def count(self, texts: list[str]) -> list[int]:
        return [len(self.encode(text)) for text in texts]

    def tokens(self, ids: Sequence[int]) -> list[str]:
        return [token or "" for token in self.tokenizer.convert_ids_to_tokens(list(ids))]

    def decode(self, ids: list[int], skip_special_tokens: bool = False) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens))

    def vocabulary(self) -> dict[str, int]:
        return dict(self.tokenizer.get_vocab())


def ask(folder: str, digest: str, method: str, *arguments: object) -> Any:
    with library_errors():
        return getattr(_load(folder, digest), method)(*arguments)


def snapshot(folder: str, digest: str) -> tuple[Facts, str | None, bool]:
    """The facts, the saved backend if that alone gives the same answers, and whether the class reads any file."""
    live = _load(folder, digest)
    reads_files = bool(live.tokenizer.vocab_files_names)
    try:
        facts, saved = _copy(live, Path(folder))
    except Exception:  # No backend, or one with Python parts, which cannot be saved.
        facts, saved = live.facts, None
    return facts, saved, reads_files


def _copy(live: TransformersEngine, folder: Path) -> tuple[Facts, str | None]:
    from tokenizers import Tokenizer

    tokenizer = live.tokenizer
    own_classes = [kind for kind in type(tokenizer).__mro__ if kind.__module__.startswith("transformers.models.")]
    hooked = any(
        hook in vars(kind) for kind in own_classes if kind.__name__ not in _HARMLESS_CLASSES for hook in _HOOKS
    )
    if hooked or "decode" in getattr(tokenizer.backend_tokenizer, "__dict__", ()):
        return live.facts, None
    # When spaces are cleaned up differs between releases, so watch whether it happens.
    with patch.object(type(tokenizer), "clean_up_tokenization", return_value="") as clean_up:
        tokenizer.decode([0])
    facts = replace(live.facts, route="snapshot", cleans_up_spaces=clean_up.called)
    saved = tokenizer.backend_tokenizer.to_str()
    copy = BackendEngine(Tokenizer.from_str(saved), facts)
    for text in (*_SAMPLES, " a".join(token.token for token in facts.added[:50])):
        ids = live.encode(text)
        if (ids, live.decode(ids), live.decode(ids, True)) != (
            copy.encode(text),
            copy.decode(ids),
            copy.decode(ids, True),
        ):
            return live.facts, None
    if (folder / BACKEND).is_file():
        in_file = BackendEngine(Tokenizer.from_file(str(folder / BACKEND)), facts)
        readings = ((text, live.tokens(live.encode(text)), in_file.tokens(in_file.encode(text))) for text in _SAMPLES)
        facts = replace(facts, departure=next((reading for reading in readings if reading[1] != reading[2]), None))
    return facts, saved


@lru_cache(maxsize=2)
def _load(folder: str, digest: str) -> TransformersEngine:
    """The digest of the folder's files only keys the cache."""
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    os.environ.update(
        HF_HUB_OFFLINE="1", TRANSFORMERS_VERBOSITY="critical", TRANSFORMERS_NO_ADVISORY_WARNINGS="1", USE_TORCH="1"
    )
    warnings.simplefilter("ignore")
    from transformers import AutoTokenizer, dynamic_module_utils
    from transformers.models.auto import tokenization_auto

    # Some classes load their parts without `trust_remote_code`. With no time to answer, the prompt is a refusal.
    dynamic_module_utils.TIME_OUT_REMOTE_CODE = 0
    lookup = partial(_tokenizer_class, tokenization_auto.tokenizer_class_from_name)
    with library_errors(), patch.object(tokenization_auto, "tokenizer_class_from_name", lookup):
        return TransformersEngine(AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True))


def _tokenizer_class(lookup: Callable[[str], Any], name: str) -> Any:
    """transformers would take any of its names for `tokenizer_class`, and load a processor or a whole model."""
    named = lookup(name)
    if named is not None and not _TOKENIZER_CLASS.fullmatch(name):
        raise NotATokenizer(name)
    return named
