"""Everything that is wrong with one model. A step runs only where those that it builds on found no error."""

from dataclasses import replace

from weightlint import adapters, formats
from weightlint.formats import data, names
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.source import Disk
from weightlint.records import Finding, has_error
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.soundness import adapter_base, contents, embedding, finite, generation, gguf
from weightlint.soundness.folder import CONFIG, PIPELINE_INDEX, ModelFolder, disk_of
from weightlint.soundness.loads import judging
from weightlint.soundness.verdict import GLANCE, USUAL, Effort, Verdict
from weightlint.values.training import untrained

_COMPARED_ROWS = 64


def examine(path: files.AnyPath, effort: Effort = USUAL) -> Verdict:
    """All findings for a model folder, a weight file, a shard index or an `hf://` address, but its tokenizer's."""
    checkpoint = formats.read(path)
    verdict = Verdict.of(*map(contents.weighed, checkpoint.findings))
    if not has_error(checkpoint.findings):
        verdict += Verdict.of(*adapters.findings(checkpoint))
    verdict += beyond_reading(checkpoint, effort)
    if effort.waits and not has_error(verdict.findings):
        verdict += Verdict.of(*untrained(checkpoint))
    return verdict


def beyond_reading(checkpoint: Checkpoint, effort: Effort) -> Verdict:
    """What `examine` adds to the faults that reading the files and recognizing an adapter have shown."""
    if not checkpoint.root:
        return Verdict()
    try:
        return _examine(checkpoint, disk_of(checkpoint.path), effort)
    except (data.NoData, data.FileChanged):
        return Verdict()  # It is being written. Whoever reads it next sees what has become of it.


@cached(64)
def at_a_glance(path: files.AnyPath) -> tuple[Finding, ...]:
    """`beyond_reading` for a hover or a row, which never wait."""
    return beyond_reading(formats.read(path), GLANCE).findings


def _examine(checkpoint: Checkpoint, disk: Disk, effort: Effort) -> Verdict:
    is_folder = disk.is_dir(checkpoint.path)
    if is_folder and PIPELINE_INDEX in disk.entries(checkpoint.path):
        return _pipeline(ModelFolder(checkpoint.path, disk, checkpoint, checkpoint.config or {}), effort)
    if not checkpoint.root or _is_damaged(checkpoint):
        return Verdict()
    if checkpoint.is_gguf:
        return Verdict.of(*gguf.faults(checkpoint)) + _values(checkpoint, effort)
    if not is_folder or checkpoint.sharding:  # No `from_pretrained` loads the ranks' files.
        return _values(checkpoint, effort)
    folder = ModelFolder(checkpoint.path, disk, checkpoint, checkpoint.config or {})
    verdict = Verdict.of(*contents.missing_config(folder), *contents.shadowed_copies(folder))
    if not folder.weights_name.startswith("adapter_model"):
        return verdict + _whole_model(folder, effort)
    verdict += _values(checkpoint, effort)
    for name, companion in checkpoint.companions.items():
        if names.stem(name) in names.STEMS and CONFIG in folder.entries:
            whole = replace(companion, path=folder.path, picked=companion.path, config=checkpoint.config)
            return verdict + _whole_model(replace(folder, weights=whole), effort)
    if checkpoint.adapter_config and not has_error(adapters.findings(checkpoint)):
        verdict += adapter_base.judge(folder, effort.waits)
    return verdict


def _is_damaged(checkpoint: Checkpoint) -> bool:
    """A pickle's code is no damage to its tensors, as it is never run."""
    return has_error(finding for finding in checkpoint.findings if finding.code != "unsafe-pickle")


def _pipeline(pipeline: ModelFolder, effort: Effort) -> Verdict:
    verdict = Verdict.of(*contents.missing_components(pipeline))
    for part in pipeline.weights.parts.values():
        verdict += _examine(part, pipeline.disk, effort)
    return verdict


def _whole_model(folder: ModelFolder, effort: Effort) -> Verdict:
    verdict = _values(folder.weights, effort)
    if not judging.is_for_a_library(folder):
        return verdict
    loaded, rehearsal = judging.judge(folder, effort.waits)
    verdict = loaded + verdict + Verdict.of(*contents.leftover_adapter(folder))
    if has_error(loaded.findings):
        return verdict
    verdict += generation.faults(folder).on_the_head()
    if rehearsal and not has_error(verdict.findings):
        row_count = effort.sampled_tensors and min(effort.sampled_tensors, _COMPARED_ROWS)
        verdict += embedding.overwritten_head(folder, rehearsal, row_count).on_the_head()
        if effort.loads_tokenizer:
            verdict += embedding.untrained_tokens(folder, rehearsal)
    return verdict


def _values(checkpoint: Checkpoint, effort: Effort) -> Verdict:
    if effort.sampled_tensors is None:
        return Verdict.of(*finite.from_every_value(checkpoint))
    return Verdict.of(*finite.from_sample(checkpoint, effort.sampled_tensors))
