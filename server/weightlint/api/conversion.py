"""A new .safetensors from any checkpoint. It acts as its source does, or it is not written."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from weightlint.adapters.config import EMBEDDED
from weightlint.api.fitting import damage, read_source
from weightlint.conversion import gguf, scales
from weightlint.conversion.lora import convert_lora
from weightlint.formats import coverage, data, writing
from weightlint.formats.checkpoint import Checkpoint, Plain, Tensor
from weightlint.formats.names import UNFROZEN_WEIGHTS
from weightlint.formats.writing import Computed, Conversion
from weightlint.matching.entries import leaves
from weightlint.matching.key_rules import Applied, Rule, apply, parse, tensors_of
from weightlint.matching.key_templates import summary
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.runtime.files import AnyPath
from weightlint.wording import counted, listed, quoted


def convert(
    source: AnyPath, out: AnyPath, rules: Iterable[str] = (), to: str | None = None, base: AnyPath | None = None
) -> Conversion:
    """Writes `source` to `out` with `rules` applied, or a LoRA converted `to` another tool's convention."""
    if to is None:
        if base is not None:
            raise UsageError("`--base` only serves `--to`: it supplies the module names for an adapter.")
        return convert_weights(source, out, rules)
    if parse(rules):
        raise UsageError("`--rule` and `--to` cannot be used together. Convert in two steps.")
    return convert_lora(source, out, to, base)


def convert_weights(source: AnyPath, out: AnyPath, rules: Iterable[str], replace: bool = False) -> Conversion:
    """Writes any checkpoint's tensors under the names that `rules` give them."""
    parsed = parse(rules)
    with ExitStack() as reading:
        reading.enter_context(data.unchanging())
        checkpoint = read_source(source)
        path = writing.new_file(out, replace)
        writing.refuse_input(path, checkpoint.files)
        applied = _apply_to_all(parsed, checkpoint)
        findings = applied.findings(checkpoint.path)

        renamed, left_out = _tensors_and_other_values(applied)
        if not renamed:
            cause = "are left after the rules" if checkpoint.tensors else "were found"
            raise WeightlintError(f"No tensors {cause} in {quoted(checkpoint.path)}, so nothing was written.")
        if left_out:
            message = f"The format holds tensors only, so it is without {summary(left_out)}."
            findings.append(Finding("values-left-out", "info", message, str(path)))
        findings += _sharding_notes(checkpoint, str(path))

        tensors, metadata, notes = _adjusted(checkpoint, renamed)
        findings += [Finding("adjusted", "info", note, str(path)) for note in notes]
        size = writing.write(path, tensors, metadata, reading.close, replace)
    return Conversion(str(path), len(tensors), size, tuple(findings))


def _apply_to_all(rules: list[Rule], checkpoint: Checkpoint) -> Applied:
    """Refuses a source of which a part is damaged, or would be left behind without a rule that says so."""
    faults = damage(checkpoint)
    if faults or checkpoint.root is None:
        raise WeightlintError(" ".join(fault.message for fault in faults or checkpoint.findings))
    name = quoted(checkpoint.path)
    if _one_rank(checkpoint) and any(tensor.layout == "sharded" for tensor in checkpoint.tensors.values()):
        raise WeightlintError(_one_rank(checkpoint)[0].message)
    if UNFROZEN_WEIGHTS in checkpoint.companions:
        parts = listed(quoted(os.path.basename(file)) for file in (*checkpoint.files, UNFROZEN_WEIGHTS))
        raise WeightlintError(f"{name} is a bundle of {parts}. Convert each by its name.")
    applied = apply(rules, checkpoint.root)
    drops = [rule for rule in rules if rule.verb == "drop"]
    unnamed = apply(drops, coverage.unnamed(checkpoint))
    if unnamed.entries:
        raise WeightlintError(
            f"{name} keeps {counted(len(unnamed.entries), 'tensor')} without a name inside an object, as a quantized "
            "module does. Save the model's plain weights instead. To go on without, add the rule `drop:(unnamed*`."
        )
    idle = [rule for rule in applied.idle if rule not in drops or rule in unnamed.idle]
    return Applied(applied.entries, idle)


def _one_rank(checkpoint: Checkpoint) -> list[Finding]:
    return [finding for finding in checkpoint.findings if finding.code == "one-rank"]


def _sharding_notes(source: Checkpoint, out: str) -> list[Finding]:
    """What the new file lacks because its source is one rank's, or by the way that ranks are joined."""
    notes = _one_rank(source)
    if source.sharding and source.sharding.caveat:
        notes.append(Finding("values-left-out", "info", source.sharding.caveat, out))
    return notes


def _tensors_and_other_values(applied: Applied) -> tuple[dict[str, Tensor], list[str]]:
    """What can be written, numpy arrays included, and the names of what cannot."""
    tensors = tensors_of(applied.entries)
    others = []
    for name, value in leaves(applied.entries):
        if not isinstance(value, Plain):
            continue
        if value.type_name == "numpy.ndarray" and value.content:
            coverage.add_distinct(tensors, {name: value.content})
        else:
            others.append(name)
    return tensors, others


def _adjusted(
    source: Checkpoint, renamed: Mapping[str, Tensor]
) -> tuple[dict[str, Tensor | Computed], dict[str, str], list[str]]:
    """The tensors and metadata to write, and a sentence for each change that goes beyond the names."""
    tensors: dict[str, Tensor | Computed] = dict(renamed)
    # transformers looks for this entry, which torch's own formats have no need of.
    metadata = {} if source.format == "safetensors" else {"format": "pt"}
    metadata.update(source.metadata)
    notes = []
    if restored := gguf.restore_layouts(source, renamed):
        tensors.update(restored)
        notes.append(f"llama.cpp's layout was changed to that of transformers in {summary(list(restored))}.")
    if kept := scales.keep_scales(source, renamed):
        metadata.pop(EMBEDDED, None)
        if kept.alphas:
            tensors.update(kept.alphas)
            notes.append("The adapter's scale was in its config, so each module now has an `alpha`.")
        if kept.config:
            metadata[EMBEDDED] = kept.config
            notes.append("The adapter's scale is kept in the file's header. peft reads it from `adapter_config.json`.")
    return tensors, metadata, notes
