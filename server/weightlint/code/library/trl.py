"""TRL's `SFTTrainer`. Its tokenizer and its data are taken to be those that the script has loaded."""

import re

from weightlint.code.domain.abstract import NONE, UNKNOWN, Instance, Value
from weightlint.code.domain.knowledge import is_none
from weightlint.code.library.adapting import adapt_in_trainer
from weightlint.code.rules import sft, weight_files
from weightlint.code.source import reach
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.code.state.table import knows

_CHANGES_TEMPLATE = re.compile(r"chat_template\s*=[^=]|setup_chat_format|(clone|get)_chat_template")


@knows("trl*.SFTConfig")
def _config(call: Call) -> Value:
    disk = call.run.disk
    disk.note(disk.written, call.get(0, "output_dir"))
    config = Instance("trl.SFTConfig", dict(call.kwargs))
    config.guessed = not call.complete
    return config


@knows("datasets.load_dataset datasets.Dataset.from_json datasets.Dataset.from_parquet datasets.Dataset.from_csv")
def _load_dataset(call: Call) -> None:
    named = call.kwargs.get("data_files") or call.get(0, "path")
    call.run.libraries.data_files.append(sft.first_file(named, call.run.disk))


@knows("trl*.SFTTrainer")
def _trainer(call: Call) -> None:
    """It goes on as an unknown call, since it may wrap the model in adapters."""
    adapt_in_trainer(call)
    run = call.run
    config = call.get(1, "args", NONE)
    is_known = isinstance(config, Instance) and config.kind == "trl.SFTConfig" and not config.open
    if not (is_known or is_none(config)):
        return
    settings = config.slots if isinstance(config, Instance) else {}
    data = next(iter(run.libraries.data_files), "")
    training = sft.training_with(settings, call.span, _tokenizer_folder(call), data, run.disk)
    run.analysis.trainings.append(training)
    if reach.mentions(call.frame.block.text, _CHANGES_TEMPLATE):
        return
    if finding := sft.missing_marks(training):
        switch = settings.get("assistant_only_loss", UNKNOWN)
        origins = getattr(switch, "origins", ())
        span = origins[-1].span if origins and not switch.guessed else call.span
        guessed = config.guessed or switch.guessed or run.libraries.has_guessed_tokenizer
        report(call.frame, Violation(finding.code, finding.message, span, finding.severity, guessed=guessed))


def _tokenizer_folder(call: Call) -> str:
    """Empty where there is a doubt. Without a tokenizer, the trainer loads the model's."""
    run = call.run
    if not is_none(call.get(5, "processing_class", NONE)) or "tokenizer" in call.kwargs:
        folders = set(run.libraries.tokenizer_folders)
    elif named := weight_files.find_folder(call, call.get(0, "model")):
        folders = {named.path}
    else:
        folders = {load.path or "" for load in run.analysis.loads if load.takes_folder}
    return folders.pop() if len(folders) == 1 else ""
