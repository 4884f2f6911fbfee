"""Real modules as Targets. All here imports torch, so it runs in a worker or in the user's own program."""

import copy
import json
import os
import re
import tempfile
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from weightlint.matching.forms import Form, form_of
from weightlint.matching.target import ModuleKind, Pretrained, Saved, Shape, Target
from weightlint.wording import quoted

_LAYER_HOMES = ("torch.nn.modules.", "transformers.pytorch_utils")
_WEIGHT_NORM = re.compile(r"(.*)parametrizations\.(\w+)\.original([01])")
#: Buffers that models no longer save. transformers passes over them if the model still computes its own.
_FORMER_BUFFERS = ("rotary_emb.inv_freq", "position_ids")


class NotBuilt(NamedTuple):
    """Why there is no model for a config."""

    reason: str
    #: Whether the config itself is at fault, so that no real load could succeed either.
    is_rejected: bool = False


def describe(model: Any) -> Target:
    """A real module's state dict and structure."""
    state = model.state_dict(keep_vars=True)
    modules = dict(model.named_modules(remove_duplicate=False))
    is_pretrained = any(kind.__module__ == "transformers.modeling_utils" for kind in type(model).__mro__)
    head = model.get_output_embeddings() if is_pretrained else None
    return Target(
        shapes={name: _shape(value) for name, value in state.items()},
        ties=ties_in(state),
        optional=frozenset(_counters(modules)),
        modules={name: _module(module) for name, module in modules.items() if name},
        class_name=type(model).__name__,
        model_type=model.config.model_type if is_pretrained else "",
        output_head=next((name for name, module in modules.items() if module is head), ""),
        aliases=_weight_norm_aliases(state),
        pretrained=_pretrained(model) if is_pretrained else None,
        ignored=frozenset(_children_set_to_none(modules)),
        forms=_special_forms(state),
    )


def _counters(modules: Mapping[str, Any]) -> Iterator[str]:
    for name, module in modules.items():
        if hasattr(module, "track_running_stats"):
            yield f"{name}.num_batches_tracked".removeprefix(".")


def _children_set_to_none(modules: Mapping[str, Any]) -> Iterator[str]:
    for name, module in modules.items():
        for attribute, child in module._modules.items():
            if child is None:
                yield f"{name}.{attribute}".removeprefix(".")


def _weight_norm_aliases(state: Mapping[str, Any]) -> dict[str, str]:
    """`weight_g` and `weight_v`, which a hook of torch's loads under today's names."""
    aliases = {}
    for name in state:
        if match := _WEIGHT_NORM.fullmatch(name):
            prefix, parameter, number = match.groups()
            letter = "g" if number == "0" else "v"
            aliases[f"{prefix}{parameter}_{letter}"] = name
    return aliases


def _special_forms(state: Mapping[str, Any]) -> dict[str, Form]:
    """A model on the meta device stands for one with ordinary tensors."""
    forms: dict[str, Form] = {}
    for name, value in state.items():
        if _shape(value) is not None and form_of(value) not in ("dense", "meta"):
            forms[name] = form_of(value)
    return forms


