"""What `check` finds in a model's folder, repeated at the call that loads it."""

import os
from collections.abc import Iterable, Iterator

from weightlint import formats
from weightlint.code.domain.abstract import NONE, Load
from weightlint.code.domain.knowledge import truth
from weightlint.code.editing import fixes
from weightlint.code.models.networks import Part
from weightlint.code.results import Fix, Span
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.formats import wrappers
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.vocabulary import generates_text
from weightlint.matching.comparison import compare
from weightlint.matching.pretrained import as_loaded
from weightlint.matching.repair.heads import is_head
from weightlint.matching.targets import builder
from weightlint.records import Finding, serious
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.soundness.examination import beyond_reading
from weightlint.soundness.verdict import Effort, Verdict
from weightlint.wording import quoted

#: With any of these, the call reads other files than the folder's usual ones, or renames their keys.
_OTHER_WEIGHTS = {"variant", "use_safetensors", "state_dict", "gguf_file", "key_mapping", "from_tf", "from_flax"}
_SAMPLED_TENSORS = 64


def repeat(call: Call, load: Load, checkpoint: Checkpoint, changes_config: bool = False) -> bool:
    """Returns whether the folder has an error, which then explains the load."""
    if call.run.flow.muted or _OTHER_WEIGHTS & call.kwargs.keys() or not files.is_dir(checkpoint.path):
        return False
    verdict = _verdict(checkpoint.path, builder.may_wait())
    # A model in the Hub's cache is not the user's to correct, so only what spoils the load is said of it.
    is_published = "snapshots" in checkpoint.path.replace("\\", "/").split("/")
    has_error = False
    for finding in _bearing_on(call, checkpoint, verdict, changes_config):
        if finding.severity == "error" or not is_published:
            report(call.frame, _violation(call, load, checkpoint, finding), load)
            has_error |= finding.severity == "error"
    return has_error


@cached(32)
def _verdict(path: str, waits: bool) -> Verdict:
    return beyond_reading(formats.read(path), Effort(waits, _SAMPLED_TENSORS, loads_tokenizer=False))


def _bearing_on(call: Call, checkpoint: Checkpoint, verdict: Verdict, changes_config: bool) -> Iterator[Finding]:
    """Less those that the call's class or its arguments make void."""
    is_saved_class = call.name.split(".")[1] in str((checkpoint.config or {}).get("architectures"))
    needs_the_head = is_saved_class or _generates(call)
    ignores_sizes = truth(call.get(None, "ignore_mismatched_sizes", NONE)) is not False
    for finding in serious(verdict.findings):
        if finding in verdict.about_the_head and not needs_the_head:
            continue
        if finding.code in ("config-mismatch", "key-mismatch") and checkpoint.adapter_config:
            continue  # The call decides on which base, and in which class, an adapter is loaded.
        if finding.code == "config-mismatch" and (changes_config or ignores_sizes):
            continue
        if finding.code == "key-mismatch" and changes_config and not wrappers.shared_prefix(checkpoint.tensors):
            continue
        if not _is_passed(call, checkpoint, finding):
            yield finding


def _is_passed(call: Call, checkpoint: Checkpoint, finding: Finding) -> bool:
    """Whether it is about a pipeline's component that the call supplies itself."""
    if "Pipeline" not in call.name:
        return False
    component = os.path.relpath(finding.path, checkpoint.path).replace("\\", "/").partition("/")[0]
    if component in call.kwargs or not call.complete:
        return True
    return finding.code == "missing-file" and any(quoted(name) in finding.message for name in call.kwargs)


def _violation(call: Call, load: Load, checkpoint: Checkpoint, finding: Finding) -> Violation:
    inside = os.path.relpath(finding.path, checkpoint.path).replace("\\", "/")
    place = load.name if inside == "." else f"{load.name.rstrip('/')}/{inside}"
    return Violation(
        finding.code,
        f"In {quoted(place)}: {finding.message}",
        call.span,
        finding.severity,
        fixes=[key_mapping(call, checkpoint.tensors)] if finding.code == "key-mismatch" else [],
        related=_setting_of(finding),
        guessed=not call.complete,
    )


def _setting_of(finding: Finding) -> list[tuple[Span, str]]:
    if finding.line is None:
        return []
    lines = files.read_text(finding.path).split("\n")
    line_start = sum(len(line) + 1 for line in lines[: finding.line - 1])
    start = line_start + (finding.column or 1) - 1
    return [(Span(os.path.abspath(finding.path), start, start + 1), "Set here")]


def key_mapping(call: Call, names: Iterable[str]) -> Fix | None:
    """Only transformers has that argument."""
    prefix = wrappers.shared_prefix(names)
    if not prefix or not call.name.startswith("transformers."):
        return None
    pattern = prefix.replace(".", r"\.")
    edit = fixes.with_keyword(call, None, "key_mapping", f'{{r"^{pattern}": ""}}')
    return Fix(f"Strip {quoted(prefix)} with `key_mapping`", (edit,))


def check_head(call: Call, load: Load, model: Part, checkpoint: Checkpoint) -> None:
    """A class that generates text, given a sound save of a bare model or a classifier."""
    config = checkpoint.config or {}
    has_one = generates_text(config) or not config.get("architectures") or "LM" in str(config["architectures"])
    if call.run.flow.muted or has_one or not _generates(call):
        return
    target = model.blueprint.target(exact=True)
    if target is None:
        return
    saved = {name: tensor.shape for name, tensor in checkpoint.tensors.items()}
    unfilled = compare(*as_loaded(saved, target)).unfilled
    head = f"{target.output_head}.weight"
    if head in unfilled and is_head(unfilled):
        message = (
            f"{quoted(load.name)} holds no {quoted(head)}, so `from_pretrained` leaves the head random, and does not "
            "raise. The model would generate noise. Load a save that has its head, or train the head first."
        )
        report(call.frame, Violation("key-mismatch", message, call.span, "warning", guessed=model.guessed), load)


def _generates(call: Call) -> bool:
    class_name = call.name.split(".")[1]
    return generates_text({"architectures": class_name}) or "Seq2Seq" in class_name or "ToText" in class_name
