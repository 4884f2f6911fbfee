"""Parquet, and the Arrow files that `save_to_disk` writes, through pyarrow."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from weightlint.datasets.reading.batch import BATCH_CHARACTERS, BATCH_ROWS, Batch, Content, Position
from weightlint.records import WeightlintError
from weightlint.runtime import files, packages
from weightlint.wording import quoted

_READ_BUFFER = 2**20
#: Rows are decoded this many at a time, since their size is known only afterwards.
_DECODED_ROWS = 256

_Decoder = Callable[[Any], Any]


def read_parquet(path: Path, start: Position) -> Iterator[Batch]:
    packages.require("pyarrow")
    import pyarrow.parquet

    with files.open_binary(path) as file, _arrow_errors(path, "Parquet"):
        table = pyarrow.parquet.ParquetFile(file, buffer_size=_READ_BUFFER, pre_buffer=False)
        line = 1
        for group in range(table.num_row_groups):
            group_rows = table.metadata.row_group(group).num_rows
            if line + group_rows <= start.line:
                line += group_rows
                continue
            for records in table.iter_batches(_DECODED_ROWS, row_groups=[group], use_threads=False):
                yield from _batches(records, line, start, (line + len(records) - 1) / table.metadata.num_rows)
                line += len(records)


def read_arrow(path: Path, start: Position) -> Iterator[Batch]:
    packages.require("pyarrow")
    import pyarrow.ipc

    size = path.stat().st_size
    with files.open_binary(path) as file, _arrow_errors(path, "Arrow"):
        line = 1
        for records in pyarrow.ipc.open_stream(file):
            yield from _batches(records, line, start, file.tell() / size)
            line += len(records)


@contextmanager
def _arrow_errors(path: Path, kind: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        reason = quoted(str(error).strip(), 200)
        raise WeightlintError(f"{quoted(path.name)} cannot be read as {kind}: {reason}. Fetch it again.") from None


def _batches(records: Any, first_line: int, start: Position, share: float) -> Iterator[Batch]:
    import pyarrow

    decode = _json_decoder(pyarrow.struct(records.schema))
    row_bytes = max(records.nbytes // max(len(records), 1), 1)
    step = min(max(BATCH_CHARACTERS // row_bytes, 1), BATCH_ROWS)
    for index in range(max(start.line - first_line, 0), len(records), step):
        rows: list[Content] = records.slice(index, step).to_pylist()
        if decode:
            rows = list(map(decode, rows))
        line = first_line + index
        yield Batch(Position(0, line), list(range(line, line + len(rows))), rows, share)


def _json_decoder(kind: Any) -> _Decoder | None:
    """datasets keeps values of mixed types, such as tool calls, as JSON text. None where a type holds no such text."""
    import pyarrow

    if getattr(kind, "extension_name", None) == "arrow.json":
        return _unless_null(json.loads)
    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        if decode_item := _json_decoder(kind.value_type):
            return _unless_null(lambda items: list(map(decode_item, items)))
    elif pyarrow.types.is_struct(kind):
        decoders = {field.name: decode for field in kind if (decode := _json_decoder(field.type))}
        if decoders:
            return _unless_null(lambda fields: fields | {name: decoders[name](fields[name]) for name in decoders})
    return None


def _unless_null(decode: _Decoder) -> _Decoder:
    return lambda value: None if value is None else decode(value)
