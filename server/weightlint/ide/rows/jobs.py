"""What the server has a worker do for an open `.jsonl`. Only the worker pays for the imports."""

from pathlib import Path

from weightlint.ide.rows.choices import TrainingChoices
from weightlint.ide.rows.problem import RowProblem


def review(text: str, tokenizer: Path, choices: object) -> list[RowProblem]:
    from weightlint.ide.rows import review

    return review.review(text, tokenizer, _checked(choices))


def describe(line: str, tokenizer: Path, choices: object, link: str | None) -> str | None:
    from weightlint.ide.rows import hover

    return hover.describe(line, tokenizer, _checked(choices), link)


def _checked(choices: object) -> TrainingChoices:
    from weightlint.ide import dispatch

    checked: TrainingChoices = dispatch.call(TrainingChoices, choices or {}, "choices")
    return checked
