"""Real modules as Targets. All here imports torch, so it runs in a worker or in the user's own program."""

import copy
import json
import os
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from weightlint.matching.target import Module, Pretrained, Saved, Shape, Target
from weightlint.wording import quoted

_LAYER_HOMES = ("torch.nn.modules.", "transformers.pytorch_utils")
_WEIGHT_NORM = re.compile(r"(.*)parametrizations\.(\w+)\.original([01])")
#: Buffers that models no longer save. transformers passes over them if the model still computes its own.
_FORMER_BUFFERS = ("rotary_emb.inv_freq", "position_ids")


def describe(model: Any) -> Target:
    state = model.state_dict(keep_vars=True)
    modules = dict(model.named_modules(remove_duplicate=False))
    counters = (f"{name}.num_batches_tracked" for name, one in modules.items() if hasattr(one, "track_running_stats"))
    normed = filter(None, map(_WEIGHT_NORM.fullmatch, state))
    is_pretrained = any(kind.__module__ == "transformers.modeling_utils" for kind in type(model).__mro__)
    head = model.get_output_embeddings() if is_pretrained else None
    return Target(
        shapes={name: _shape(value) for name, value in state.items()},
        ties=ties_in(state),
        optional=frozenset(name.removeprefix(".") for name in counters),
        modules={name: Module(type(module).__name__, _layer(module)) for name, module in modules.items() if name},
        class_name=type(model).__name__,
        model_type=model.config.model_type if is_pretrained else "",
        output_head=next((name for name, module in modules.items() if module is head), ""),
        aliases={f"{found[1]}{found[2]}_{'gv'[int(found[3])]}": found[0] for found in normed},
        pretrained=_pretrained(model) if is_pretrained else None,
    )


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


def _layer(module: Any) -> str:
    name = next(kind.__name__ for kind in type(module).__mro__ if kind.__module__.startswith(_LAYER_HOMES))
    return "" if name == "Module" else name


def build_from_config(text: str, class_name: str) -> Target | str:
    """The model that a config.json describes, on the meta device, or the reason why there is none."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    warnings.simplefilter("ignore")
    import torch
    import transformers

    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    settings = json.loads(text)
    if settings["model_type"] not in transformers.CONFIG_MAPPING:
        return f"transformers {transformers.__version__} does not know the model type {quoted(settings['model_type'])}"
    # These choose kernels, which may be absent or be fetched, and never change a key.
    settings = {key: value for key, value in settings.items() if not key.endswith("_implementation")}
    labels = {"num_labels": settings.pop("num_labels")} if "num_labels" in settings else {}
    try:
        config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
        config.update(labels)  # As in `from_pretrained`, this wins over a saved `id2label`.
        kind: Any = getattr(transformers, class_name or (config.architectures or ["AutoModel"])[0])
        with torch.device("meta"):
            if issubclass(kind, transformers.PreTrainedModel):
                model = kind(config)
            else:
                model = kind.from_config(config, trust_remote_code=False)
        return describe(model)
    except Exception as error:
        cause = textwrap.shorten(str(error).partition(". ")[0], 200)
        return f"transformers could not build it ({type(error).__name__}: {cause})"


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
