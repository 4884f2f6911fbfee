"""A fault that a run has seen."""

from typing import NamedTuple

from weightlint.code_names import FindingCode
from weightlint.records import Severity
from weightlint.watch.facts import Stack


class Verdict(NamedTuple):
    code: FindingCode
    severity: Severity
    message: str
    stack: Stack
