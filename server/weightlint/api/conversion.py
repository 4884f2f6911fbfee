"""A new .safetensors from any checkpoint."""

import os
from collections.abc import Iterable
from contextlib import ExitStack

from weightlint.api.fitting import damage, read_source
from weightlint.conversion.lora import convert_lora
from weightlint.formats import data, writing
from weightlint.formats.checkpoint import Plain
from weightlint.formats.names import UNFROZEN_WEIGHTS
from weightlint.formats.writing import Conversion
from weightlint.matching.folding import summary
from weightlint.matching.rules import apply, leaves, parse, tensors_of
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.runtime.files import AnyPath
from weightlint.wording import listed, quoted


def convert(
    source: AnyPath, out: AnyPath, rules: Iterable[str] = (), to: str | None = None, base: AnyPath | None = None
) -> Conversion:
    """Writes `source` to `out` with `rules` applied, or an adapter converted `to` another tool's convention."""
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
    with ExitStack() as watch:
        watch.enter_context(data.unchanging())
        checkpoint = read_source(source)
        path = writing.new_file(out, replace)
        writing.refuse_input(path, checkpoint.files)
        if (faults := damage(checkpoint)) or checkpoint.root is None:
            raise WeightlintError(" ".join(fault.message for fault in faults))
        if UNFROZEN_WEIGHTS in checkpoint.companions:
            parts = listed(quoted(os.path.basename(file)) for file in (*checkpoint.files, UNFROZEN_WEIGHTS))
            raise WeightlintError(f"{quoted(checkpoint.path)} is a bundle of {parts}. Convert each by its name.")
        applied = apply(parsed, checkpoint.root)
        if not (tensors := tensors_of(applied.entries)):
            cause = "are left after the rules" if checkpoint.tensors else "were found"
            raise WeightlintError(f"No tensors {cause} in {quoted(checkpoint.path)}, so nothing was written.")
        findings = applied.findings(checkpoint.path)
        if values := [name for name, value in leaves(applied.entries) if isinstance(value, Plain)]:
            message = f"The format holds tensors only, so it is without {summary(values)}."
            findings.append(Finding("values-left-out", "info", message, str(path)))
        # transformers looks for this entry, which torch's own formats have no need of.
        metadata = {"format": "pt"} if checkpoint.format != "safetensors" else {}
        size = writing.write(path, tensors, metadata | dict(checkpoint.metadata), watch.close, replace)
    return Conversion(str(path), len(tensors), size, tuple(findings))
