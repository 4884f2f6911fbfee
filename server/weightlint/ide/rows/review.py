"""The faults of an open `.jsonl`, line by line. After an edit, only the lines that changed are prepared again."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from weightlint.api.tokenization import resolve
from weightlint.datasets.faults import Fault
from weightlint.datasets.preparing import forms
from weightlint.datasets.preparing.drafts import Refused
from weightlint.datasets.preparing.labels import Labeler
from weightlint.datasets.preparing.rows import labeler_for, prepare_rows
from weightlint.datasets.reading.batch import BATCH_CHARACTERS, BATCH_ROWS, Unreadable
from weightlint.datasets.reading.json_rows import parsed, rows_span_lines
from weightlint.datasets.truncation import Extent, extent_of, length_fault
from weightlint.ide.rows.choices import TrainingChoices
from weightlint.ide.rows.problem import RowProblem
from weightlint.records import UsageError
from weightlint.runtime import progress

MOST_PROBLEMS = 1000
#: How many lines are asked whether the file is training data at all.
_SAMPLED_LINES = 20
_LINE_END = re.compile(r"\r\n|\r|\n")


class _Verdict(NamedTuple):
    """What is kept of a line. It holds under any length."""

    faults: list[Fault]
    extent: Extent | None = None
    ran_away: bool = False


def lines_of(text: str) -> list[str]:
    """As an editor counts them."""
    return _LINE_END.split(text)


def review(text: str, tokenizer: Path, choices: TrainingChoices) -> list[RowProblem]:
    rows = [(number, line) for number, line in enumerate(lines_of(text)) if line.strip()]
    if rows_span_lines(text[:BATCH_CHARACTERS]) or not _is_training_data(rows, choices):
        return []
    labeler = labeler_for(resolve(tokenizer), choices.settings())
    problems = []
    if no_marks := labeler.recipe.no_marks:
        problems.append(RowProblem(rows[0][0], no_marks.code, no_marks.severity, no_marks.message))
    for number, verdict in _verdicts(labeler, rows):
        fault = length_fault(verdict.extent, choices.limit) if verdict.extent else None
        for kind, reason in [fault, *verdict.faults] if fault else verdict.faults:
            problems.append(RowProblem(number, kind.code, kind.severity, reason))
        if (len(problems) >= MOST_PROBLEMS or verdict.ran_away) and number != rows[-1][0]:
            last = problems[-1]
            message = "The rows after this one were not checked. `Show Training Data` reads them all."
            if verdict.ran_away:
                message = "The rows after this one were not checked."
            return [*problems, RowProblem(number, last.code, "info", message)]
    return problems


def _is_training_data(rows: list[tuple[int, str]], choices: TrainingChoices) -> bool:
    """Logs and results are kept in `.jsonl` files too, and must stay quiet."""
    sound = other = 0
    for _, line in rows[:_SAMPLED_LINES]:
        columns = parsed(line)
        if isinstance(columns, Unreadable):
            continue
        try:
            forms.example_of(forms.renamed(columns, choices.columns or {}))
        except UsageError:
            other += 1
        else:
            sound += 1
    return sound > 0 and sound >= other


@lru_cache(maxsize=2)
def _known_verdicts(labeler: Labeler) -> dict[int, _Verdict]:
    """By the hash of a line, so that a large document is not kept a second time."""
    return {}


def _verdicts(labeler: Labeler, rows: list[tuple[int, str]]) -> Iterator[tuple[int, _Verdict]]:
    known = _known_verdicts(labeler)
    if len(known) > 2 * len(rows) + 100_000:
        known.clear()
    for batch in _batches(rows):
        progress.report("Checking rows", batch[0][0], rows[-1][0])
        new_lines = [line for _, line in batch if hash(line) not in known]
        prepared = prepare_rows(labeler, list(new_lines)) if new_lines else []
        for line, row in zip(new_lines, prepared, strict=False):
            if isinstance(row, Refused):
                known[hash(line)] = _Verdict([row.fault], ran_away=row.ran_away)
            else:
                known[hash(line)] = _Verdict(row.faults, extent_of(row))
        for number, line in batch:
            yield number, known[hash(line)]


def _batches(rows: list[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    batch: list[tuple[int, str]] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += len(row[1])
        if len(batch) == BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
