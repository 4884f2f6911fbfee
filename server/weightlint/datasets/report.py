"""The public report on a data set."""

from weightlint.datasets import lengths, summary, table
from weightlint.datasets.faults import Kind
from weightlint.datasets.groups import findings_of, groups_of
from weightlint.datasets.preparing.drafts import Refused
from weightlint.datasets.preparing.labels import PreparedRow
from weightlint.datasets.preparing.rows import prepare_rows
from weightlint.datasets.results import BadRow, DatasetReport, Fate, LongRow, RowReport, Stretch
from weightlint.datasets.scan import Scan
from weightlint.datasets.table import Place
from weightlint.datasets.truncation import row_findings
from weightlint.records import Finding
from weightlint.runtime import progress
from weightlint.tokenizer.engine import Engine
from weightlint.wording import counted

_MOST_LONG_ROWS = 100_000


def report(scan: Scan, max_length: int | None, row: int | None = None) -> tuple[DatasetReport, list[Finding]]:
    """Reads the data set to its end."""
    scan.advance(on_batch=lambda: _report_progress(scan, max_length))
    groups = groups_of(scan, max_length)
    counts = scan.table.lengths
    limit = max_length or scan.labeler.engine.facts.max_length
    too_long = scan.table.rows(table.longer_than(limit), _MOST_LONG_ROWS) if limit else []
    has_form = scan.unknown_columns is None
    dataset = DatasetReport(
        path=str(scan.path),
        summary=summary.headline(scan, groups, max_length),
        assumes=summary.assumptions(scan, max_length),
        form=summary.main_form(scan),
        loss=summary.applied_loss(scan),
        rows=counts.total(),
        tokens=scan.table.tokens,
        loss_tokens=scan.table.loss_tokens(max_length),
        percentiles=lengths.percentiles(counts),
        histogram=lengths.histogram(counts),
        max_length=limit,
        too_long=[LongRow(place.line, place.row, extent.tokens, _file(scan, place)) for place, extent in too_long],
        rejected=_bad_rows(scan, Kind.REJECTED),
        malformed=_bad_rows(scan, Kind.MALFORMED) if has_form else [],
        too_long_rows=scan.table.count(table.longer_than(limit)) if limit else 0,
        rejected_rows=scan.fault_counts[Kind.REJECTED],
        malformed_rows=scan.fault_counts[Kind.MALFORMED],
        row=None if row is None else _row_report(scan, row, max_length),
    )
    return dataset, findings_of(scan, groups)


def _report_progress(scan: Scan, max_length: int | None) -> None:
    """With the figures so far, since a large data set takes minutes."""
    figures = [counted(scan.rows_read, "row")]
    if scan.table.lengths:
        figures.append(f"{scan.table.tokens // scan.table.lengths.total():,} tokens on average")
    if max_length:
        cut = sum(rows for end, rows in scan.table.answer_ends.items() if end > max_length)
        figures.append(f"{cut:,} cut short")
    if refused := scan.rows_read - scan.table.lengths.total():
        figures.append(f"{refused:,} unusable")
    progress.report(f"{scan.path.name}: {', '.join(figures)}", int(scan.share * 1000), 1000)


def _file(scan: Scan, place: Place) -> str | None:
    path = scan.files[place.file].path
    return None if path == scan.path else str(path)


def _bad_rows(scan: Scan, kind: Kind) -> list[BadRow]:
    return [BadRow(place.line, place.row, reason, _file(scan, place)) for place, reason in scan.faulty_rows[kind]]


def _row_report(scan: Scan, number: int, max_length: int | None) -> RowReport:
    place, content = scan.content_of(number)
    row = scan.refusal_at(place) or prepare_rows(scan.labeler, [content])[0]
    path = str(scan.files[place.file].path)
    findings = row_findings(row, max_length, path, place.line)
    if isinstance(row, Refused):
        return RowReport(number, path, place.line, [], [], [], findings)
    stretches = _stretches(scan.labeler.engine, row, max_length)
    return RowReport(number, path, place.line, row.ids[:max_length], row.labels()[:max_length], stretches, findings)


def _stretches(engine: Engine, row: PreparedRow, max_length: int | None) -> list[Stretch]:
    kept = min(len(row.ids), max_length or len(row.ids))
    ends: list[tuple[Fate, int]] = []
    for start, end in row.loss:
        ends += [("masked", min(start, kept)), ("loss", min(end, kept))]
    ends += [("masked", kept), ("cut", len(row.ids))]
    stretches = []
    start = 0
    for fate, end in ends:
        if end > start:
            stretches.append(Stretch(fate, end - start, _text_of(engine, row.ids, start, end)))
            start = end
    return stretches


def _text_of(engine: Engine, ids: list[int], start: int, end: int) -> str:
    """Decoded after the token before it, since a decoder strips the space that starts a text."""
    lead = ids[max(start - 1, 0) : start]
    before, together = engine.decode(lead), engine.decode(lead + ids[start:end])
    return together[len(before) :] if together.startswith(before) else engine.decode(ids[start:end])
