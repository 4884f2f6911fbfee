"""One row's tokens, each with its fate under a length."""

from bisect import bisect_right
from dataclasses import replace

from weightlint.datasets.preparing.labels import PreparedRow
from weightlint.datasets.results import Fate
from weightlint.ide.views import token_strip
from weightlint.ide.views.token_strip import Strip, Tokenized
from weightlint.tokenizer.engine import Engine
from weightlint.wording import counted


def row_counts(row: PreparedRow, max_length: int | None) -> list[str]:
    kept = min(len(row.ids), max_length or len(row.ids))
    with_loss = row.loss_tokens(max_length)
    counts = [counted(len(row.ids), "token"), f"{with_loss:,} with loss", f"{kept - with_loss:,} masked"]
    if kept < len(row.ids):
        counts.append(f"{len(row.ids) - kept:,} cut off")
    return counts


def draw_row(engine: Engine, row: PreparedRow, max_length: int | None, start: int) -> tuple[Strip, list[Fate]]:
    """The page that holds token `start`, and the fate of each of its runs."""
    strip = token_strip.strip(_placed(engine, row), start)
    fates: list[Fate] = []
    for run in strip.runs:
        # Of the tokens that share a character, the last decides whether it is whole.
        fates.append(_fate(row, strip.start + run.index + max(run.count - 1, 0), max_length))
    runs = [replace(run, trained=fate == "loss", span=None) for run, fate in zip(strip.runs, fates, strict=True)]
    return replace(strip, runs=runs, counts=row_counts(row, max_length)), fates


def _placed(engine: Engine, row: PreparedRow) -> Tokenized:
    """In a text that gives these very ids, where there is one, so that characters of several tokens are whole."""
    text = row.draft.text if row.draft.is_chat else engine.decode(row.ids)
    ids, spans = engine.locate(text)
    return Tokenized(engine, text, row.ids, spans if ids == row.ids else None)


def _fate(row: PreparedRow, index: int, max_length: int | None) -> Fate:
    if max_length and index >= max_length:
        return "cut"
    following = bisect_right(row.loss, index, key=lambda run: run[1])
    return "loss" if following < len(row.loss) and row.loss[following][0] <= index else "masked"
