"""Whether the model in the weights editor would load. It may take a build, so it is asked after the overview."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weightlint import formats, tokenizer
from weightlint.ide.panels import request
from weightlint.project import workspace
from weightlint.records import Finding, has_error
from weightlint.soundness.examination import beyond_reading
from weightlint.soundness.verdict import USUAL, loads_in_words
from weightlint.wording import printable


@dataclass(frozen=True)
class ModelFault:
    finding: Finding
    #: The config that holds the wrong setting, where the finding has a line in one.
    file: Path | None


@dataclass(frozen=True)
class Soundness:
    faults: Sequence[ModelFault]
    #: What the keys and shapes were compared with.
    sentences: Sequence[str]


@request
def verdict(uri: str | Path) -> Soundness:
    checkpoint = formats.read(uri)
    result = beyond_reading(checkpoint, USUAL)
    findings = list(result.findings)
    if checkpoint.is_gguf and isinstance(uri, Path) and not has_error([*checkpoint.findings, *findings]):
        findings += tokenizer.findings(checkpoint.files[0])
    faults = []
    for finding in findings:
        if workspace.is_shown(finding.code, finding.path):
            has_line = finding.line is not None and finding.path.endswith(".json")
            faults.append(ModelFault(finding, Path(finding.path) if has_line else None))
    return Soundness(faults, [printable(sentence) for sentence in loads_in_words(result.loads)])
