"""What every command prints with. Text from a file passes through `printable` on its way out."""

import argparse
import json
import os
import sys
import time
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from weightlint.records import Finding
from weightlint.runtime import progress
from weightlint.serialize import document
from weightlint.wording import printable

Style = Literal["bold", "dim", "error", "warning", "info", "good"]

_ANSI: dict[Style, str] = {"bold": "1", "dim": "2", "error": "1;31", "warning": "1;33", "info": "1;34", "good": "1;32"}
_BAR_AFTER_SECONDS = 0.4


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document instead of text")


def add_limit_flag(parser: argparse.ArgumentParser) -> None:
    def rows(text: str) -> int:
        if int(text) < 0:
            raise ValueError(text)
        return int(text)

    parser.add_argument("--limit", type=rows, default=20, metavar="N", help="rows of text to show (20; 0 for all)")


def print_json(record: object) -> None:
    print(json.dumps(document(record), allow_nan=False))


def styled(text: str, style: Style) -> str:
    """Safe to print, and colored on a terminal."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return printable(text)
    return f"\x1b[{_ANSI[style]}m{printable(text)}\x1b[0m"


def print_table(
    rows: Sequence[Sequence[str]], header: Sequence[str] = (), right: Collection[int] = (), limit: int = 0
) -> None:
    """Aligned columns; those numbered in `right` hold numbers."""
    shown = [[printable(cell) for cell in row] for row in ([header] if header else []) + list(rows[: limit or None])]
    widths = [max(map(_width, column)) for column in zip(*shown, strict=True)]
    for number, row in enumerate(shown):
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [gaps[at] + cell if at in right else cell + gaps[at] for at, cell in enumerate(row)]
        line = "  ".join(cells).rstrip()
        print(styled(line, "dim") if header and number == 0 else line)
    if 0 < limit < len(rows):
        print(styled(f"… and {len(rows) - limit:,} more (--limit 0 shows all)", "dim"))


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        place = ":".join(str(part) for part in (finding.path, finding.line, finding.column) if part is not None)
        label = styled(f"{finding.severity}[{finding.code}]", finding.severity)
        print(f"{styled(place, 'bold')}: {label} {printable(finding.message)}")


@contextmanager
def progress_bar() -> Iterator[None]:
    """Draws the progress of the block on a terminal's standard error, once it has proved slow."""
    start = time.monotonic()
    bar: Any = None

    def draw(title: str, done: int, total: int) -> None:
        nonlocal bar
        if time.monotonic() - start < _BAR_AFTER_SECONDS:
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress, TextColumn

            columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            bar.add_task(title)
        bar.update(bar.task_ids[0], description=printable(title), completed=done, total=total)

    with ExitStack() as stack:
        if sys.stderr.isatty():
            stack.enter_context(progress.listening(draw))
        yield


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
