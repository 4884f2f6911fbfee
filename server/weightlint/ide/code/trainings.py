"""The offer to show the training data of a script or a config, with its own settings."""

from pathlib import Path
from typing import NamedTuple

from weightlint.code.editing.edits import YAML_SUFFIXES
from weightlint.code.results import Span, Training
from weightlint.ide.code.context import DocumentContext
from weightlint.ide.rows.choices import TrainingChoices
from weightlint.tokenizer import is_tokenizer_folder

#: A document without one of these words has nothing to offer.
SIGNS = ("SFTTrainer", "model_name_or_path")


class Offer(NamedTuple):
    span: Span
    #: None where the editor has to ask for the file.
    data: Path | None
    tokenizer: Path
    choices: TrainingChoices


def offers(context: DocumentContext) -> list[Offer]:
    if context.path.lower().endswith(YAML_SUFFIXES):
        from weightlint.code.rules import sft  # The server's own process never needs it.

        training, _ = sft.in_config(context.path, context.editor.project(context.path))
        trainings = [training] if training else []
    else:
        trainings = [training for analysis in context.analyses() for training in analysis.trainings]
    by_place = {training.span: training for training in trainings if training.span.path == context.path}
    return [_offer(training) for training in by_place.values() if _has_tokenizer(training)]


def _has_tokenizer(training: Training) -> bool:
    return bool(training.tokenizer) and is_tokenizer_folder(training.tokenizer)


def _offer(training: Training) -> Offer:
    choices = TrainingChoices(
        training.max_length,
        training.loss,
        {"text": training.text_column} if training.text_column else None,
        Path(training.chat_template) if training.chat_template.endswith((".jinja", ".j2")) else None,
        training.eos_token,
    )
    return Offer(training.span, Path(training.data) if training.data else None, Path(training.tokenizer), choices)
