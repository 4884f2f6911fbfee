"""The rows that share a fault under a given length, and the findings that they make."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from weightlint.datasets import table
from weightlint.datasets.faults import Kind
from weightlint.datasets.scan import Scan
from weightlint.datasets.table import Place
from weightlint.datasets.truncation import length_fault
from weightlint.records import Finding
from weightlint.wording import counted, listed, quoted


@dataclass(frozen=True)
class Group:
    kind: Kind
    count: int
    #: The first row, and what is wrong with it.
    place: Place
    reason: str
    #: How many of the rows can be asked for, and the number of each by its index, which counts from 0.
    reachable: int
    row_number: Callable[[int], int]

    @property
    def title(self) -> str:
        return f"{counted(self.count, 'row')} {self.kind.said_of(self.count)}"


def groups_of(scan: Scan, max_length: int | None) -> list[Group]:
    """The gravest first."""
    by_length = {
        Kind.NO_LOSS: table.without_loss(max_length),
        Kind.CUT_ANSWER: table.cut_short(max_length, is_text=False),
        Kind.CUT_TEXT: table.cut_short(max_length, is_text=True),
    }
    groups: list[Group] = []
    for kind in Kind:
        if kind in by_length:
            groups += _length_group(scan, by_length[kind], max_length)
        elif scan.fault_counts[kind]:
            groups.append(_noted_group(scan, kind))
    return groups


def _noted_group(scan: Scan, kind: Kind) -> Group:
    rows = scan.faulty_rows[kind]
    place, reason = rows[0]
    return Group(kind, scan.fault_counts[kind], place, reason, len(rows), lambda index: rows[index][0].row)


def _length_group(scan: Scan, test: table.Test, max_length: int | None) -> Iterator[Group]:
    def row_number(index: int) -> int:
        [(place, _)] = scan.table.rows(test, 1, skip=index)
        return place.row

    for place, extent in scan.table.rows(test, 1):
        if fault := length_fault(extent, max_length):
            count = scan.table.count(test)
            yield Group(fault.kind, count, place, fault.reason, count, row_number)


def findings_of(scan: Scan, groups: list[Group]) -> list[Finding]:
    """One for each group, at its first row, and those about the data set as a whole."""
    if scan.unknown_columns is not None:
        return [_at(scan, groups[0].place, Kind.MALFORMED, _unknown_form(scan), groups[0].count)]
    findings = whole_set_findings(scan)
    for group in groups:
        place, reason = group.place, group.reason
        is_only_the_runaway = scan.runaway == (place, reason)
        if not is_only_the_runaway:
            lead = f"{group.title}, starting with row {place.row:,}."
            if group.count == 1:
                lead = f"Row {place.row:,} {group.kind.said_of(1)}."
            findings.append(_at(scan, place, group.kind, f"{lead} {reason}", group.count))
    return findings


def whole_set_findings(scan: Scan) -> list[Finding]:
    findings = []
    if scan.runaway:
        place, reason = scan.runaway
        findings.append(_at(scan, place, Kind.REJECTED, f"{reason} The rows after this one were not read.", 1))
    if no_marks := scan.labeler.recipe.no_marks:
        findings.append(no_marks)
    if scan.ended and not scan.rows_read:
        message = f"{quoted(scan.path.name)} has no rows, so there is nothing to train on."
        findings.append(Finding("empty-file", "error", message, str(scan.path)))
    return findings


def _at(scan: Scan, place: Place, kind: Kind, message: str, rows: int) -> Finding:
    return Finding(kind.code, kind.severity, message, str(scan.files[place.file].path), place.line, 1, rows=rows)


def _unknown_form(scan: Scan) -> str:
    columns = scan.unknown_columns or []
    names = listed(map(quoted, columns), limit=20) if columns else "all empty"
    absent = [name for name in scan.labeler.recipe.settings.columns.values() if name not in columns]
    if absent:
        return f"The rows have no column {listed(map(quoted, absent), last='or')}. Their columns are {names}."
    rows = "The rows" if scan.share == 1 else f"The first {scan.rows_read:,} rows, after which no more were read,"
    return (
        f"{rows} are of no known form. Their columns are {names}. Say which to use: `--column text=NAME`, "
        "`--column messages=NAME`, or `--column prompt=NAME --column completion=NAME`."
    )