def ties_in(state: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
    sharing = defaultdict(list)
    for name, value in state.items():
        if _shape(value) is not None:
            sharing[_identity(value)].append(name)
    return tuple(tuple(names) for names in sharing.values() if len(names) > 1)


def _shape(value: Any) -> Shape | None:
    import torch

    return tuple(value.shape) if torch.is_tensor(value) and not torch.nn.parameter.is_lazy(value) else None


def _identity(tensor: Any) -> object:
    """Equal for two names of one parameter, and for two parameters over the same memory."""
    import torch

    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return id(tensor)
    return (tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride()) if tensor.data_ptr() else id(tensor)


def _module(module: Any) -> ModuleKind:
    layer = next(kind.__name__ for kind in type(module).__mro__ if kind.__module__.startswith(_LAYER_HOMES))
    is_transposed = getattr(module, "is_transposed", False) is True
    return ModuleKind(type(module).__name__, "" if layer == "Module" else layer, is_transposed)


def build_from_config(text: str, class_name: str) -> Target | NotBuilt:
    """The state dict of the model that a config.json describes, or the reason why there is none."""
    model = build_on_meta(json.loads(text), class_name)
    if isinstance(model, NotBuilt):
        return model
    try:
        return describe(model)
    except Exception as error:
        return failure(error, blames_config=False)


def go_offline() -> None:
    """Before a library is imported: a config may name things on the Hub, and none of them is fetched."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    warnings.simplefilter("ignore")


def build_on_meta(settings: Mapping[str, Any], class_name: str) -> Any:
    """The transformers model that these settings describe, on the meta device, or a `NotBuilt`."""
    go_offline()
    import torch
    import transformers

    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    model_type = settings["model_type"]
    if model_type not in transformers.CONFIG_MAPPING:
        return NotBuilt(f"transformers {transformers.__version__} does not know the model type {quoted(model_type)}")
    # With code of its own, the folder may be meant for another class than the one that raises here.
    blames_config = "auto_map" not in settings
    try:
        config = _config(settings)
    except Exception as error:
        return failure(error, blames_config)
    kind: Any = None
    try:
        kind = getattr(transformers, class_name or (config.architectures or ["AutoModel"])[0])
        with torch.device("meta"):
            if issubclass(kind, transformers.PreTrainedModel):
                return kind(config)
            return kind.from_config(config, trust_remote_code=False)
    except Exception as error:
        is_its_class = isinstance(kind, type) and getattr(kind, "config_class", None) is type(config)
        return failure(error, blames_config and is_its_class)


def _config(settings: Mapping[str, Any]) -> Any:
    """The config as `from_pretrained` would read it from a file."""
    import transformers

    settings = _without_kernels(settings)
    labels = {"num_labels": settings.pop("num_labels")} if "num_labels" in settings else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(settings))
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config.update(labels)  # As in `from_pretrained`, this wins over a saved `id2label`.
    return config


def _without_kernels(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Kernels may be absent or be someone's code from the Hub, and never change a key. Any section may name one."""
    kept = {}
    for key, value in settings.items():
        if not key.endswith("_implementation"):
            kept[key] = _without_kernels(value) if isinstance(value, dict) else value
    return kept


def failure(error: Exception, blames_config: bool) -> NotBuilt:
    """A missing package, the lack of a network and the meta device are no fault of the config."""
    is_unavailable = isinstance(error, ImportError | OSError | MemoryError | NotImplementedError)
    is_ours = is_unavailable or "meta" in str(error).lower()
    cause = textwrap.shorten(str(error).partition(". ")[0], 200)
    reason = f"transformers could not build it ({type(error).__name__}: {cause})"
    return NotBuilt(reason, is_rejected=blames_config and not is_ours)


def _pretrained(model: Any) -> Pretrained:
    buffers = [name for name, _ in model.named_buffers()]
    former = [f"{re.escape(end)}$" for end in _FORMER_BUFFERS if any(name.endswith(end) for name in buffers)]
    return Pretrained(
        model.base_model_prefix,
        _saved_forms(copy.copy(model)),  # It sets an attribute, and the model may be the user's.
        tuple(model._keys_to_ignore_on_load_missing or ()),
        (*(model._keys_to_ignore_on_load_unexpected or ()), *former),
    )


def _saved_forms(model: Any) -> dict[str, Saved]:
    """Runs transformers' own conversions backwards, so that what they do is known later without importing it."""
    try:
        from transformers.conversion_mapping import get_model_conversion_mapping
    except ImportError:  # Before version 5 there were only changes of prefix.
        return {
            name.replace(new, old.lstrip("^"), 1): Saved(tuple(tensor.shape), (name,))
            for old, new in getattr(model, "_checkpoint_conversion_mapping", {}).items()
            for name, tensor in model.state_dict().items()
            if name.startswith(new) and "(" not in old
        }
    steps = get_model_conversion_mapping(model, add_legacy=False)
    forms: dict[str, Saved] = {}
    # None stands for what `save_pretrained` writes, which leaves out the changes of prefix that older files need.
    for conversions in (None, copy.deepcopy(steps)) if steps else ():
        model._weight_conversions = conversions
        with suppress(Exception):  # A few conversions cannot run backwards, or not without values.
            forms.update(_reverted(model, steps))
    return forms


def _reverted(model: Any, steps: list[Any]) -> Iterator[tuple[str, Saved]]:
    from transformers import core_model_loading as loading

    state = model.state_dict()
    renamings = [step for step in steps if isinstance(step, loading.WeightRenaming)]
    converters = [step for step in steps if isinstance(step, loading.WeightConverter)]
    outputs = {pattern: step.target_patterns for step in converters for pattern in step.source_patterns}
    for name, tensor in loading.revert_weight_conversion(model, state).items():
        first, pattern = loading.rename_source_key(name, renamings, converters, model.base_model_prefix, state)
        parts = outputs.get(pattern, [""])
        fills = tuple(filled for part in parts if (filled := first.replace(parts[0], part)) in state)
        if fills and (fills != (name,) or tensor.shape != state[name].shape):
            yield name, Saved(tuple(tensor.shape), fills, pattern is not None)
