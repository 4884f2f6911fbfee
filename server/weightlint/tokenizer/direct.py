"""The direct route: `tokenizer.json` as it stands, where that is provably AutoTokenizer's own backend."""

from pathlib import Path
from typing import Any

from weightlint.runtime import files
from weightlint.tokenizer.engine import (
    ROLES,
    AddedToken,
    BackendEngine,
    Facts,
    LibraryError,
    SpecialToken,
    library_errors,
    stated_length,
)
from weightlint.tokenizer.folder import (
    ADDED_TOKENS,
    BACKEND,
    CONFIG,
    MODEL_CONFIG,
    read_config,
    read_text,
    token_settings,
    token_text,
)
from weightlint.tokenizer.installed import STUDIED_RELEASE, transformers_release

GENERIC_CLASS = "TokenizersBackend"
#: Their registered class overrules a generic one. The list changes between releases.
_OVERRULING_MODELS = (
    "hyperclovax_vision_v2",
    "qwen2",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_5_moe_text",
    "qwen4_exp",
    "siglip2",
)
_BACKEND_SETTINGS = (
    "auto_map",
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
    "fast_tokenizer_files",
    "fix_mistral_regex",
    "gguf_file",
    "init_inputs",
    "post_processor",
    "split_special_tokens",
)
_TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens", "model_specific_special_tokens")
_TOKEN_FIELDS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")


def load_directly(folder: Path) -> BackendEngine | None:
    """None wherever transformers might do more than read the file, or might refuse the folder."""
    settings = token_settings(folder)
    if not _is_generic(folder) or any(map(settings.get, _BACKEND_SETTINGS)):
        return None
    from tokenizers import Tokenizer

    source = read_text(folder / BACKEND)
    try:
        with library_errors():
            backend: Any = Tokenizer.from_str(source)
    except LibraryError:
        return None
    if backend.padding:
        settings = {"pad_token": backend.padding["pad_token"]} | settings
    added = dict(sorted(backend.get_added_tokens_decoder().items()))
    named = _named_tokens(folder, settings, {token.content for token in added.values() if token.special})
    if named is None or not _adds_nothing(folder, added):
        return None
    facts = Facts(
        route="direct",
        class_name=GENERIC_CLASS,
        length=backend.get_vocab_size(with_added_tokens=True),
        vocab_size=backend.get_vocab_size(with_added_tokens=False),
        roles={
            key.removesuffix("_token"): SpecialToken(text, backend.token_to_id(text)) for key, text in named.items()
        },
        added=[AddedToken(number, token.content, token.special) for number, token in added.items()],
        template_variables=named,
        max_length=stated_length(settings.get("model_max_length", settings.get("max_len"))),
        cleans_up_spaces=bool(settings.get("clean_up_tokenization_spaces")) and type(backend.model).__name__ != "BPE",
    )
    return BackendEngine(backend, facts)


def _is_generic(folder: Path) -> bool:
    """Whether AutoTokenizer picks the class that builds nothing of its own. In earlier releases it does more."""
    release = transformers_release()
    if not STUDIED_RELEASE <= release < (STUDIED_RELEASE[0] + 1, 0):
        return False
    if not files.is_file(folder / BACKEND) or files.exists(folder / "tekken.json"):
        return False
    named = read_config(folder / CONFIG).get("tokenizer_class")
    if not files.exists(folder / MODEL_CONFIG):
        return named in (None, GENERIC_CLASS, "PreTrainedTokenizerFast")
    model = read_config(folder / MODEL_CONFIG)
    overruled = release != STUDIED_RELEASE or any(
        model.get(k) in _OVERRULING_MODELS for k in ("model_type", "model_name")
    )
    return named in (GENERIC_CLASS, "PreTrainedTokenizerFast") and not overruled


def _named_tokens(folder: Path, settings: dict[str, Any], special: set[str]) -> dict[str, str] | None:
    """transformers' `special_tokens_map`, if each token that the settings mention is already special."""
    config = read_config(folder / CONFIG)
    named = {key: value for key, value in settings.items() if key.endswith("_token") and isinstance(value, str | dict)}
    for key, value in named.items():
        standard, from_config = key.removesuffix("_token") in ROLES, value is config.get(key)
        typed = isinstance(value, str) or not from_config or value.get("__type") == "AddedToken"
        if not (typed if standard else from_config and isinstance(value, str)):
            return None
    if isinstance(extra := settings.get("extra_special_tokens"), dict):
        named |= extra
    texts = {key: token_text(value) or "" for key, value in named.items()}
    mentioned = set(texts.values())
    for key in _TOKEN_LISTS:
        for listed in filter(None, (config.get(key), settings.get(key))):
            if not (isinstance(listed, list) or (isinstance(listed, dict) and all(map(texts.get, listed)))):
                return None
            mentioned.update(
                token_text(token) or "" for token in (listed.values() if isinstance(listed, dict) else listed)
            )
    return texts if mentioned <= special else None


def _adds_nothing(folder: Path, added: dict[int, Any]) -> bool:
    config = read_config(folder / CONFIG)
    if "added_tokens_decoder" not in config:
        return not read_config(folder / ADDED_TOKENS)
    known = {str(number): {field: getattr(token, field) for field in _TOKEN_FIELDS} for number, token in added.items()}
    declared = config["added_tokens_decoder"]
    return isinstance(declared, dict) and all(known.get(number) == token for number, token in declared.items())
