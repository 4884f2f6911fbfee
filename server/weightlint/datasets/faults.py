"""The ways in which a row can spoil a fine-tune."""

from enum import Enum
from typing import NamedTuple

from weightlint.code_names import FindingCode
from weightlint.records import Severity


class Kind(Enum):
    """Each has its finding's code and severity, and what is said of one row and of several. Graver ones come first."""

    MALFORMED = "malformed-row", "error", "cannot be read", "cannot be read"
    REJECTED = "template-error", "error", "cannot be rendered", "cannot be rendered"
    NO_MASK = "no-generation-marks", "error", "gets no assistant mask", "get no assistant mask"
    NO_LOSS = "no-loss-tokens", "error", "has nothing to learn from", "have nothing to learn from"
    CUT_ANSWER = "truncated-answer", "warning", "loses the end of its answer", "lose the end of their answer"
    CUT_TEXT = "truncated-answer", "warning", "loses its end", "lose their end"
    DROPPED = "dropped-content", "warning", "loses content to the template", "lose content to the template"
    PREFIX = (
        "prefix-not-preserved",
        "warning",
        "is trained on another prompt than generation will give",
        "are trained on another prompt than generation will give",
    )
    STRAY_HEADER = (
        "generation-prompt-ignored",
        "warning",
        "ends in an assistant's header",
        "end in an assistant's header",
    )
    NO_END = "untrained-end-token", "warning", "does not teach the model to stop", "do not teach the model to stop"
    DOUBLE_BOS = "double-bos", "warning", "starts with two BOS tokens", "start with two BOS tokens"
    UNKNOWN_ROLE = "malformed-row", "warning", "has an unknown role", "have an unknown role"
    EMPTY_ANSWER = "malformed-row", "warning", "has an empty answer", "have an empty answer"
    NO_ANSWER = "malformed-row", "warning", "has no answer", "have no answer"
    DROPPED_TOOLS = (
        "dropped-content",
        "info",
        "has tools that the model never sees",
        "have tools that the model never sees",
    )

    def __init__(self, code: FindingCode, severity: Severity, of_one: str, of_many: str) -> None:
        self.code = code
        self.severity = severity
        self._of_one = of_one
        self._of_many = of_many

    def said_of(self, rows: int) -> str:
        return self._of_one if rows == 1 else self._of_many


class Fault(NamedTuple):
    kind: Kind
    #: Whole sentences about one row: the fact, the cause and the remedy.
    reason: str
