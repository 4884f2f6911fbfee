"""What differs between two checkpoints outside their tensors, and makes them behave differently.

Every setting counts unless a table here calls it harmless, so one that we have never heard of is reported.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from weightlint import adapters
from weightlint.adapters.config import configs
from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Storage, Tensor
from weightlint.runtime import files

_GGUF_LABELS = ("general.", "split.", "quantize.", "training.")
_GGUF_BEHAVIOR = ("general.architecture", "general.type", "general.sampling.")
_HARMLESS_IN_CONFIG = frozenset(
    ("transformers_version", "dtype", "torch_dtype", "use_cache", "gradient_checkpointing", "initializer_range")
)
_HARMLESS_IN_ADAPTER = frozenset(
    ("base_model_name_or_path", "revision", "peft_version", "auto_mapping", "inference_mode", "lora_dropout")
)
#: Compared through the scale that they give each module.
_SCALE_FIELDS = frozenset(("lora_alpha", "alpha", "alpha_pattern", "use_rslora"))
#: Ways to start an adapter that leave the base model alone.
_PLAIN_STARTS = (True, False, "gaussian", "orthogonal", "eva")
_SETS = ("target_modules", "exclude_modules", "modules_to_save", "target_parameters")


@dataclass(frozen=True)
class OtherChange:
    name: str
    #: As text; None where a side lacks the setting.
    a: str | None
    b: str | None


def changed_settings(first: Checkpoint, second: Checkpoint) -> list[OtherChange]:
    """In GGUF metadata, in adapters' configs, and in the configs of two folders."""
    changes = [*_gguf_changes(first, second), *_adapter_changes(first, second)]
    if files.is_dir(first.path) and files.is_dir(second.path):
        changes += _config_changes(first.config, second.config, "")
        for name, part in second.parts.items():
            if name in first.parts:
                changes += _config_changes(first.parts[name].config, part.config, f"{name}.")
    return changes


def changed_scales(first: Checkpoint, second: Checkpoint, pairs: Iterable[tuple[Tensor, Tensor]]) -> list[OtherChange]:
    """Of the adapted modules that have a tensor among the pairs. One change that all of them share is given once."""
    old_modules, new_modules = _modules_by_tensor(first), _modules_by_tensor(second)
    scales: dict[str, tuple[float, float]] = {}
    for old, new in pairs:
        if old in old_modules and new in new_modules:
            scales[new_modules[new].name] = old_modules[old].scale, new_modules[new].scale
    changed = {name: sides for name, sides in scales.items() if not math.isclose(*sides, rel_tol=1e-6)}
    if changed and len(set(scales.values())) == 1:
        changed = {"adapter": next(iter(changed.values()))}
    return [OtherChange(f"{name} scale", f"{a:.7g}", f"{b:.7g}") for name, (a, b) in changed.items()]


def _modules_by_tensor(checkpoint: Checkpoint) -> dict[Tensor, adapters.AdaptedModule]:
    modules = {}
    for module in adapters.modules(checkpoint):
        for name in module.tensors.values():
            modules[checkpoint.tensors[name]] = module
    return modules


def _gguf_changes(first: Checkpoint, second: Checkpoint) -> Iterator[OtherChange]:
    if not (first.is_gguf and second.is_gguf):
        return
    for key in dict.fromkeys([*first.metadata, *second.metadata]):
        if key.startswith(_GGUF_LABELS) and not key.startswith(_GGUF_BEHAVIOR):
            continue
        a, b = first.metadata.get(key), second.metadata.get(key)
        if a != b:
            yield OtherChange(key, a, b)
        elif not _same_bytes(first.abridged_metadata.get(key), second.abridged_metadata.get(key)):
            yield OtherChange(key, a, f"{b} with other content")


def _same_bytes(first: Storage | None, second: Storage | None) -> bool:
    if first is None or second is None:
        return first is second
    if first.size != second.size:
        return False
    with data.Reader() as reader:
        sides = [reader.chunks(Tensor("uint8", (storage.size,), storage)) for storage in (first, second)]
        return all(a == b for a, b in zip(*sides, strict=True))


def _adapter_changes(first: Checkpoint, second: Checkpoint) -> Iterator[OtherChange]:
    """peft adds fields with each release, so one that a side lacks counts only where it switches something on."""
    old_configs, new_configs = configs(first), configs(second)
    if "" not in old_configs or "" not in new_configs:
        return
    modules = (*adapters.modules(first), *adapters.modules(second))
    scales_are_known = bool(modules) and all(module.alpha is not None for module in modules)
    skipped = _HARMLESS_IN_ADAPTER | _SCALE_FIELDS if scales_are_known else _HARMLESS_IN_ADAPTER
    old, new = _normalized(old_configs[""].fields), _normalized(new_configs[""].fields)
    for key in dict.fromkeys([*old, *new]):
        a, b = old.get(key), new.get(key)
        is_stated = (key in old and key in new) or a is True or b is True
        if is_stated and key not in skipped and (a or None) != (b or None):
            yield OtherChange(key, _text(a), _text(b))


def _normalized(fields: Mapping[str, Any]) -> dict[str, Any]:
    normalized = dict(fields)
    for key in _SETS:
        if isinstance(fields.get(key), list):
            normalized[key] = sorted(fields[key], key=str)
    if fields.get("init_lora_weights", True) in _PLAIN_STARTS:
        normalized["init_lora_weights"] = None
    return normalized


def _config_changes(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None, prefix: str) -> list[OtherChange]:
    """Each release of a library writes other defaults, so between two releases only the shared keys can be compared."""
    if old is None or new is None:
        return []
    same_release = all(old.get(key) == new.get(key) for key in ("transformers_version", "_diffusers_version"))
    changes = []
    sections = [(prefix, old, new)]
    for start, before, after in sections:
        for key in dict.fromkeys([*before, *after]):
            if key in _HARMLESS_IN_CONFIG or (key.startswith("_") and key != "_class_name"):
                continue
            a, b = before.get(key), after.get(key)
            if isinstance(a, dict) and isinstance(b, dict):
                sections.append((f"{start}{key}.", a, b))
            elif a != b and _text(a) != _text(b) and (same_release or (key in before and key in after)):
                changes.append(OtherChange(start + key, _text(a), _text(b)))
    return changes


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
