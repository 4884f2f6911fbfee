"""`weightlint.tokenize`: how a tokenizer treats a text, a chat and a data set."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from weightlint.datasets.results import DatasetReport
from weightlint.datasets.settings import Loss, Settings
from weightlint.records import Finding, UsageError
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.tokenizer import chat, checks
from weightlint.tokenizer.engine import Engine, SpecialToken
from weightlint.tokenizer.folder import Unloadable, named_folder
from weightlint.tokenizer.loading import load
from weightlint.tokenizer.probes import MARKER, probe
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
    loss: Loss | None = None,
    row: int | None = None,
    columns: Mapping[str, str] | None = None,
    chat_template: files.AnyPath | None = None,
    eos_token: str | None = None,
) -> Tokenization:
    """Encode `text`, and render `messages` (or the text as a user's message), exactly as AutoTokenizer would.

    `folder` may also be one of its files, or a Hub id that is in the local cache. `variables` go to the chat
    template. The rows of `dataset`, a file or a folder, are prepared as TRL's SFTTrainer would with the other
    keyword arguments. `row` asks for one row's ids and labels, counting from 1.
    """
    is_own_chat = messages is not None
    text = SAMPLE if text is None else text
    messages = [{"role": "user", "content": text}] if messages is None else chat.checked_messages(messages)
    if max_length is not None and (dataset is None or max_length < 1):
        raise UsageError("A maximum length is a positive number of tokens, and needs a data set.")
    if dataset is None and (columns or any(given is not None for given in (loss, row, chat_template, eos_token))):
        raise UsageError(
            "A loss, a row, columns, a template file and an EOS token are settings of a data set. Name one."
        )
    path = None if dataset is None else files.existing(dataset)
    if path:
        from weightlint.datasets.preparing import workers

        workers.warm_up()
    try:
        home = resolve(folder)
        result = _tokenize(home, text, messages, variables or {}, is_own_chat)
    except Unloadable as error:
        return Tokenization(None, None, None, {}, None, None, [], (error.finding,))
    if path is None:
        return result
    template_file = None if chat_template is None else files.existing(chat_template)
    settings = Settings(loss, dict(columns or {}), dict(variables or {}), template_file, eos_token)
    # Only a data set needs NumPy, whose import would double the time of a call without one.
    from weightlint.datasets.report import report
    from weightlint.datasets.scan import scan_of

    scan = scan_of(home, path, settings)
    dataset_report, findings = report(scan, max_length, row)
    uses_own_template = scan.chats > 0 and template_file is None
    for finding in result.findings:
        if is_own_chat or _bears_on_rows(finding, uses_own_template):
            findings.append(finding)
    findings.sort(key=lambda finding: finding.severity == "info")
    return replace(result, dataset=dataset_report, findings=tuple(findings))


def _bears_on_rows(finding: Finding, uses_own_template: bool) -> bool:
    """The rows themselves have shown whether the template fails or doubles BOS."""
    if finding.code == "double-bos" or (finding.code == "template-error" and finding.severity != "warning"):
        return False
    return uses_own_template or finding.code not in ("template-error", "split-special-token")


def resolve(folder: files.AnyPath) -> Path:
    """The tokenizer folder that a user means. Raises Unloadable for a file that is a tokenizer of its own."""
    if not files.exists(folder):
        from weightlint.formats.hub import cached_copy

        folder = cached_copy(os.fspath(folder)) or folder
    return named_folder(files.existing(folder))


def _tokenize(
    folder: Path, text: str, messages: object, variables: Mapping[str, Any], is_own_chat: bool
) -> Tokenization:
    if templates := read_templates(folder):
        chat.warm_up()
    engine = load(folder)
    encoding, rendered, findings = _encoding(engine, text), None, None
    if any(template.source for template in templates.values()):
        job = chat.prepare(engine.facts, templates, messages, variables)
        [outcome] = chat.render([job])
        if isinstance(outcome, Prompt):
            rendered = ChatEncoding(**vars(_encoding(engine, outcome.text)), prompt=outcome.text)
        elif is_own_chat or outcome.kind == "runaway" or not probe(folder).needs_more:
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
