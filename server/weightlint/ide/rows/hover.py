"""The hover over a row of an open `.jsonl`."""

from pathlib import Path

from weightlint.api.tokenization import resolve
from weightlint.datasets.preparing.drafts import Refused
from weightlint.datasets.preparing.rows import labeler_for, prepare_rows
from weightlint.datasets.settings import TRL_MAX_LENGTH
from weightlint.formats.names import display_name
from weightlint.ide import markdown
from weightlint.ide.rows.choices import TrainingChoices
from weightlint.ide.rows.drawing import row_counts
from weightlint.wording import counted


def describe(line: str, tokenizer: Path, choices: TrainingChoices, link: str | None) -> str | None:
    """None for a line that gives no tokens: its squiggle says why."""
    folder = resolve(tokenizer)
    labeler = labeler_for(folder, choices.settings())
    [row] = prepare_rows(labeler, [line])
    if isinstance(row, Refused):
        return None
    total, *parts = row_counts(row, choices.limit)
    length = f"cut after {counted(choices.limit, 'token')}" if choices.limit else "not cut"
    sentences = [f"As SFTTrainer prepares it with {markdown.code(display_name(folder))}, {length}."]
    if choices.limit is None and len(row.ids) > TRL_MAX_LENGTH:
        sentences.append(f"By default, TRL cuts after {TRL_MAX_LENGTH:,}.")
    if row.draft.obstacle:
        sentences.append(markdown.sentence(row.draft.obstacle))
    paragraphs = [" · ".join([f"**{total}**", *parts]), " ".join(sentences)]
    if link:
        paragraphs.append(link)
    return "\n\n".join(paragraphs)
