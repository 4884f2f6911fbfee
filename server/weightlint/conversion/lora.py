"""A LoRA under another tool's keys, with each module's scaled update as it was."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from weightlint import adapters, formats
from weightlint.adapters import AdaptedModule
from weightlint.adapters.config import EMBEDDED, configs
from weightlint.conversion import mapping, scales
from weightlint.conversion.tools import TOOLS, ConvertedLayer, Tool, refuse
from weightlint.formats import data, writing
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.writing import Computed, Conversion
from weightlint.matching.key_templates import summary
from weightlint.matching.peft.locating import Base
from weightlint.matching.targets.loading import load_target
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.runtime import files
from weightlint.runtime.files import AnyPath
from weightlint.wording import listed, quoted

_PLAIN_ROLES = ("down", "mid", "up", "alpha")
#: Metadata that describes the old file.
_STALE = (EMBEDDED, "sshs_model_hash", "sshs_legacy_hash", "modelspec.hash_sha256")
#: Metadata that holds only while ranks and scales stay as they were trained.
_TRAINING_SIZES = ("ss_network_dim", "ss_network_alpha")
_LOST_SCALE = "No `adapter_config.json` beside this peft file gives its alpha, so a scale of 1 is assumed."


def convert_lora(
    source: AnyPath, out: AnyPath, to: str, base: AnyPath | None = None, replace: bool = False
) -> Conversion:
    """Writes the LoRA at `source` for the tool `to`, or raises WeightlintError and writes nothing."""
    if to not in TOOLS:
        raise UsageError(f"An adapter can be converted for {listed(TOOLS, last='or')}, but not for {quoted(to)}.")
    from weightlint.conversion.factors import Factors  # It needs numpy.

    files.existing(source)
    path = writing.new_file(out, replace)
    base_layers, base_is_diffusers = None, False
    if base is not None:
        base_layers = _load_base(base)
        base_weights = formats.read(formats.existing(base))
        base_is_diffusers = bool(base_weights.parts) or "_diffusers_version" in (base_weights.config or {})
        writing.refuse_input(path, base_weights.files)

    with ExitStack() as reading:
        reading.enter_context(data.unchanging())
        reader = reading.enter_context(data.Reader())
        checkpoint = formats.read(os.path.expanduser(source))
        writing.refuse_input(path, checkpoint.files)
        modules = _plain_modules(checkpoint)
        layers, assumptions = mapping.plan(modules, to, base_layers, base_is_diffusers)

        tensors: dict[str, Tensor | Computed] = {}
        ranks = {}
        for key, layer in layers.items():
            factors = Factors(layer, checkpoint.tensors, reader)
            ranks[key] = factors.rank
            by_suffix = factors.without_alpha() if to == "diffusers" else factors.with_alpha()
            for suffix, tensor in by_suffix.items():
                tensors[f"{key}.{suffix}"] = tensor
        metadata = _metadata(checkpoint, layers, ranks, to)
        size = writing.write(path, tensors, metadata, reading.close, replace)

    if modules[0].name.startswith("base_model.") and all(module.alpha is None for module in modules):
        assumptions.insert(0, _LOST_SCALE)
    findings = [Finding("assumed", "warning", sentence, checkpoint.path) for sentence in assumptions]
    return Conversion(os.fspath(out), len(tensors), size, tuple(findings))


def _raise_first_error(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.severity == "error":
            raise WeightlintError(finding.message)


def _load_base(path: AnyPath) -> Base:
    """From its headers, or else from the model that its config builds."""
    path = formats.existing(path)
    target = load_target(path, build=False)
    if not target.shapes:
        target = load_target(path)
        _raise_first_error(target.findings)
    return Base(target)


def _plain_modules(checkpoint: Checkpoint) -> tuple[AdaptedModule, ...]:
    """The modules of a plain LoRA. Refuses any other file, and all that would be lost on the way."""
    _raise_first_error([*checkpoint.findings, *adapters.findings(checkpoint)])
    name = quoted(checkpoint.path)
    adapter = adapters.detect(checkpoint)
    if adapter is None:
        raise WeightlintError(f"{name} is no adapter. To rename its keys, use `--rule` instead of `--to`.")
    if adapter.algorithm != "lora":
        kind = adapters.kind(adapter)
        raise WeightlintError(f"Only a plain LoRA can be converted, and this is another kind: {kind}.")
    modules = adapters.modules(checkpoint)
    if len({module.name for module in modules}) < len(modules):
        raise WeightlintError(f"{name} holds several adapters. Save each by itself with `save_pretrained`.")
    scales.refuse_variants(checkpoint.path, modules)

    others = [*adapters.extras(checkpoint).values(), *checkpoint.companions]
    for module in modules:
        is_plain = _is_plain_pair(module, checkpoint.tensors)
        others += [tensor for role, tensor in module.tensors.items() if not is_plain or role not in _PLAIN_ROLES]
    if others:
        raise WeightlintError(
            f"{name} holds more than the plain pairs that other tools can take: {summary(others)}. "
            "To go on without that, first write a copy with a `drop:` rule for each."
        )
    configured = configs(checkpoint)
    refuse(
        [module for module in modules if module.alpha is None and module.component in configured],
        "The config does not show their alpha. Give a number in `lora_alpha`, and plain names in `alpha_pattern`.",
    )
    return modules


def _is_plain_pair(module: AdaptedModule, tensors: Mapping[str, Tensor]) -> bool:
    """Whether its update is a readable scale times the product of its factors."""
    shapes = {role: tensors[name].shape for role, name in module.tensors.items()}
    if module.is_embedding or ("alpha" in shapes and module.alpha is None):
        return False
    down, up = shapes["down"], shapes["up"]
    if len(down) < 2 or len(up) < 2 or 0 in down + up:
        return False
    if any(size != 1 for size in up[2:]):
        return False
    if "mid" not in shapes:
        return up[1] == down[0]
    return shapes["mid"][:2] == (up[1], down[0]) and all(size == 1 for size in down[2:])


def _metadata(
    checkpoint: Checkpoint, layers: Mapping[str, ConvertedLayer], ranks: Mapping[str, int], to: Tool
) -> dict[str, str]:
    """The source's metadata, less what is no longer true."""
    stale = set(_STALE)
    for key, layer in layers.items():
        for piece in layer.pieces:
            is_scale_folded = to == "diffusers" and piece.module.scale != 1
            if is_scale_folded or piece.module.rank != ranks[key]:
                stale.update(_TRAINING_SIZES)
    metadata = {"format": "pt"}
    metadata.update((key, value) for key, value in checkpoint.metadata.items() if key not in stale)
    if to == "diffusers" and len(set(ranks.values())) > 1:
        metadata[EMBEDDED] = scales.unscaled_config(ranks)
    return metadata
