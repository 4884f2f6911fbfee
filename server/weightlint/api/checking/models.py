"""Findings for what is stored: weight files, model folders, adapters and tokenizers."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from weightlint import formats, tokenizer
from weightlint.api.checking.coverage import Skipped
from weightlint.formats.names import DCP_SUFFIX, TRAINING_STEMS
from weightlint.project.settings import settings_for
from weightlint.records import Finding, WeightlintError, has_error
from weightlint.runtime import files
from weightlint.runtime.walk import Folder
from weightlint.soundness.examination import beyond_reading, examine
from weightlint.soundness.verdict import GLANCE, USUAL, Correction, Effort, JudgedLoad, Verdict
from weightlint.wording import quoted

#: Text that describes a model or a run, and holds no weights.
DESCRIPTIONS = (".json", ".jinja", ".yaml", ".yml", ".toml", ".txt")

_MODEL_SETTINGS = ("config.json", "adapter_config.json", "generation_config.json", "model_index.json")

#: `.bin` is any data, unless it has a name that transformers, diffusers or peft give to weights.
_WEIGHT_BIN = re.compile(r"pytorch_model|adapter_model|lora_weights")

#: What is wrong with a `.bin` file whatever it was meant to hold.
_SURE_FAULTS = {"lfs-pointer", "unsafe-pickle", "unreadable"}

#: An error with one of these codes is about weightlint or this machine, and says nothing of the file's contents.
_NOT_EXAMINED = {
    "unreadable": "It cannot be read.",
    "limit-exceeded": "It is past one of weightlint's limits.",
    "unsupported-format": "weightlint does not read its format.",
}

#: Names that surely mean a model, in formats that have no reader. `.h5`, `.npz` and `.pkl` are as often data.
_OTHER_FORMATS = {
    "ONNX": r".*\.onnx",
    "Keras": r".*\.keras|(.*[._-])?(model|weights)(-\d+-of-\d+)?\.(h5|hdf5)",
    "TensorFlow": r"saved_model\.pb|.*\.tflite|.*\.ckpt(-\d+)?\.index",
    "Flax": r".*flax_model.*\.msgpack",
    "`torch.export`": r".*\.(pt2|pte)",
    "GGML": r".*\.ggml|ggml-.*\.bin",
    "NeMo": r".*\.nemo",
    "Core ML": r".*\.mlmodel",
    "Paddle": r".*\.pd(i?params)",
}
_OTHER_FORMAT = re.compile("|".join(_OTHER_FORMATS.values()), re.IGNORECASE)


@dataclass
class ModelSurvey:
    effort: Effort = USUAL
    findings: list[Finding] = field(default_factory=list)
    #: By absolute path.
    skipped: dict[str, Skipped] = field(default_factory=dict)
    tokenizer_count: int = 0
    #: By absolute path.
    loads: dict[str, JudgedLoad] = field(default_factory=dict)
    corrections: dict[Finding, Correction] = field(default_factory=dict)
    #: Absolute paths of what has been looked at, so that each fault is reported once.
    _weights: set[str] = field(default_factory=set)
    _components: set[str] = field(default_factory=set)
    _tokenizers: set[str] = field(default_factory=set)
    _reported: set[tuple[str, str]] = field(default_factory=set)

    @property
    def weight_file_count(self) -> int:
        return len(self._weights - self.skipped.keys())

    def add_folder(self, folder: Folder) -> None:
        if folder.error:
            message = f"{quoted(folder.path)} cannot be listed: {folder.error.strerror}."
            self._report([Finding("unreadable", "error", message, str(folder.path))])
        # A folder speaks for its weights, and an index for its shards, so those come first.
        names = [name for name in folder.names if name.lower().endswith(formats.WEIGHT_SUFFIXES)]
        names += [name for name in folder.names if name.endswith(DCP_SUFFIX)][:1]
        stored = [folder.path / name for name in (*filter(formats.is_shard_index, folder.names), *names)]
        has_weights = "model_index.json" in folder.names or not all(map(is_other_data, stored))
        if (
            has_weights
            and os.path.abspath(folder.path) not in self._components
            and formats.is_model_folder(folder.path)
        ):
            self.add_weights(folder.path)
        for path in stored:
            if os.path.abspath(path) not in self._weights and not is_other_data(path):
                self.add_weights(path)
        for name in filter(_OTHER_FORMAT.fullmatch, folder.names):
            if os.path.abspath(folder.path / name) not in self._weights:
                self._skip(folder.path / name, f"weightlint does not read {_other_format(name)} files.")
        if any(name.endswith((".json", ".txt", ".model")) for name in folder.names):
            self._add_tokenizer(folder.path)

    def add_weights(self, path: files.AnyPath) -> None:
        checkpoint = formats.read(path)
        read = set(map(os.path.abspath, checkpoint.files))
        if checkpoint.sharding and read and read <= self._weights:
            return  # DeepSpeed's `latest` has led here already.
        self._weights.update(read)
        self._components.update(os.path.abspath(part.path) for part in checkpoint.parts.values())
        verdict = examine(path, self.effort)
        if os.path.basename(path).lower().startswith(TRAINING_STEMS):  # Their trainer knows how to load them.
            others = tuple(finding for finding in verdict.findings if finding.code != "weights-only-fails")
            verdict = replace(verdict, findings=others)
        self._take(verdict)
        is_local_gguf = checkpoint.is_gguf and checkpoint.files and files.is_file(checkpoint.files[0])
        if is_local_gguf and "tokenizer.ggml.tokens" in checkpoint.metadata and not has_error(verdict.findings):
            self._check_tokenizer(Path(checkpoint.files[0]))

    def add_named_weights(self, path: Path) -> None:
        """The weights that a model's folder would load stand for that folder too."""
        self.add_weights(path)
        if not formats.is_model_folder(path.parent):
            return
        whole = formats.read(path.parent)
        if os.path.basename(whole.picked) == path.name and not whole.is_gguf:
            verdict = beyond_reading(whole, self.effort._replace(sampled_tensors=GLANCE.sampled_tensors))
            of_the_folder = tuple(finding for finding in verdict.findings if finding.code != "non-finite")
            self._take(replace(verdict, findings=of_the_folder))

    def add_description(self, path: Path) -> None:
        """A config or template stands for what it describes."""
        if path.name in _MODEL_SETTINGS and formats.is_model_folder(path.parent):
            verdict = examine(path.parent, self.effort)
            own = tuple(finding for finding in verdict.findings if Path(finding.path) == path)
            self._take(replace(verdict, findings=own))
        if path.name in ("config.json", "generation_config.json") or tokenizer.is_tokenizer_file(path):
            self._add_tokenizer(tokenizer.folder_of(path))

    def _take(self, verdict: Verdict) -> None:
        self._report(verdict.findings)
        self.corrections.update(verdict.corrections)
        self.loads.update((os.path.abspath(load.path), load) for load in verdict.loads)

    def _add_tokenizer(self, folder: Path) -> None:
        if os.path.abspath(folder) not in self._tokenizers and tokenizer.is_tokenizer_folder(folder):
            self._check_tokenizer(folder)

    def _check_tokenizer(self, folder: Path) -> None:
        """Of a folder, or of a GGUF."""
        self._tokenizers.add(os.path.abspath(folder))
        from weightlint.tokenizer.checks import check  # Only a folder with a tokenizer pays for this import.

        try:
            findings = check(folder)
        except WeightlintError as error:  # Such as a missing package, which is no fault of the folder's.
            self._report(tokenizer.overview(folder).findings)
            self._skip(folder, f"Its tokenizer was not loaded. {error}")
            return
        self._report(findings)
        if not any(finding.code in (*_NOT_EXAMINED, "needs-remote-code") for finding in findings):
            self.tokenizer_count += 1

    def _skip(self, path: files.AnyPath, reason: str) -> None:
        whole = Path(os.path.abspath(path))
        if not settings_for(whole.parent).excludes(whole):  # A model's folder may lead to a file that is excluded.
            self.skipped.setdefault(str(whole), Skipped(str(path), reason))

    def _report(self, findings: Iterable[Finding]) -> None:
        """Less what another reader has said of the same file: a model and its tokenizer share `config.json`."""
        found = [replace(finding, path=_normalized(finding.path)) for finding in findings]
        self.findings += [each for each in found if (each.code, os.path.abspath(each.path)) not in self._reported]
        self._reported.update((each.code, os.path.abspath(each.path)) for each in found)
        for finding in found:
            if finding.severity == "error" and finding.code in _NOT_EXAMINED:
                self._skip(finding.path, _NOT_EXAMINED[finding.code])


def _normalized(path: str) -> str:
    return path if path.startswith(formats.HUB_SCHEME) else str(Path(path))


def _other_format(name: str) -> str:
    return next(title for title, pattern in _OTHER_FORMATS.items() if re.fullmatch(pattern, name, re.IGNORECASE))


def is_other_data(path: Path) -> bool:
    """Whether a file only shares its suffix with weights: a data set's `.bin`, or one of Python's `.pth` files."""
    suffix = path.suffix.lower()
    if suffix not in (".bin", ".pth") or _WEIGHT_BIN.search(path.name):
        return False
    checkpoint = formats.read(path)
    codes = {finding.code for finding in checkpoint.findings}
    if suffix == ".bin":
        return not (checkpoint.tensors or str(checkpoint.format).startswith("torch") or codes & _SURE_FAULTS)
    if "not-a-model" not in codes or not files.is_file(path):
        return False
    with files.open_binary(path) as file:
        head = file.read(512)
    return b"\0" not in head and not head.lstrip().startswith((b"<", b"{"))
