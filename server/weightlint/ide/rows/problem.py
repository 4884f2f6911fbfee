"""A fault on one line of an open `.jsonl`."""

from typing import NamedTuple

from weightlint.code_names import FindingCode
from weightlint.records import Severity


class RowProblem(NamedTuple):
    #: From 0.
    line: int
    code: FindingCode
    severity: Severity
    message: str
