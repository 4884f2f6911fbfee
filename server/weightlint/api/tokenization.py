"""`weightlint.tokenize`: how a tokenizer treats a text, a chat and a data set."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from weightlint.records import Finding, UsageError
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.tokenizer import chat, checks, lengths
from weightlint.tokenizer.dataset import scan
from weightlint.tokenizer.engine import Engine, SpecialToken
from weightlint.tokenizer.folder import Unloadable, named_folder
from weightlint.tokenizer.lengths import DatasetReport
from weightlint.tokenizer.loading import load
from weightlint.tokenizer.probes import MARKER
from weightlint.tokenizer.rendered import Prompt
from weightlint.tokenizer.templates import read_templates

SAMPLE = "Hello, world! Tokenizers split 12345 and 你好 in their own ways."


@dataclass(frozen=True)
class Encoding:
    """That of `tokenizer(text, add_special_tokens=False)`."""

    ids: list[int]
    tokens: list[str]
    decoded: str
    decoded_without_special: str


@dataclass(frozen=True)
class ChatEncoding(Encoding):
    prompt: str


@dataclass(frozen=True)
class Marker(Encoding):
    text: str


@dataclass(frozen=True)
class Tokenization:
    """Where the folder does not load, only `findings` has anything to say."""

    tokenizer_class: str | None
    length: int | None
    vocab_size: int | None
    #: `bos`, `eos`, `pad` and `unk`.
    special_tokens: dict[str, SpecialToken | None]
    text: Encoding | None
    #: None where there is no template, or it fails.
    chat: ChatEncoding | None
    #: The special tokens, and the added tokens and markers that the template has.
    markers: list[Marker]
    findings: tuple[Finding, ...]
    dataset: DatasetReport | None = None


def tokenize(
    folder: files.AnyPath,
    text: str | None = None,
    messages: Sequence[Mapping[str, Any]] | None = None,
    variables: Mapping[str, Any] | None = None,
    *,
    dataset: files.AnyPath | None = None,
    max_length: int | None = None,
) -> Tokenization:
    """Encode `text`, and render `messages` (or the text as a user's message), exactly as AutoTokenizer would.

    `folder` may also be one of its files, or a Hub id that is in the local cache. `variables` go to the chat
    template. With a `.jsonl` `dataset`, its rows are measured against `max_length`, or the tokenizer's own limit.
    """
    text = SAMPLE if text is None else text
    messages = [{"role": "user", "content": text}] if messages is None else chat.checked_messages(messages)
    if max_length is not None and (dataset is None or max_length < 1):
        raise UsageError("A maximum length is a positive number of tokens, and needs a data set.")
    rows = None if dataset is None else files.existing(dataset)
    try:
        home = resolve(folder)
        result = _tokenize(home, text, messages, variables or {})
    except Unloadable as error:
        return Tokenization(None, None, None, {}, None, None, [], (error.finding,))
    if rows is None:
        return result
    scanned = scan(home, rows, variables or {})
    report = lengths.report(rows, scanned, max_length or load(home).facts.max_length)
    findings = dict.fromkeys([*lengths.row_findings(rows, scanned), *result.findings])
    return replace(result, dataset=report, findings=tuple(findings))


def resolve(folder: files.AnyPath) -> Path:
    """The tokenizer folder that a user means. Raises Unloadable for a file that is a tokenizer of its own."""
    if not files.exists(folder):
        from weightlint.formats.hub import cached_copy

        folder = cached_copy(os.fspath(folder)) or folder
    return named_folder(files.existing(folder))


def _tokenize(folder: Path, text: str, messages: object, variables: Mapping[str, Any]) -> Tokenization:
    if templates := read_templates(folder):
        chat.warm_up()
    engine = load(folder)
    encoding, rendered, findings = _encoding(engine, text), None, None
    if any(template.source for template in templates.values()):
        job = chat.prepare(engine.facts, templates, messages, variables)
        [outcome] = chat.render([job])
        if isinstance(outcome, Prompt):
            rendered = ChatEncoding(**vars(_encoding(engine, outcome.text)), prompt=outcome.text)
        else:
            # One cause gives one finding, and a template that runs away is not waited for twice.
            others = () if outcome.kind == "runaway" else checks.faults(folder)
            findings = (outcome.finding(job[0]), *(other for other in others if other.code != "template-error"))
    return Tokenization(
        tokenizer_class=engine.facts.class_name,
        length=engine.facts.length,
        vocab_size=engine.facts.vocab_size,
        special_tokens={role: engine.facts.roles.get(role) for role in ("bos", "eos", "pad", "unk")},
        text=encoding,
        chat=rendered,
        markers=list(markers(folder)),
        findings=findings or checks.faults(folder),
    )


@cached(4)
def markers(folder: Path) -> tuple[Marker, ...]:
    engine = load(folder)
    source = "\n".join(template.source for template in read_templates(folder).values())
    named = [token.token for token in engine.facts.roles.values()]
    written = [token.token for token in engine.facts.added if token.token.strip() and token.token in source]
    special = [token.token for token in engine.facts.added if token.special]
    # A marker that the template joins from parts, as `'<|' + role + '|>'`, is not one.
    spelled = [marker for marker in MARKER.findall(source) if not set(marker) & set("'\"{}")]
    texts = dict.fromkeys([*named, *written, *spelled, *special])
    return tuple(Marker(**vars(_encoding(engine, text)), text=text) for text in texts)


def _encoding(engine: Engine, text: str) -> Encoding:
    ids = engine.encode(text)
    return Encoding(ids, engine.tokens(ids), engine.decode(ids), engine.decode(ids, skip_special_tokens=True))
