"""A training with TRL's `SFTTrainer`, as a script or a config sets it up, and `no-generation-marks`."""

import os
from collections.abc import Mapping
from pathlib import Path

from weightlint.code.configs import config_files
from weightlint.code.domain.abstract import NONE, Const, Container, Dict, Value
from weightlint.code.domain.knowledge import known
from weightlint.code.results import Problem, Span, Training
from weightlint.code.rules.missing_files import HUB_ID
from weightlint.code.state.disk import Disk, path_text
from weightlint.datasets.settings import TRL_MAX_LENGTH, Loss
from weightlint.project.comments import is_ignored_at
from weightlint.project.sources import Project
from weightlint.records import Finding, WeightlintError

#: The keys by which a config of `trl sft` is known.
CONFIG_SIGNS = ("model_name_or_path", "data")


def training_with(settings: Mapping[str, Value], span: Span, tokenizer: str, data: str, disk: Disk) -> Training:
    """`settings` are those of `SFTConfig`."""
    loss: Loss | None = None
    if known(settings.get("assistant_only_loss")):
        loss = "assistant"
    elif isinstance(on_completion := known(settings.get("completion_only_loss")), bool):
        loss = "completion" if on_completion else "all"
    length = known(settings.get("max_length", Const(TRL_MAX_LENGTH)))
    eos_token, text_field = known(settings.get("eos_token")), known(settings.get("dataset_text_field"))
    template = settings.get("chat_template_path", NONE)
    return Training(
        span,
        tokenizer,
        data,
        length if isinstance(length, int) else None,
        loss,
        chat_template=first_file(template, disk),
        has_own_template=known(template, True) is not None,
        eos_token=eos_token if isinstance(eos_token, str) else None,
        text_column=text_field if isinstance(text_field, str) and text_field != "text" else None,
    )


def first_file(value: Value | None, disk: Disk) -> str:
    """Of a path, a list of them, or `data_files` by split. Empty if it is not there."""
    if isinstance(value, Dict) and "train" in value.slots:
        value = value.slots["train"]
    while isinstance(value, Container):
        value = next(iter(value.slots.values()), None)
    text = path_text(value)
    located = disk.locate(text) if text else None
    return located.path if located else ""


def missing_marks(training: Training) -> Finding | None:
    """Where `assistant_only_loss` is on, and the template is known and gives no mask."""
    if training.loss != "assistant" or not training.tokenizer:
        return None
    if training.has_own_template and not training.chat_template.endswith((".jinja", ".j2")):
        return None
    from weightlint.datasets.preparing import recipe  # Few scripts get this far.

    own_template = Path(training.chat_template) if training.has_own_template else None
    try:
        template = recipe.templates_for(Path(training.tokenizer), own_template).get("default")
    except WeightlintError:
        return None
    return recipe.missing_marks(template) if template else None


def in_config(path: str, project: Project) -> tuple[Training | None, list[Problem]]:
    """For a YAML file that `trl sft --config` would take."""
    text = project.text(path) or ""
    tree = config_files.read(project, path, "yaml") if all(sign in text for sign in CONFIG_SIGNS) else None
    model = tree.slots.get("model_name_or_path") if isinstance(tree, Dict) else None
    if not (isinstance(tree, Dict) and isinstance(model, Const) and model.origins):
        return None, []
    disk = Disk(path, project, set.update)
    source = tree.slots.get("datasets")
    first = next(iter(source.slots.values()), None) if isinstance(source, Container) else None
    named = first.slots.get("data_files") or first.slots.get("path") if isinstance(first, Dict) else None
    data = first_file(named or tree.slots.get("dataset_name"), disk)
    training = training_with(tree.slots, model.origins[0].span, _model_folder(model, disk), data, disk)

    finding, switch = missing_marks(training), tree.slots.get("assistant_only_loss")
    if not (finding and isinstance(switch, Const) and switch.origins):
        return training, []
    span = switch.origins[0].span
    if is_ignored_at(text, span.start, span.end, finding.code):
        return training, []
    return training, [Problem(finding.code, finding.severity, finding.message, span)]


def _model_folder(name: Const, disk: Disk) -> str:
    from weightlint.formats.hub import cached_snapshot

    if folder := first_file(name, disk):
        return folder
    snapshot = cached_snapshot(name.value) if HUB_ID.fullmatch(str(name.value)) else None
    return os.fspath(snapshot) if snapshot else ""
