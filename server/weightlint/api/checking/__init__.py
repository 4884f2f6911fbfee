"""`check`: every finding for some files and folders."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from weightlint import formats
from weightlint.api.checking.coverage import Checked, Skipped
from weightlint.api.checking.models import DESCRIPTIONS, ModelSurvey
from weightlint.api.checking.scripts import ScriptSurvey
from weightlint.project import workspace
from weightlint.project.settings import settings_for
from weightlint.records import Finding, UsageError
from weightlint.runtime import files, progress
from weightlint.soundness.verdict import EVERY_VALUE, USUAL, JudgedLoad
from weightlint.wording import quoted

_YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class CheckReport:
    findings: tuple[Finding, ...]
    checked: Checked
    #: A report with any of these is no pass, whatever its findings.
    skipped: tuple[Skipped, ...]
    #: For each model folder, what its keys and shapes were compared with.
    loads: tuple[JudgedLoad, ...] = ()


def check(*paths: files.AnyPath | Iterable[files.AnyPath], values: bool = False) -> CheckReport:
    """Faults in weight files, tokenizers, code and configs. Folders are walked; with no path, the current one.

    Values are sampled, unless `values` asks for all of them to be read.
    """
    models, scripts = ModelSurvey(EVERY_VALUE if values else USUAL), ScriptSurvey()
    named = _flattened(paths or ["."])
    addresses = [name for name in named if name.startswith(formats.HUB_SCHEME)]
    local = [Path(formats.existing(name)) for name in named if name not in addresses]
    for address in addresses:
        if values:
            raise UsageError(f"Values are read from local files only. Download {quoted(address)} first.")
        models.add_weights(address)
    for path in local:
        if settings_for(Path(os.path.abspath(path)).parent).excludes(path):
            continue
        if files.is_dir(path):
            _add_folder(path, models, scripts)
        else:
            _add_file(path, models, scripts)
    scripts.analyze()

    findings = [*models.findings, *scripts.findings]
    shown = [finding for finding in findings if workspace.is_shown(finding.code, finding.path)]
    shown.sort(key=lambda finding: (finding.path, finding.line or 0, finding.column or 0))
    skipped = sorted([*models.skipped.values(), *scripts.skipped], key=lambda entry: entry.path)
    checked = Checked(models.weight_file_count, models.tokenizer_count, scripts.script_count)
    return CheckReport(tuple(shown), checked, tuple(skipped), tuple(models.loads.values()))


def _flattened(arguments: Iterable[files.AnyPath | Iterable[files.AnyPath]]) -> list[str]:
    paths = []
    for argument in arguments:
        if isinstance(argument, str | os.PathLike):
            paths.append(os.fspath(argument))
        else:
            paths.extend(os.fspath(path) for path in argument)
    return paths


def _add_folder(top: Path, models: ModelSurvey, scripts: ScriptSurvey) -> None:
    folders = list(workspace.included(top))
    for done, folder in enumerate(folders):
        progress.report("Checking weights", done, len(folders))
        models.add_folder(folder)
    scripts.add_folder(top, (script for folder in folders for script in workspace.scripts_in(folder)))
    for folder in folders:
        for name in folder.names:
            if name.lower().endswith(_YAML):
                scripts.add_config(folder.path / name, top)


def _add_file(path: Path, models: ModelSurvey, scripts: ScriptSurvey) -> None:
    if not files.is_file(path):
        raise UsageError(f"{quoted(path)} is not a regular file.")
    if workspace.is_script(path.name):
        scripts.add_file(path)
    elif path.name.lower().endswith(DESCRIPTIONS) and not formats.is_shard_index(path.name):
        scripts.add_file(path)
        models.add_description(path)
        if path.name.lower().endswith(_YAML):
            scripts.add_config(path, path)
    else:
        models.add_named_weights(path)
