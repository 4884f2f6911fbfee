"""A peft adapter against the base that its config names, where that is on this machine."""

import os
from dataclasses import replace
from pathlib import Path

from weightlint import formats, tokenizer
from weightlint.formats import names
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.hub import cached_snapshot
from weightlint.formats.vocabulary import is_resized_with_tokens
from weightlint.matching import peft_layout
from weightlint.matching.peft.fitting import fit_adapter
from weightlint.matching.report import Fit
from weightlint.matching.target import Target
from weightlint.matching.targets import builder
from weightlint.matching.targets.loading import target_for
from weightlint.matching.targets.models import NotBuilt
from weightlint.records import Finding, has_error
from weightlint.runtime import files
from weightlint.soundness.folder import ADAPTER_CONFIG, ModelFolder
from weightlint.soundness.loads.quantization import without_quantization
from weightlint.soundness.verdict import JudgedLoad, Verdict
from weightlint.wording import quoted

_BASE = "base_model_name_or_path"
#: The class in which peft's `AutoPeftModel…` loads the base, by `task_type`.
TASK_CLASSES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "FEATURE_EXTRACTION": "AutoModel",
}
_TASKS_WITH_LABELS = ("SEQ_CLS", "TOKEN_CLS")
#: A relative name was written where the training ran, which is likely one of the folders above the adapter.
_FOLDERS_ABOVE = 4


def find_base(adapter: Checkpoint) -> Path | None:
    named = (adapter.adapter_config or {}).get(_BASE)
    if not isinstance(named, str) or not named or adapter.path.startswith(formats.HUB_SCHEME):
        return None
    homes = [Path(), *Path(os.path.abspath(adapter.path)).parents[:_FOLDERS_ABOVE]]
    for home in homes:
        if files.is_file(home / os.path.expanduser(named) / "config.json"):
            return home / os.path.expanduser(named)
    revision = (adapter.adapter_config or {}).get("revision")
    return cached_snapshot(named, revision=revision if isinstance(revision, str) else "main")


def stated_class(adapter: Checkpoint) -> str:
    """The class that the adapter's config asks for. Empty stands for the one that the base's own config names."""
    config = adapter.adapter_config or {}
    mapping = config.get("auto_mapping")
    if task_class := TASK_CLASSES.get(str(config.get("task_type"))):
        return task_class
    return str(mapping.get("base_model_class", "")) if isinstance(mapping, dict) else ""


def fit_on(adapter: Checkpoint, base: Path, class_name: str, build: bool) -> tuple[Target, Fit] | NotBuilt:
    """The adapter on its base in this class, as `AutoPeftModel…` would set it up."""
    config = without_quantization(formats.read(base).config or {})
    if "auto_map" in config:
        return NotBuilt("its base has code of its own, which weightlint never runs")
    target = target_for(config, class_name, build)
    if isinstance(target, NotBuilt):
        return target
    target = _as_resized(adapter, target)
    return target, fit_adapter(adapter, target)


def _as_resized(adapter: Checkpoint, target: Target) -> Target:
    """With the sizes that the loading code sets: the count of labels, and the vocabulary of a tokenizer beside it."""
    has_labels = (adapter.adapter_config or {}).get("task_type") in _TASKS_WITH_LABELS
    has_tokenizer = tokenizer.is_tokenizer_folder(adapter.path)
    shapes = dict(target.shapes)
    for key, tensor in adapter.tensors.items():
        name = peft_layout.unwrapped(key)
        is_head = has_labels and name.startswith(("score.", "classifier."))
        is_vocabulary = has_tokenizer and is_resized_with_tokens(name)
        own = target.shapes.get(name)
        if own and tensor.shape[1:] == own[1:] and (is_head or is_vocabulary):
            tie = next((tie for tie in target.ties if name in tie), (name,))
            shapes |= dict.fromkeys(tie, tensor.shape)
    return replace(target, shapes=shapes)


def judge(folder: ModelFolder, build: bool) -> Verdict:
    adapter = folder.weights
    base = find_base(adapter)
    if base is None:
        return _unjudged(folder, "its base is not on this machine")
    answer = fit_on(adapter, base, stated_class(adapter), build)
    if isinstance(answer, NotBuilt):
        return _unjudged(folder, answer.reason)
    target, fit = answer
    if not has_error(fit.findings):
        return _judged(folder, target)
    # `PeftModel.from_pretrained` takes the base in any class, and configs often state a task that was not the class's.
    for class_name in ("", "AutoModel"):
        other = fit_on(adapter, base, class_name, build)
        if other == builder.NOT_YET:
            return _unjudged(folder, builder.NOT_YET.reason)
        if not isinstance(other, NotBuilt) and not has_error(other[1].findings):
            remark = Verdict.of(_only_in(folder, other[0], target)) if class_name else Verdict()
            return _judged(folder, other[0]) + remark
    fault = next(finding for finding in fit.findings if finding.severity == "error")
    message = f"The adapter does not fit its base, {quoted(names.display_name(base))}. {fault.message}"
    finding = folder.finding_in(ADAPTER_CONFIG, [_BASE], fault.code, "error", message)
    return _judged(folder, target) + Verdict.of(finding)


def _only_in(folder: ModelFolder, fitting: Target, stated: Target) -> Finding:
    message = (
        f"The adapter was trained on the bare {quoted(fitting.class_name)}, but its config leads to "
        f"{quoted(stated.class_name)}, where peft only warns and loads none of it. Load the base with `AutoModel`."
    )
    return folder.finding_in(ADAPTER_CONFIG, ["task_type"], "key-mismatch", "warning", message)


def _judged(folder: ModelFolder, target: Target) -> Verdict:
    from importlib.metadata import version  # It is slow to import, and few adapters have their base at hand.

    library = f"transformers {version('transformers')}"
    return Verdict(loads=(JudgedLoad(folder.path, folder.weights_name, target.class_name, library),))


def _unjudged(folder: ModelFolder, reason: str) -> Verdict:
    return Verdict(loads=(JudgedLoad(folder.path, folder.weights_name, reason=reason),))
