"""A `.jsonl` data set in the tokenizer panel: one row, or the lengths of all."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from weightlint.api.tokenization import resolve
from weightlint.ide.panels import request
from weightlint.ide.panels.tokenizer import Chat
from weightlint.ide.views.plots import Plot, histogram
from weightlint.records import Finding, UsageError
from weightlint.runtime import files
from weightlint.tokenizer import lengths
from weightlint.tokenizer.dataset import BadRow, parse_row, scan
from weightlint.tokenizer.loading import load
from weightlint.wording import counted

_MOST_ROWS = 500


@dataclass(frozen=True)
class DatasetRow:
    text: str | None = None
    chat: Chat | None = None


@dataclass(frozen=True)
class RowList:
    title: str
    rows: list[BadRow]


@dataclass(frozen=True)
class Lengths:
    name: str
    summary: str
    percentiles: dict[str, str]
    plot: Plot
    max_length: int | None
    lists: list[RowList]
    findings: list[Finding]


@request
def row(dataset: Path, line: int, content: str | None = None) -> DatasetRow:
    """The line counts from 1. `content` is its text, where an editor has it."""
    saved = b""
    if content is None:
        with files.open_binary(files.existing(dataset)) as file:
            saved = next(islice(file, max(line - 1, 0), None), b"")
    if not (content or saved).strip():
        raise UsageError(f"Line {line:,} is empty. Put the cursor on a row.")
    found = parse_row(content or saved)
    if found.messages is None:
        return DatasetRow(text=found.text)
    typed = {name: json.dumps(value, ensure_ascii=False) for name, value in found.variables.items()}
    return DatasetRow(chat=Chat(list(found.messages), typed, generation_prompt=False))


@request
def measure(uri: Path, dataset: Path, max_length: int | None = None) -> Lengths:
    folder = resolve(uri)
    scanned = scan(folder, files.existing(dataset), {})
    report = lengths.report(dataset, scanned, max_length or load(folder).facts.max_length)
    longest = sorted(report.too_long, key=lambda long: -long.tokens)
    too_long = [BadRow(long.line, counted(long.tokens, "token")) for long in longest]
    lists = [
        _row_list(report.rejected, "that the template rejects"),
        _row_list(report.malformed, "that cannot be read"),
    ]
    lists = [each for each in lists if each.rows]
    if report.max_length:
        lists.insert(0, _row_list(too_long, f"over {counted(report.max_length, 'token')}"))
    edges = [each.start for each in report.histogram] + [each.end for each in report.histogram[-1:]]
    counts = [each.rows for each in report.histogram]
    # Only a bin that has a row over the limit stands out.
    limit = report.max_length + 1 if report.max_length and too_long else float("inf")
    return Lengths(
        name=dataset.name,
        summary=f"{counted(report.rows, 'row')} · {counted(report.tokens, 'token')}",
        percentiles={name: f"{length:,}" for name, length in report.percentiles.items()},
        plot=histogram("Rows by length in tokens", edges, counts, limit=limit),
        max_length=report.max_length,
        lists=lists,
        findings=scanned.stopped,
    )


def _row_list(rows: list[BadRow], fault: str) -> RowList:
    cut = f" ({_MOST_ROWS} are listed)" if len(rows) > _MOST_ROWS else ""
    return RowList(f"{counted(len(rows), 'row')} {fault}{cut}", rows[:_MOST_ROWS])
