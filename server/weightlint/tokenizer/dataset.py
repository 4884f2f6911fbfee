"""The token lengths of a `.jsonl` data set's rows, read as a stream."""

import json
import os
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from weightlint.formats.data import FileChanged
from weightlint.records import Finding, UsageError
from weightlint.runtime import files, progress
from weightlint.runtime.cache import cached
from weightlint.tokenizer import chat
from weightlint.tokenizer.chat import Message
from weightlint.tokenizer.engine import MAX_CHARACTERS, Engine, checked_text
from weightlint.tokenizer.loading import load
from weightlint.tokenizer.probes import probe
from weightlint.tokenizer.rendered import Failure, Prompt
from weightlint.tokenizer.templates import Template, read_templates
from weightlint.wording import listed, quoted

_BATCH_BYTES = 2**18
#: A character may be written as a six-byte escape.
_MAX_ROW_BYTES = 6 * MAX_CHARACTERS
_OTHER_FORMATS = ((b"[", "one JSON list"), (b"\xff\xfe", "UTF-16"), (b"\x1f\x8b", "compressed"), (b"PAR1", "Parquet"))
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}


class Row(NamedTuple):
    """A text, or a chat with the template variables that it brings."""

    text: str | None
    messages: list[Message] | None
    variables: dict[str, Any]


@dataclass(frozen=True)
class BadRow:
    line: int
    reason: str


@dataclass(frozen=True)
class Scan:
    #: The line and the token count of each row that could be measured.
    lines: "array[int]" = field(default_factory=lambda: array("L"))
    lengths: "array[int]" = field(default_factory=lambda: array("L"))
    #: By the template.
    rejected: list[BadRow] = field(default_factory=list)
    malformed: list[BadRow] = field(default_factory=list)
    #: Why the scan ended early, if it did.
    stopped: list[Finding] = field(default_factory=list)


def parse_row(line: str | bytes) -> Row:
    try:
        row = json.loads(line.rstrip())
    except json.JSONDecodeError as error:
        raise UsageError(
            f"The row is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        ) from None
    except (ValueError, RecursionError):
        raise UsageError("The row is not UTF-8 JSON of an ordinary depth.") from None
    if not isinstance(row, dict):
        raise UsageError("The row must be a JSON object with `messages`, `conversations` or `text`.")
    content = next((row[key] for key in ("messages", "conversations") if row.get(key) is not None), None)
    if content is None:
        if isinstance(row.get("text"), str):
            return Row(checked_text(row["text"]), None, {})
        keys = f", only {listed(map(quoted, row))}" if row and "text" not in row else ""
        raise UsageError(f"The row has no `messages`, `conversations` or `text` to read{keys}.")
    content = _unpacked(content)
    messages = chat.checked_messages(list(map(_from_sharegpt, content)) if isinstance(content, list) else content)
    extra = row.get("chat_template_kwargs")
    variables = {key: _unpacked(row[key]) for key in ("tools", "documents") if row.get(key)}
    return Row(None, messages, variables | (extra if isinstance(extra, dict) else {}))


def _unpacked(value: Any) -> Any:
    """Arrow needs one type for each column, so data sets often keep lists as JSON text."""
    return chat.parse_value(value) if isinstance(value, str) else value


def _from_sharegpt(message: Any) -> Any:
    if isinstance(message, dict) and "role" not in message and isinstance(speaker := message.get("from"), str):
        return {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": message.get("value")}
    return message


def scan(folder: Path, dataset: Path, variables: Mapping[str, Any]) -> Scan:
    """A chat is rendered as for training, without a generation prompt."""
    return _scan(folder, dataset, json.dumps({"add_generation_prompt": False, **variables}))


@cached(2)
def _scan(folder: Path, dataset: Path, variables: str) -> Scan:
    engine, templates, found = load(folder), read_templates(folder), Scan()
    if not files.is_file(dataset):
        raise UsageError(f"{quoted(dataset)} is not a file. A data set is a `.jsonl` file with one row on each line.")
    with files.open_binary(dataset) as file:
        for batch in _batches(file, dataset.name):
            texts, jobs = _sort_rows(batch, engine, templates, json.loads(variables), found)
            if jobs and probe(folder).ran_away:
                found.stopped.extend(probe(folder).findings)
                break
            for line, outcome in _render(jobs):
                if not isinstance(outcome, Failure):
                    texts[line] = outcome.text
                    continue
                found.rejected.append(BadRow(line, outcome.sentence("this row")))
                if outcome.kind == "runaway":
                    message = f"{outcome.sentence()} The rows after this one were not read."
                    found.stopped.append(Finding("template-error", "error", message, str(dataset), line, 1))
                    break
            _measure(engine, texts, found)
            if found.stopped:
                break
    return found


def _batches(file: BinaryIO, name: str) -> Iterator[dict[int, bytes]]:
    """The rows that are not blank, by line. Raises FileChanged where the file is written to meanwhile."""
    opened = os.fstat(file.fileno())
    batch: dict[int, bytes] = {}
    start = 0
    for number, line in enumerate(iter(lambda: file.readline(_MAX_ROW_BYTES), b""), 1):
        if len(line) == _MAX_ROW_BYTES:
            raise UsageError(f"Line {number:,} of {quoted(name)} is past the limit of {_MAX_ROW_BYTES:,} bytes.")
        if number == 1 and (kind := next((kind for sign, kind in _OTHER_FORMATS if line.startswith(sign)), None)):
            raise UsageError(f"{quoted(name)} is {kind}. Save it as JSON Lines: UTF-8, with one object on each line.")
        if line.strip():
            batch[number] = line
        if (done := file.tell()) - start >= _BATCH_BYTES:
            progress.report(f"Tokenizing {name}", done, opened.st_size)
            yield batch
            batch, start = {}, done
    now = os.fstat(file.fileno())
    if (now.st_size, now.st_mtime_ns) != (opened.st_size, opened.st_mtime_ns):
        raise FileChanged(name)
    yield batch


def _sort_rows(
    batch: dict[int, bytes], engine: Engine, templates: dict[str, Template], variables: dict[str, Any], found: Scan
) -> tuple[dict[int, str], dict[int, chat.Job]]:
    texts, jobs = {}, {}
    for line, content in batch.items():
        try:
            row = parse_row(content)
            if row.text is not None:
                texts[line] = row.text
            elif templates:
                jobs[line] = chat.prepare(engine.facts, templates, row.messages, variables | row.variables)
            else:
                found.rejected.append(BadRow(line, "The row is a chat, and the tokenizer has no chat template."))
        except UsageError as error:
            found.malformed.append(BadRow(line, str(error)))
    return texts, jobs


def _render(jobs: dict[int, chat.Job]) -> Iterator[tuple[int, Prompt | Failure]]:
    outcomes = chat.render(list(jobs.values())) if jobs else []
    for (line, job), outcome in zip(jobs.items(), outcomes, strict=True):
        # A kill takes the whole batch with it; one at a time shows which row it was.
        yield line, chat.render([job])[0] if isinstance(outcome, Failure) and outcome.kind == "runaway" else outcome


def _measure(engine: Engine, texts: dict[int, str], found: Scan) -> None:
    sound = {}
    for line, text in sorted(texts.items()):
        try:
            sound[line] = checked_text(text)
        except UsageError as error:
            found.malformed.append(BadRow(line, str(error)))
    found.lines.extend(sound)
    found.lengths.extend(engine.count(list(sound.values())))
