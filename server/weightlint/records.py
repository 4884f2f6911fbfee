"""What every part shares: findings, and the errors that reach a user as one sentence."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from weightlint.code_names import FindingCode

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One fault. The message gives fact, cause and remedy, with names from files in `backticks`."""

    code: FindingCode
    severity: Severity
    message: str
    path: str
    #: Both count from 1, and are set where the finding points into a text file.
    line: int | None = None
    column: int | None = None
    #: How many of a data set's rows have the fault. The place is that of the first.
    rows: int | None = field(default=None, kw_only=True)


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def serious(findings: Iterable[Finding]) -> list[Finding]:
    """The errors and warnings."""
    return [finding for finding in findings if finding.severity != "info"]


class WeightlintError(Exception):
    """A job that cannot be done. Its message is all that the user sees."""

    @staticmethod
    def explaining(error: Exception) -> "WeightlintError":
        """Any exception as a sentence."""
        if isinstance(error, WeightlintError):
            return error
        if isinstance(error, ModuleNotFoundError) and error.name:
            return MissingPackage(error.name.partition(".")[0])
        if isinstance(error, MemoryError):
            return WeightlintError("There is not enough memory for this.")
        if isinstance(error, OSError) and error.strerror:
            return WeightlintError(f"{error.strerror}: {error.filename}" if error.filename else error.strerror)
        return WeightlintError(f"Unexpected {type(error).__name__}: {error}. Set WEIGHTLINT_DEBUG=1 to see where.")


class UsageError(WeightlintError):
    """A wrong call, or a path that does not exist."""


class MissingPackage(WeightlintError):
    """The interpreter lacks the module that is its one argument. An editor offers to install it."""

    def __str__(self) -> str:
        return f"This needs the Python package `{self.args[0]}`, which {sys.executable} does not have."


class Cancelled(BaseException):
    """Nobody waits for the answer any more. Like KeyboardInterrupt, it passes `except Exception`."""
