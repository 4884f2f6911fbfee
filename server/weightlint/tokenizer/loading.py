"""Choosing the quickest route that gives AutoTokenizer's answers: direct, snapshot or live."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from weightlint.records import WeightlintError
from weightlint.runtime import files, packages, progress, store
from weightlint.runtime.cache import cached
from weightlint.runtime.worker import Worker
from weightlint.tokenizer.direct import load_directly
from weightlint.tokenizer.engine import AddedToken, BackendEngine, Engine, Facts, LibraryError, Span, SpecialToken
from weightlint.tokenizer.folder import (
    ADDED_TOKENS,
    BACKEND,
    CONFIG,
    MODEL_CONFIG,
    TOKEN_MAP,
    Unloadable,
    is_gguf,
    is_tokenizer_folder,
    read_config,
    read_content,
    read_object,
    unloadable,
    vocabulary_files,
)
from weightlint.tokenizer.gguf import load_gguf
from weightlint.tokenizer.installed import transformers_release
from weightlint.tokenizer.places import at_key
from weightlint.wording import listed, quoted

T = TypeVar("T")

_LOAD_SECONDS = 180
#: Each can change what loads.
_LIBRARIES = ("transformers", "tokenizers", "sentencepiece", "tiktoken", "mistral_common")
_TIKTOKEN_LINE = re.compile(rb"[\w+/=]+ \d+\r?\n")

_transformers = Worker()
_turn = threading.Lock()


@cached(4)
def load(folder: Path) -> Engine:
    """Raises Unloadable where AutoTokenizer would fail, or would load a tokenizer with no words."""
    if is_gguf(folder):
        return load_gguf(folder)
    config = read_config(folder / CONFIG)
    read_config(folder / MODEL_CONFIG)
    vocabulary = vocabulary_files(folder)
    if not vocabulary and not config.keys() & {"tokenizer_class", "auto_map"}:
        raise _no_vocabulary(folder)
    if vocabulary and not any(path.stat().st_size for path in vocabulary):
        raise unloadable("empty-file", f"{quoted(vocabulary[0].name)} is empty. Download it again.", vocabulary[0])
    packages.require("tokenizers", package="transformers")
    return load_directly(folder) or _through_transformers(folder)


def remembered_facts(folder: Path) -> Facts | None:
    """What transformers said of these very files, if it has ever been asked."""
    return _stored_facts(_digest(folder))


class LiveEngine(Engine):
    """Asks transformers each time."""

    def __init__(self, folder: Path, digest: str, facts: Facts) -> None:
        self._source = os.path.abspath(folder), digest
        self.facts = facts

    def _ask(self, method: str, *arguments: object) -> Any:
        from weightlint.tokenizer import auto

        return _in_worker(partial(auto.ask, *self._source, method, *arguments))

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        return list(self._ask("encode", text, add_special_tokens))

    def locate(self, text: str) -> tuple[list[int], list[Span] | None]:
        ids, spans = self._ask("locate", text)
        return ids, spans

    def count(self, texts: list[str]) -> list[int]:
        return list(self._ask("count", texts))

    def tokens(self, ids: Sequence[int]) -> list[str]:
        return list(self._ask("tokens", ids))

    def decode(self, ids: list[int], skip_special_tokens: bool = False) -> str:
        return str(self._ask("decode", ids, skip_special_tokens))

    def vocabulary(self) -> dict[str, int]:
        return dict(self._ask("vocabulary"))


def _in_worker(job: Callable[[], T]) -> T:
    with _turn:
        return _transformers.call(job, _LOAD_SECONDS)


def _through_transformers(folder: Path) -> Engine:
    digest = _digest(folder)
    facts, saved = _stored_facts(digest), store.load(("tokenizer backend", digest))
    if facts is None or saved is None:
        facts, saved = _take_snapshot(folder, digest)
        store.save(("tokenizer facts", digest), json.dumps(asdict(facts), default=str).encode())
        store.save(("tokenizer backend", digest), saved)
    if not saved:
        return LiveEngine(folder, digest, facts)
    from tokenizers import Tokenizer

    return BackendEngine(Tokenizer.from_buffer(saved), facts)


def _take_snapshot(folder: Path, digest: str) -> tuple[Facts, bytes]:
    from weightlint.tokenizer import auto

    packages.require("transformers")
    progress.report("Loading the tokenizer with transformers", 0, 1)
    try:
        facts, saved, reads_files = _in_worker(partial(auto.snapshot, os.path.abspath(folder), digest))
    except LibraryError as refusal:
        raise _explain(folder, refusal.args[0]) from None
    except auto.NotATokenizer as refusal:
        raise _wrong_class(folder, refusal.args[0]) from None
    if reads_files and not vocabulary_files(folder):
        raise _no_vocabulary(folder)
    return facts, (saved or "").encode()


def _digest(folder: Path) -> str:
    """Of contents, so that all the checkpoints of a training run share one snapshot."""
    digest = hashlib.sha256(ascii([packages.identity(library) for library in _LIBRARIES]).encode())
    vocabulary = vocabulary_files(folder)
    for path in [*vocabulary, *(folder / name for name in (CONFIG, MODEL_CONFIG, TOKEN_MAP, ADDED_TOKENS))]:
        try:
            content = read_content(path) if files.is_file(path) else b""
        except Unloadable:
            if folder / BACKEND not in vocabulary or path.name == BACKEND:
                raise
            content = b"unusable"  # Beside tokenizer.json, few classes read the older files.
        digest.update(ascii((path.name, len(content))).encode())
        digest.update(content)
    return digest.hexdigest()


def _stored_facts(digest: str) -> Facts | None:
    if not (saved := store.load(("tokenizer facts", digest))):
        return None
    fields = json.loads(saved)
    fields["roles"] = {role: SpecialToken(**token) for role, token in fields["roles"].items()}
    fields["added"] = [AddedToken(*token) for token in fields["added"]]
    return Facts(**fields)


def _require_readers(folder: Path, reason: str) -> None:
    """transformers reports a missing optional package much as it does a broken file."""
    for path in [] if files.exists(folder / BACKEND) else vocabulary_files(folder):
        if path.suffix in (".model", ".spm", ".tiktoken"):
            if _TIKTOKEN_LINE.match(read_content(path)):
                packages.require("tiktoken")
            else:
                packages.require("sentencepiece")
                packages.require("google.protobuf", package="protobuf")
    if reason.startswith("ImportError"):
        raise WeightlintError(f"transformers needs another package for this tokenizer: {quoted(reason, 420)}")


def _explain(folder: Path, reason: str) -> Unloadable:
    """Why transformers refused, in terms of the folder's files."""
    config, vocabulary = read_config(folder / CONFIG), vocabulary_files(folder)
    for path in [*vocabulary, folder / ADDED_TOKENS]:
        if path.suffix == ".json":
            read_object(path)
        elif files.is_file(path):
            read_content(path)
    auto_map = config.get("auto_map")
    if isinstance(auto_map, list) or (isinstance(auto_map, dict) and "AutoTokenizer" in auto_map):
        message = (
            "This tokenizer loads only with `trust_remote_code=True`: `auto_map` names a class of the folder's own. "
            "weightlint never runs such code. Read it before you trust it."
        )
        return unloadable("needs-remote-code", message, *at_key(folder / CONFIG, "auto_map"))
    _require_readers(folder, reason)
    if not vocabulary:
        return _no_vocabulary(folder)
    release = ".".join(map(str, transformers_release()))
    message = f"transformers {release} cannot load this tokenizer: {quoted(reason, 420)}"
    # With no config, this may well be some other library's tokenizer, and sound.
    return unloadable("corrupt", message, vocabulary[0]) if config else unloadable("no-tokenizer", message, folder)


