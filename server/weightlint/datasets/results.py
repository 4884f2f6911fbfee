"""The public records about a data set. They import nothing heavy, since every `tokenize` call loads them."""

from dataclasses import dataclass
from typing import Literal

from weightlint.datasets.lengths import Bin
from weightlint.datasets.settings import Form, Loss
from weightlint.records import Finding

Fate = Literal["loss", "masked", "cut"]


@dataclass(frozen=True, slots=True)
class LongRow:
    line: int
    row: int
    tokens: int
    #: Its file, where the data set is a folder.
    path: str | None = None


@dataclass(frozen=True, slots=True)
class BadRow:
    line: int
    row: int
    reason: str
    path: str | None = None


@dataclass(frozen=True)
class Stretch:
    """Neighboring tokens that share a fate."""

    fate: Fate
    tokens: int
    text: str


@dataclass(frozen=True)
class RowReport:
    number: int
    path: str
    line: int
    #: After truncation. A row that cannot be prepared has none.
    ids: list[int]
    labels: list[int]
    stretches: list[Stretch]
    findings: list[Finding]


@dataclass(frozen=True)
class DatasetReport:
    path: str
    summary: str
    #: Which preparation the figures are for, in sentences.
    assumes: list[str]
    #: Of most rows.
    form: Form | None
    loss: Loss
    #: Of the rows that could be prepared, before truncation.
    rows: int
    tokens: int
    #: The labels that are not -100, after truncation.
    loss_tokens: int
    #: By nearest rank, so each is some row's length. Empty without rows.
    percentiles: dict[str, int]
    histogram: list[Bin]
    #: The length that was given, else the tokenizer's own limit. Only one that was given cuts.
    max_length: int | None
    #: The first of the rows over `max_length`, of those that the template rejects and of those that cannot be read.
    too_long: list[LongRow]
    rejected: list[BadRow]
    malformed: list[BadRow]
    #: How many there are of each in all.
    too_long_rows: int
    rejected_rows: int
    malformed_rows: int
    row: RowReport | None = None
