"""What a maximum length does to a row. Truncation keeps the start."""

from typing import NamedTuple

from weightlint.datasets.faults import Fault, Kind
from weightlint.datasets.preparing.drafts import Refused
from weightlint.datasets.preparing.labels import PreparedRow
from weightlint.records import Finding
from weightlint.wording import counted

#: The `first_loss` of a row in which no token gets loss.
NEVER = 2**32 - 1


class Extent(NamedTuple):
    """The places in a row that decide its fate under any length."""

    tokens: int
    first_loss: int
    answer_end: int
    #: Whether it is plain text or ready ids, which have an end and no answer.
    is_text: bool


def extent_of(row: PreparedRow) -> Extent:
    first_loss = row.loss[0][0] if row.loss else NEVER
    is_text = not row.draft.is_chat and row.draft.prompt is None
    return Extent(len(row.ids), first_loss, row.answer_end, is_text)


def length_fault(extent: Extent, max_length: int | None) -> Fault | None:
    if extent.first_loss == NEVER:
        outcome = "TRL drops such a row in silence" if max_length else "It adds nothing to training"
        return Fault(Kind.NO_LOSS, f"Every label is -100. {outcome}. Give it an answer, or remove it.")
    if max_length is None or extent.answer_end <= max_length:
        return None
    if extent.first_loss >= max_length:
        fact = f"The first {counted(extent.first_loss, 'token')} get no loss, and the row is cut at {max_length:,}"
        remedy = f"Raise `max_length` to {extent.answer_end:,}, or shorten the prompt."
        return Fault(Kind.NO_LOSS, f"{fact}, so TRL drops it in silence. {remedy}")
    lost = extent.answer_end - max_length
    subject = "The text" if extent.is_text else "The answer"
    fact = f"{subject} ends at token {extent.answer_end:,} and is cut at {max_length:,}"
    outcome = "so its last token is lost" if lost == 1 else f"so the last {lost:,} are lost"
    reason = f"{fact}, {outcome} and the model does not learn to stop here. Raise `max_length`, or shorten the row."
    return Fault(Kind.CUT_TEXT if extent.is_text else Kind.CUT_ANSWER, reason)


def row_findings(row: PreparedRow | Refused, max_length: int | None, path: str, line: int) -> list[Finding]:
    """All of one row's faults under this length."""
    if isinstance(row, Refused):
        faults = [row.fault]
    elif fault := length_fault(extent_of(row), max_length):
        faults = [fault, *row.faults]
    else:
        faults = row.faults
    return [Finding(kind.code, kind.severity, reason, path, line, 1) for kind, reason in faults]
