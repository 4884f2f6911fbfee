"""Training libraries, set up for one CPU. Devices, precision and kernels do not change which values a model gets."""

from __future__ import annotations

import inspect
import os
from functools import partial
from types import ModuleType
from typing import Any

from ..libraries import PRETRAINED
from ..patching import when_imported, wrap

_LIGHTNING = {
    "accelerator": "cpu",
    "devices": 1,
    "num_nodes": 1,
    "strategy": "auto",
    "plugins": None,
    "precision": None,
    "sync_batchnorm": False,
}
_ACCELERATOR = {
    "cpu": True,
    "mixed_precision": "no",
    "log_with": None,
    "deepspeed_plugin": None,
    "deepspeed_plugins": None,
    "fsdp_plugin": None,
    "parallelism_config": None,
}
#: A module, its class, and the values that its constructor gets whatever it was called with.
_CONSTRUCTORS = (
    ("lightning.pytorch.trainer.connectors.accelerator_connector", "_AcceleratorConnector", _LIGHTNING),
    ("pytorch_lightning.trainer.connectors.accelerator_connector", "_AcceleratorConnector", _LIGHTNING),
    ("lightning.fabric.connector", "_Connector", _LIGHTNING),
    ("lightning_fabric.connector", "_Connector", _LIGHTNING),
    ("accelerate.accelerator", "Accelerator", _ACCELERATOR),
)
_TRAINING_ARGUMENTS = {
    "use_cpu": True,
    "bf16": False,
    "fp16": False,
    "tf32": None,
    "deepspeed": None,
    "fsdp": None,
    "parallelism_config": None,
    "torch_compile": False,
    "use_liger_kernel": False,
    "push_to_hub": False,
    "report_to": "none",
}
#: What `from_pretrained` is not told. A layer that is quantized as it loads takes the same tensors as a plain one.
_PLACEMENT = (
    "device_map",
    "max_memory",
    "tp_plan",
    "tp_size",
    "distributed_config",
    "attn_implementation",
    "use_kernels",
    "quantization_config",
    "load_in_4bit",
    "load_in_8bit",
)
#: By these, `accelerate launch` passes on its config.
_LAUNCHER_VARIABLES = (
    "ACCELERATE_USE_DEEPSPEED",
    "ACCELERATE_USE_FSDP",
    "ACCELERATE_USE_MEGATRON_LM",
    "ACCELERATE_USE_PARALLELISM_CONFIG",
    "ACCELERATE_MIXED_PRECISION",
)


def install() -> None:
    for name in _LAUNCHER_VARIABLES:
        os.environ.pop(name, None)
    for module, owner, values in _CONSTRUCTORS:
        when_imported(module, partial(_override_constructor, owner, values))
    for module, owner in PRETRAINED.items():
        when_imported(module, partial(_override_from_pretrained, owner))
    when_imported("transformers.modeling_utils", _override_attention)
    when_imported("transformers.training_args", _override_training_arguments)


def _override_constructor(owner: str, values: dict[str, Any], module: ModuleType) -> None:
    def construct(initialize: Any, /, *arguments: Any, **options: Any) -> None:
        signature = inspect.signature(initialize)
        call = signature.bind(*arguments, **options)
        for name in values.keys() & signature.parameters.keys():
            call.arguments[name] = values[name]
        initialize(*call.args, **call.kwargs)

    if hasattr(module, owner):
        wrap(getattr(module, owner), "__init__", construct)


def _override_from_pretrained(owner: str, module: ModuleType) -> None:
    def load_plainly(load: Any, /, *arguments: Any, **options: Any) -> Any:
        for name in _PLACEMENT:
            options.pop(name, None)
        return load(*arguments, **options)

    wrap(getattr(module, owner), "from_pretrained", load_plainly)


def _override_attention(module: ModuleType) -> None:
    """The Auto classes put the choice into the config, and a saved config may have it too."""

    def construct(initialize: Any, model: Any, config: Any, *arguments: Any, **options: Any) -> None:
        if getattr(config, "_attn_implementation", None) not in (None, "eager", "sdpa"):
            config._attn_implementation = "eager"
        initialize(model, config, *arguments, **options)

    wrap(module.PreTrainedModel, "__init__", construct)


def _override_training_arguments(module: ModuleType) -> None:
    def complete(post_init: Any, arguments: Any) -> None:
        for name, value in _TRAINING_ARGUMENTS.items():
            if getattr(arguments, name, value) != value:
                setattr(arguments, name, value)
        post_init(arguments)

    wrap(module.TrainingArguments, "__post_init__", complete)
