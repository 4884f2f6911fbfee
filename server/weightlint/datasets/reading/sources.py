"""Which files a data set has, and which reader each of them gets."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from weightlint.datasets.reading.arrow_rows import read_arrow, read_parquet
from weightlint.datasets.reading.batch import Batch, Position
from weightlint.datasets.reading.csv_rows import read_csv
from weightlint.datasets.reading.json_rows import read_lines, read_values, rows_span_lines
from weightlint.datasets.reading.text_file import open_text
from weightlint.formats.impostors import check_is_no_placeholder
from weightlint.formats.source import Fault
from weightlint.records import UsageError
from weightlint.runtime import files
from weightlint.runtime.walk import walk
from weightlint.wording import quoted

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".arrow")
#: What datasets, its kin and tokenizers keep beside the rows.
_DESCRIPTIONS = frozenset(
    {
        "config.json",
        "croissant.json",
        "dataset_dict.json",
        "dataset_info.json",
        "dataset_infos.json",
        "metadata.json",
        "state.json",
    }
)
_HEAD_BYTES = 1024
_HEAD_CHARACTERS = 2**14
_PARQUET = b"PAR1"
_ARROW_STREAM = b"\xff\xff\xff\xff"
_UNREAD_KINDS = {
    b"\xff\xfe": "is UTF-16, which datasets does not load. Save it as UTF-8.",
    b"\xfe\xff": "is UTF-16, which datasets does not load. Save it as UTF-8.",
    b"PK\x03\x04": "is a zip archive or a workbook. Unpack it, or save it as CSV.",
    b"\x28\xb5\x2f\xfd": "is compressed with Zstandard. Unpack it, or use gzip.",
    b"\xfd7zXZ": "is compressed with xz. Unpack it, or use gzip.",
    b"BZh9": "is compressed with bzip2. Unpack it, or use gzip.",
}


class DataFile(NamedTuple):
    path: Path
    read: Callable[[Path, Position], Iterator[Batch]]
    size: int

    @property
    def has_lines(self) -> bool:
        """Whether its rows are told apart by their lines."""
        return self.read not in (read_parquet, read_arrow)


def suffix_of(name: str) -> str:
    """In lower case, and under any `.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix


def data_files(path: Path) -> list[DataFile]:
    """The file itself, or those in and below a folder, in the order of their names."""
    if not files.is_dir(path):
        return [_data_file(path)]
    paths: list[Path] = []
    for folder in walk(path):
        if folder.error:
            raise folder.error
        paths += [folder.path / name for name in folder.names if _holds_rows(name)]
    if not paths:
        raise UsageError(f"{quoted(path)} holds no JSON Lines, JSON, CSV, Parquet or Arrow file.")
    return list(map(_data_file, sorted(paths)))


def _holds_rows(name: str) -> bool:
    is_cache = name.startswith("cache-") and name.endswith(".arrow")  # `Dataset.map` leaves these.
    return suffix_of(name) in SUFFIXES and name.lower() not in _DESCRIPTIONS and not is_cache


def _data_file(path: Path) -> DataFile:
    with files.open_binary(path) as file:
        head = file.read(_HEAD_BYTES)
    size = path.stat().st_size
    _check_is_readable(path, head, size)
    if head.startswith(_PARQUET) or suffix_of(path.name) == ".parquet":
        return DataFile(path, read_parquet, size)
    if head.startswith(_ARROW_STREAM) or suffix_of(path.name) == ".arrow":
        return DataFile(path, read_arrow, size)
    if suffix_of(path.name) in (".csv", ".tsv"):
        return DataFile(path, read_csv, size)
    with open_text(path, Position()) as text:
        spans_lines = rows_span_lines(text.read(_HEAD_CHARACTERS))
    return DataFile(path, read_values if spans_lines else read_lines, size)


def _check_is_readable(path: Path, head: bytes, size: int) -> None:
    for signature, refusal in _UNREAD_KINDS.items():
        if head.startswith(signature):
            raise UsageError(f"{quoted(path.name)} {refusal}")
    if size:
        try:
            check_is_no_placeholder(head, size)
        except Fault as fault:
            raise UsageError(fault.finding(str(path)).message) from None