def _wrong_class(folder: Path, name: str) -> Unloadable:
    config = CONFIG if read_config(folder / CONFIG).get("tokenizer_class") else MODEL_CONFIG
    message = (
        f"`tokenizer_class` is {quoted(name)}, which is not a tokenizer's class. AutoTokenizer would hand the folder "
        "to it, and it may offer to run the folder's code. Name the model's tokenizer, or `PreTrainedTokenizerFast`."
    )
    return unloadable("corrupt", message, *at_key(folder / config, "tokenizer_class"))


def _no_vocabulary(folder: Path) -> Unloadable:
    if files.is_file(folder / CONFIG):
        message = (
            f"`{CONFIG}` has no vocabulary beside it, so no text can be encoded. "
            f"Copy `{BACKEND}` (or `tokenizer.model`, `vocab.txt`) from the same model."
        )
        return unloadable("no-tokenizer", message, *at_key(folder / CONFIG, "tokenizer_class"))
    inner = []
    for name in files.entries(folder)[:500]:
        if name.lower().endswith(".gguf") or is_tokenizer_folder(folder / name):
            inner.append(quoted(folder / name))
    hint = f"Try {listed(inner, last='or')}." if inner else f"It has no `{BACKEND}`, `tokenizer.model` or `vocab.txt`."
    return unloadable("no-tokenizer", f"{quoted(folder)} holds no tokenizer. {hint}", folder)
