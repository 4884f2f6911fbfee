"""CSV and its kin, with the columns' names in the first row."""

import csv
from collections.abc import Iterator
from pathlib import Path

from weightlint.datasets.reading.batch import (
    BATCH_CHARACTERS,
    BATCH_ROWS,
    MAX_ROW_CHARACTERS,
    Batch,
    Content,
    Position,
    Unreadable,
)
from weightlint.datasets.reading.text_file import TextFile, open_text
from weightlint.wording import counted

_DELIMITERS = ",\t;|"


def read_csv(path: Path, start: Position) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    with open_text(path, Position()) as file:
        delimiter, names = _header(file)
        after_header = file.position
    with open_text(path, max(start, after_header)) as file:
        batch = Batch(file.position, [], [], 0)
        for line, content in _rows(file, delimiter, names):
            batch.lines.append(line)
            batch.contents.append(content)
            if len(batch.lines) == BATCH_ROWS or file.position.offset - batch.start.offset >= BATCH_CHARACTERS:
                yield batch._replace(share=file.share)
                batch = Batch(file.position, [], [], 0)
        yield batch._replace(share=1)


def _header(file: TextFile) -> tuple[str, list[str]]:
    for line in file.lines():
        is_hint_for_excel = line.strip().rstrip(_DELIMITERS) == "sep="
        if line.strip().strip(_DELIMITERS) and not is_hint_for_excel:
            delimiter = max(_DELIMITERS, key=line.count)
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            return delimiter, [name.strip() for name in names]
    return ",", []


def _rows(file: TextFile, delimiter: str, names: list[str]) -> Iterator[tuple[int, Content]]:
    reader = csv.reader(file.lines(), delimiter=delimiter, strict=True)
    while True:
        line = file.position.line
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, Unreadable(f"The row is not valid CSV: {error}. Write a quote in a quoted cell twice.")
            continue
        if not "".join(cells).strip():
            continue
        if "".join(cells[len(names) :]).strip():
            sizes = f"The row has {counted(len(cells), 'cell')}, and the header {len(names):,}."
            yield line, Unreadable(f"{sizes} Put quotes around a cell that holds {delimiter!r}.")
        else:
            yield line, dict(zip(names, cells, strict=False))
