"""An open file, and how its readers say what is wrong with it."""

import os
from typing import BinaryIO, Protocol

from weightlint.code_names import FindingCode
from weightlint.formats.names import HUB_SCHEME, display_name
from weightlint.records import Finding, Severity
from weightlint.wording import file_size, quoted

_SEVERITIES: dict[str, Severity] = {"wrong-extension": "warning", "weights-only-fails": "info", "one-rank": "info"}


class Disk(Protocol):
    """Where files are: `runtime.files`, or a repository on the Hub."""

    def entries(self, folder: str, /) -> list[str]: ...
    def is_dir(self, path: str, /) -> bool: ...
    def is_file(self, path: str, /) -> bool: ...
    def open_binary(self, path: str, /) -> BinaryIO: ...


class Fault(Exception):
    """What is wrong with a file, as the rest of a sentence that begins with its name."""

    def __init__(self, code: FindingCode, predicate: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(code, predicate, line, column)
        self.code, self.predicate, self.line, self.column = code, predicate, line, column

    def finding(self, path: str) -> Finding:
        message = f"{quoted(display_name(path))} {self.predicate}"
        return Finding(self.code, _SEVERITIES.get(self.code, "error"), message, path, self.line, self.column)


def corrupt(fact: str) -> Fault:
    return Fault("corrupt", f"is damaged: {fact}. Download it again, or save it again from the model.")


def truncated(fact: str) -> Fault:
    cause = "A download, copy or save stopped early or is still running. Let it finish, or fetch the file again."
    return Fault("truncated", f"is cut short: {fact}. {cause}")


def lacking(size: int, needed: int, exact: bool = True) -> Fault:
    if exact:
        return truncated(f"it lacks {file_size(needed - size)} of its {file_size(needed)}")
    return truncated(f"it lacks at least {file_size(needed - size)} after its first {file_size(size)}")


def unreadable(error: OSError | ValueError) -> Fault:
    if isinstance(error, FileNotFoundError | NotADirectoryError | ValueError):
        return Fault("missing-file", "does not exist, or is a link to something that does not.")
    remedy = "Ask for read permission." if isinstance(error, PermissionError) else "Check the path and its disk."
    return Fault("unreadable", f"cannot be read: {error.strerror or error}. {remedy}")


def located(path: str) -> str:
    """A path that stays right if the working directory changes before a tensor's bytes are read."""
    return path if path.startswith(HUB_SCHEME) else os.path.join(os.getcwd(), path)


class Source:
    """A reader raises the Fault that stops it, and reports one that it can read past."""

    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path, self.file = path, file
        self.location = located(path)
        self.size = file.seek(0, os.SEEK_END)
        self.faults: dict[str, Fault] = {}

    def read(self, start: int, size: int) -> bytes:
        """Fewer bytes where the file ends, so a damaged length allocates nothing."""
        if not 0 <= start < self.size:
            return b""
        self.file.seek(start)
        return self.file.read(min(size, self.size - start))

    def report(self, fault: Fault) -> None:
        """Only the first of each code is kept: one cause tends to show in many places."""
        self.faults.setdefault(fault.code, fault)
