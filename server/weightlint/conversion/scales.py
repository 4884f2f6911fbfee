"""A converted adapter has no config beside it, so the file itself must hold the scale that the config gave."""

import json
import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from weightlint import adapters
from weightlint.adapters import AdaptedModule, variants
from weightlint.adapters.algorithms import named
from weightlint.adapters.config import EMBEDDED, Config, configs, suffixes
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.writing import Computed
from weightlint.matching.key_templates import summary
from weightlint.records import WeightlintError
from weightlint.wording import quoted

#: The tools of these conventions read an alpha beside each module, and no config.
_ALPHA_CONVENTIONS = ("kohya", "lycoris", "comfy")
#: The fields of a peft config that decide what the adapter does. Others may hold local paths.
_BEHAVIOR = (
    *("peft_type", "r", "init_r", "lora_alpha", "alpha", "rank_pattern", "alpha_pattern", "use_rslora", "use_dora"),
    *("lora_bias", "target_modules", "target_parameters", "init_lora_weights", *variants.BY_FIELD),
)


class KeptScales(NamedTuple):
    """What a renamed adapter needs, beside its own tensors, to keep its scales."""

    alphas: dict[str, Computed]
    #: The header's config as JSON; empty for none.
    config: str


def refuse_variants(path: str, modules: Iterable[AdaptedModule]) -> None:
    """Other tools add each module's scaled product to the base as it is."""
    for module in modules:
        if variant := module.variant:
            raise WeightlintError(
                f"{quoted(path)} was trained with {variant}, so it would act differently in another tool. "
                f"{variant.remedy}"
            )


def keep_scales(source: Checkpoint, tensors: Mapping[str, Tensor]) -> KeptScales | None:
    """`tensors` are the source's, under their new names. None where no config gave them a scale."""
    source_configs = configs(source)
    if not source_configs:
        return None
    pairs = [pair for pair in _module_pairs(source, tensors) if pair[0].component in source_configs]
    if not pairs or (source.adapter_config is None and all(old.name == new.name for old, new in pairs)):
        return None

    alphas = {}
    by_prefix: dict[str, list[tuple[AdaptedModule, AdaptedModule]]] = {}
    for old, new in pairs:
        if new.convention not in _ALPHA_CONVENTIONS:
            by_prefix.setdefault(_config_prefix(new), []).append((old, new))
        elif "alpha" not in new.tensors:
            refuse_variants(source.path, [old])
            if old.alpha is not None and new.rank:
                alphas[f"{new.name}.alpha"] = _alpha_tensor(old.scale * new.rank)
    fields = {}
    for prefix, group in by_prefix.items():
        if prefix:
            refuse_variants(source.path, [old for old, _ in group])
        config = source_configs[group[0][0].component]
        for field, value in _config_for(config, group, is_for_diffusers=bool(prefix)).items():
            fields[prefix + field] = value

    kept = KeptScales(alphas, json.dumps(fields) if fields else "")
    _check_scales(source, tensors, kept)
    return kept


def unscaled_config(ranks: Mapping[str, int]) -> str:
    """The header's config for diffusers keys of scale 1. Left to guess, diffusers gets the rarer ranks wrong."""
    by_component: dict[str, dict[str, int]] = {}
    for key, rank in ranks.items():
        component, _, path = key.partition(".")
        by_component.setdefault(component, {})[path.removeprefix("text_model.")] = rank
    fields = {}
    for component, own_ranks in by_component.items():
        for field, value in _size_fields(own_ranks, own_ranks, "lora_alpha").items():
            fields[f"{component}.{field}"] = value
    return json.dumps(fields)


def _module_pairs(
    source: Checkpoint, tensors: Mapping[str, Tensor], config: str = ""
) -> list[tuple[AdaptedModule, AdaptedModule]]:
    """Each module of the source with the one that it becomes."""
    origins = {}
    for module in adapters.modules(source):
        for name in module.tensors.values():
            origins[source.tensors[name]] = module
    metadata = {EMBEDDED: config} if config else {}
    pairs = []
    for new in adapters.modules(Checkpoint(source.path, source.format, tensors=tensors, metadata=metadata)):
        name = new.tensors.get("up") or next(iter(new.tensors.values()))  # Modules may share a `down`.
        if old := origins.get(tensors[name]):
            pairs.append((old, new))
    return pairs


def _config_prefix(module: AdaptedModule) -> str:
    """diffusers looks for a component's fields under the prefix of its keys."""
    if module.convention == "diffusers":
        return module.name.partition(".")[0] + "."
    return ""


def _alpha_tensor(alpha: float) -> Computed:
    return Computed("float32", (), lambda: [struct.pack("<f", alpha)])


def _config_for(
    config: Config, pairs: list[tuple[AdaptedModule, AdaptedModule]], is_for_diffusers: bool
) -> dict[str, Any]:
    """The config's fields, with the modules named anew wherever the old names would no longer match."""
    fields = {field: config.fields[field] for field in _BEHAVIOR if config.fields.get(field) is not None}
    if not is_for_diffusers and all(old.path == new.path for old, new in pairs):
        return fields
    ranks, alphas = {}, {}
    for old, new in pairs:
        if not old.rank or old.alpha is None or old.algorithm == "adalora":
            return fields
        path = new.path.removeprefix("text_model.") if new.component else new.path
        ranks[path], alphas[path] = old.rank, old.alpha
    return fields | _size_fields(ranks, alphas, named(pairs[0][0].algorithm).alpha_field)


def _size_fields(ranks: Mapping[str, float], alphas: Mapping[str, float], alpha_field: str) -> dict[str, Any]:
    """The fields of a peft config that give each path its rank and alpha."""
    rank, rank_pattern = _usual_and_pattern(ranks)
    alpha, alpha_pattern = _usual_and_pattern(alphas)
    return {
        "r": rank,
        alpha_field: alpha,
        "rank_pattern": rank_pattern,
        "alpha_pattern": alpha_pattern,
        "target_modules": list(ranks),
    }


def _usual_and_pattern(values: Mapping[str, float]) -> tuple[float, dict[str, float]]:
    """The commonest value, and a pattern for the paths that have another."""
    usual, _ = Counter(values.values()).most_common(1)[0]
    endings = {ending for path in values for ending in suffixes(path)[1:]}
    pattern = {}
    for path, value in values.items():
        if value != usual:
            # A pattern matches the end of a name, so a bare `proj_out` would also take each block's.
            pattern[f"^{path}" if path in endings else path] = value
    return usual, pattern


def _check_scales(source: Checkpoint, tensors: Mapping[str, Tensor], kept: KeptScales) -> None:
    """Reads the result as it will be read from the file, and refuses it if a scale has changed."""
    changed = []
    for old, new in _module_pairs(source, tensors, kept.config):
        if f"{new.name}.alpha" not in kept.alphas and new.scale != old.scale:
            changed.append(new.name)
    if changed:
        raise WeightlintError(
            f"Under these names the file cannot hold the scale that its config gives to {summary(changed)}. "
            "Keep the adapter's own names."
        )
