"""The part of `weightlint tokenize` that is about a data set."""

import argparse
import json
from typing import Any, get_args

from weightlint.cli import output
from weightlint.cli.output import Style, styled
from weightlint.datasets.results import BadRow, DatasetReport, Fate, LongRow, RowReport
from weightlint.datasets.settings import IGNORED_LABEL, Loss
from weightlint.wording import counted, printable

_BAR_WIDTH = 40
#: For each row of text that `--limit` allows.
_CHARACTERS_A_ROW = 40
_FATE_STYLES: dict[Fate, Style] = {"loss": "good", "masked": "dim", "cut": "warning"}


def configure(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("training data")
    flags.add_argument("--dataset", metavar="PATH", help="prepare a file's or a folder's rows as TRL's SFTTrainer does")
    flags.add_argument("--max-length", type=int, metavar="N", help="cut each row after N tokens (no cut)")
    flags.add_argument("--loss", choices=get_args(Loss), help="which tokens get loss (the completion, else all)")
    flags.add_argument("--row", type=int, metavar="N", help="show row N, from 1: what gets loss, is masked, is cut")
    flags.add_argument(
        "--column",
        type=_column,
        action="append",
        default=[],
        metavar="PART=NAME",
        help="read text, messages, prompt, completion, tools, input_ids or labels from this column",
    )
    flags.add_argument("--chat-template", metavar="FILE", help="a .jinja file to use in place of the tokenizer's")
    flags.add_argument("--eos-token", metavar="TOKEN", help="the token to end rows with in place of the tokenizer's")


def arguments(options: argparse.Namespace) -> dict[str, Any]:
    """For `weightlint.tokenize`."""
    names = ("dataset", "max_length", "loss", "row", "chat_template", "eos_token")
    return {name: getattr(options, name) for name in names} | {"columns": dict(options.column)}


def _column(argument: str) -> tuple[str, str]:
    part, equals, name = argument.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{printable(argument)!r} is not PART=NAME, such as prompt=question")
    return part, name


def print_report(report: DatasetReport, limit: int) -> None:
    sizes = f"{counted(report.rows, 'row')}, {counted(report.tokens, 'token')}, {report.loss_tokens:,} with loss"
    print(f"{styled(report.path, 'bold')}  {sizes}\n")
    print(styled(report.summary, "bold"))
    for sentence in report.assumes:
        print(styled(sentence, "dim"))
    if report.row:
        _print_row(report.row, limit)
        return
    if report.rows:
        _print_lengths(report)
    if report.max_length and report.too_long:
        title = f"over {counted(report.max_length, 'token')}"
        cells = [[_place(report, row), f"{row.tokens:,}"] for row in report.too_long]
        _print_rows(title, report.too_long_rows, cells, limit)
    for title, count, rows in (
        ("that the template rejects", report.rejected_rows, report.rejected),
        ("that cannot be read", report.malformed_rows, report.malformed),
    ):
        if len(rows) > 1:  # The finding tells of the first.
            _print_rows(title, count, [[_place(report, row), row.reason] for row in rows], limit)


def _print_lengths(report: DatasetReport) -> None:
    print("\n" + ", ".join(f"{name} {length:,}" for name, length in report.percentiles.items()))
    tallest = max(each.rows for each in report.histogram)
    bars = [
        [f"{each.start:,}-{each.end - 1:,}", f"{each.rows:,}", "#" * -(-each.rows * _BAR_WIDTH // tallest)]
        for each in report.histogram
    ]
    output.print_table(bars, ["tokens", "rows", ""], right=[0, 1])


def _place(report: DatasetReport, row: LongRow | BadRow) -> str:
    place = f"{row.path or report.path}:{row.line}"
    return place if row.line == row.row else f"{place} (row {row.row})"


def _print_rows(title: str, count: int, cells: list[list[str]], limit: int) -> None:
    listed = f" (the first {len(cells):,} are kept)" if count > len(cells) else ""
    print("\n" + styled(f"{counted(count, 'row')} {title}{listed}", "bold"))
    output.print_table(cells, limit=limit)


def _print_row(row: RowReport, limit: int) -> None:
    tokens = sum(stretch.tokens for stretch in row.stretches)
    with_loss = sum(label != IGNORED_LABEL for label in row.labels)
    figures = f"{counted(tokens, 'token')}, {with_loss:,} with loss, {tokens - len(row.ids):,} cut"
    print(f"\n{styled(f'Row {row.number:,}', 'bold')}  {printable(row.path)}:{row.line}  {figures}")
    for stretch in row.stretches:
        text = _literal(stretch.text, limit * _CHARACTERS_A_ROW)
        print(styled(f"  {stretch.fate:<6} {stretch.tokens:>5,}  {text}", _FATE_STYLES[stretch.fate]))
    for finding in row.findings:
        label = styled(f"{finding.severity}[{finding.code}]", finding.severity)
        print(f"  {label} {printable(finding.message)}")


def _literal(text: str, most: int) -> str:
    """A long text keeps both its ends, where the markers are."""
    if most and len(text) > most:
        return f"{_literal(text[: most // 2], 0)} … {_literal(text[-most // 2 :], 0)}"
    return json.dumps(text, ensure_ascii=False)
