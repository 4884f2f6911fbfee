"""A LoRA in another tool's spelling, with each module's scaled update as it was."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, get_args

from weightlint import adapters, formats
from weightlint.adapters.config import EMBEDDED, suffixes
from weightlint.conversion.mapping import Spelt, Tool, spell
from weightlint.formats import data, writing
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.writing import Conversion
from weightlint.matching import folding
from weightlint.matching.loading import load_target
from weightlint.matching.locating import Base
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.runtime import files
from weightlint.wording import listed, quoted

TOOLS: tuple[Tool, ...] = get_args(Tool)
_WITH_ALPHA = {"down": "lora_down.weight", "mid": "lora_mid.weight", "up": "lora_up.weight", "alpha": "alpha"}
_SUFFIXES = {"kohya": _WITH_ALPHA, "comfy": _WITH_ALPHA, "diffusers": {"down": "lora_A.weight", "up": "lora_B.weight"}}
#: Metadata that describes the old tensors.
_STALE = (EMBEDDED, "sshs_model_hash", "sshs_legacy_hash", "modelspec.hash_sha256")
_CLAIMS = ("ss_network_dim", "ss_network_alpha")
_LOST_SCALE = "No `adapter_config.json` beside this peft file gives its alpha, so a scale of 1 is assumed."


def convert_lora(
    source: files.AnyPath, out: files.AnyPath, to: str, base: files.AnyPath | None = None, replace: bool = False
) -> Conversion:
    if to not in TOOLS:
        raise UsageError(f"An adapter can be converted for {listed(TOOLS, last='or')}, but not for {quoted(to)}.")
    from weightlint.conversion.factors import Factors  # It needs numpy.

    files.existing(source)
    path = writing.new_file(out, replace)
    if base is not None:
        writing.refuse_input(path, formats.read(formats.existing(base)).files)
    layers_of_base = _base(base) if base is not None else None
    with ExitStack() as reading:
        reading.enter_context(data.unchanging())
        reader = reading.enter_context(data.Reader())
        checkpoint = formats.read(os.path.expanduser(source))
        writing.refuse_input(path, checkpoint.files)
        modules = _plain_pairs(checkpoint)
        layers, assumption = spell(modules, to, layers_of_base)
        suffix = _SUFFIXES[to]
        made = {
            key: Factors(layer, checkpoint.tensors, reader).by_role("alpha" in suffix) for key, layer in layers.items()
        }
        tensors = {f"{key}.{suffix[role]}": tensor for key, own in made.items() for role, tensor in own.items()}
        metadata = _metadata(checkpoint, layers, {key: own["down"].shape[0] for key, own in made.items()}, to)
        size = writing.write(out, tensors, metadata, reading.close, replace)
    lost = modules[0].name.startswith("base_model.") and all(module.alpha is None for module in modules)
    notes = [Finding("assumed", "warning", note, checkpoint.path) for note in (_LOST_SCALE * lost, assumption) if note]
    return Conversion(os.fspath(out), len(tensors), size, tuple(notes))


def _raise_errors(findings: Iterable[Finding]) -> None:
    if error := next((finding for finding in findings if finding.severity == "error"), None):
        raise WeightlintError(error.message)


def _base(path: files.AnyPath) -> Base:
    """Its headers are enough."""
    path = formats.existing(path)
    target = load_target(path, build=False)
    if not target.shapes:
        target = load_target(path)
        _raise_errors(target.findings)
    return Base(target)


def _plain_pairs(checkpoint: Checkpoint) -> tuple[adapters.Module, ...]:
    """Refuses all that would be lost on the way."""
    _raise_errors([*checkpoint.findings, *adapters.findings(checkpoint)])
    name, adapter = quoted(checkpoint.path), adapters.detect(checkpoint)
    if adapter is None:
        raise WeightlintError(f"{name} is no adapter. To rename its keys, use `--rule` instead of `--to`.")
    if adapter.algorithm != "lora":
        raise WeightlintError(
            f"Only a plain LoRA can be converted, and this is another kind: {adapters.kind(adapter)}."
        )
    modules = adapters.modules(checkpoint)
    if len({module.name for module in modules}) < len(modules):
        raise WeightlintError(f"{name} holds several adapters. Save each by itself with `save_pretrained`.")
    others = [*adapters.extras(checkpoint).values(), *checkpoint.companions]
    for module in modules:
        shapes = {role: checkpoint.tensors[tensor].shape for role, tensor in module.tensors.items()}
        if module.is_embedding or not _multiply(shapes) or ("alpha" in shapes and module.alpha is None):
            others += module.tensors.values()
        else:
            others += [tensor for role, tensor in module.tensors.items() if role not in _WITH_ALPHA]
    if others:
        raise WeightlintError(
            f"{name} holds more than the plain pairs that other tools can take: {folding.summary(others)}. "
            "To go on without that, first write a copy with a `drop:` rule for each."
        )
    return modules


def _multiply(shapes: Mapping[str, tuple[int, ...]]) -> bool:
    down, up = shapes["down"], shapes["up"]
    core = shapes.get("mid", down[:1] * 2)
    pointwise = up[2:] + (down[2:] if "mid" in shapes else ())
    return min(len(down), len(up)) > 1 and core[:2] == (up[1], down[0]) and set(pointwise) <= {1} and 0 not in down + up


def _metadata(checkpoint: Checkpoint, layers: Mapping[str, Spelt], ranks: Mapping[str, int], to: str) -> dict[str, str]:
    as_trained = all(
        piece.module.rank == ranks[key] and (to != "diffusers" or piece.module.scale == 1)
        for key, layer in layers.items()
        for piece in layer.pieces
    )
    stale = _STALE if as_trained else _STALE + _CLAIMS
    metadata = {"format": "pt"} | {key: value for key, value in checkpoint.metadata.items() if key not in stale}
    if to == "diffusers" and len(set(ranks.values())) > 1:
        metadata[EMBEDDED] = json.dumps(_diffusers_config(ranks))
    return metadata


def _diffusers_config(ranks: Mapping[str, int]) -> dict[str, Any]:
    """Left to guess, diffusers may give the modules of the rarer ranks a wrong scale or size."""
    components: dict[str, dict[str, int]] = {}
    for key, rank in ranks.items():
        component, _, path = key.partition(".")
        components.setdefault(component, {})[path.removeprefix("text_model.")] = rank
    config: dict[str, Any] = {}
    for component, own in components.items():
        usual = Counter(own.values()).most_common(1)[0][0]
        # A pattern matches the end of a name, so `proj_out` would also take each block's.
        ends = {end for path in own for end in suffixes(path)[1:]}
        pattern = {"^" * (path in ends) + path: rank for path, rank in own.items() if rank != usual}
        fields = {"r": usual, "lora_alpha": usual, "rank_pattern": pattern, "alpha_pattern": pattern}
        config |= {f"{component}.{field}": value for field, value in (fields | {"target_modules": [*own]}).items()}
    return config
