"""The tokenizer panel's view of training data: the summary, each fault's rows, and one row's tokens."""

import json
from dataclasses import dataclass
from pathlib import Path

from weightlint.api.tokenization import resolve
from weightlint.code_names import FindingCode
from weightlint.datasets import lengths, summary
from weightlint.datasets.groups import Group, groups_of, whole_set_findings
from weightlint.datasets.preparing import forms
from weightlint.datasets.preparing.drafts import Refused
from weightlint.datasets.preparing.rows import prepare_rows
from weightlint.datasets.reading.batch import Content, Unreadable
from weightlint.datasets.reading.json_rows import parsed
from weightlint.datasets.results import Fate
from weightlint.datasets.scan import Scan, scan_of
from weightlint.datasets.truncation import row_findings
from weightlint.ide.panels import request
from weightlint.ide.panels.tokenizer import Chat
from weightlint.ide.rows.choices import TrainingChoices
from weightlint.ide.rows.drawing import draw_row
from weightlint.ide.views.plots import Plot, histogram
from weightlint.ide.views.token_strip import Strip
from weightlint.records import Finding, Severity
from weightlint.runtime import files
from weightlint.wording import counted

#: How long one request reads on. The panel asks again until all is read, and a user's own request waits no longer.
_READING_SECONDS = 0.3


@dataclass(frozen=True)
class RowChoice:
    """Row `index`, from 0, of a fault's rows or of all. Or else the row at a line, which an editor may have changed."""

    index: int | None = None
    fault: str | None = None
    line: int | None = None
    content: str | None = None


@dataclass(frozen=True)
class FaultRows:
    name: str
    title: str
    code: FindingCode
    severity: Severity


@dataclass(frozen=True)
class ShownRow:
    title: str
    #: Its place among the rows that are stepped through, from 0, and how many those are.
    index: int
    count: int
    findings: list[Finding]
    fates: list[Fate]
    #: The fault whose rows are stepped through.
    fault: str | None = None
    #: Where an editor can open it.
    file: Path | None = None
    line: int | None = None
    strip: Strip | None = None
    #: The same row for the Chat tab or the Text tab.
    chat: Chat | None = None
    text: str | None = None


@dataclass(frozen=True)
class DatasetView:
    name: str
    #: How many rows have been read, and their share of the whole.
    rows_read: int
    percentage: int
    ended: bool
    headline: str
    sizes: str
    assumes: list[str]
    findings: list[Finding]
    faults: list[FaultRows]
    percentiles: dict[str, str]
    longest: int
    plot: Plot
    #: The file's columns, where the user has to say which to use.
    columns: list[str] | None = None
    row: ShownRow | None = None


@request
def view(
    uri: Path, tokenizer: Path, choices: TrainingChoices, row: RowChoice, start: int = 0, read_on: bool = True
) -> DatasetView:
    """`uri` is the data set, and `start` a token on the row's page. The figures are of the rows read so far."""
    scan = scan_of(resolve(tokenizer), files.existing(uri), choices.settings())
    if read_on:
        scan.advance(_READING_SECONDS)
    limit, counts = choices.limit, scan.table.lengths
    has_form = scan.unknown_columns is None
    groups = groups_of(scan, limit) if has_form else []
    sizes = [counted(counts.total(), "row"), counted(scan.table.tokens, "token")]
    sizes.append(f"{scan.table.loss_tokens(limit):,} with loss")
    return DatasetView(
        name=uri.name,
        rows_read=scan.rows_read,
        percentage=int(scan.share * 100),
        ended=scan.ended,
        headline=summary.headline(scan, groups, limit),
        sizes=" · ".join(sizes),
        assumes=summary.assumptions(scan, limit),
        findings=whole_set_findings(scan),
        faults=[FaultRows(group.kind.name, group.title, group.kind.code, group.kind.severity) for group in groups],
        percentiles={name: f"{length:,}" for name, length in lengths.percentiles(counts).items()},
        longest=max(counts, default=0),
        plot=_plot(scan, limit),
        columns=scan.unknown_columns,
        row=_shown_row(scan, groups, row, limit, start) if has_form and scan.rows_read else None,
    )


def _plot(scan: Scan, limit: int | None) -> Plot:
    bins = lengths.histogram(scan.table.lengths)
    edges = [each.start for each in bins] + [each.end for each in bins[-1:]]
    # Only a bin that has a row over the limit stands out.
    is_exceeded = limit is not None and max(scan.table.lengths, default=0) > limit
    marked_from = limit + 1 if limit and is_exceeded else float("inf")
    return histogram("Rows by length in tokens", edges, [each.rows for each in bins], limit=marked_from)


def _shown_row(scan: Scan, groups: list[Group], choice: RowChoice, limit: int | None, start: int) -> ShownRow:
    group = next((group for group in groups if group.kind.name == choice.fault), None)
    count = group.reachable if group else scan.rows_read
    index = scan.row_at_line(choice.line) - 1 if choice.line else max(min(choice.index or 0, count - 1), 0)
    place, content = scan.content_of(group.row_number(index) if group else index + 1)
    title = f"Row {place.row:,}"
    if choice.line and choice.content and choice.content.strip():
        is_as_saved = place.line == choice.line and parsed(content) == parsed(choice.content)
        if not is_as_saved:
            title, content = "As in the editor", choice.content
            place = place._replace(line=choice.line)
    row = scan.refusal_at(place) or prepare_rows(scan.labeler, [content])[0]
    file = scan.files[place.file]
    can_open = file.has_lines and not file.path.name.lower().endswith(".gz")
    strip, fates = (None, []) if isinstance(row, Refused) else draw_row(scan.labeler.engine, row, limit, start)
    chat = None if isinstance(row, Refused) or not row.draft.is_chat else _as_chat(scan, content)
    return ShownRow(
        title=title,
        index=index,
        count=count,
        findings=row_findings(row, limit, str(file.path), place.line),
        fates=fates,
        fault=choice.fault if group else None,
        file=file.path if can_open else None,
        line=place.line if can_open else None,
        strip=strip,
        chat=chat,
        text=None if isinstance(row, Refused) or chat else row.draft.text or None,
    )


def _as_chat(scan: Scan, content: Content) -> Chat | None:
    columns = parsed(content)
    if isinstance(columns, Unreadable):
        return None
    example = forms.example_of(forms.renamed(columns, scan.labeler.recipe.settings.columns))
    if not isinstance(example, forms.ChatExample):
        return None
    # A table may hold dates and bytes, which JSON does not.
    messages = json.loads(json.dumps(example.messages, default=str))
    typed = {name: json.dumps(value, ensure_ascii=False, default=str) for name, value in example.variables.items()}
    return Chat(messages, typed, generation_prompt=False)
