"""peft: adapter configs, and the models that it wraps."""

from typing import Any

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    External,
    Instance,
    Value,
)
from weightlint.code.domain.knowledge import is_none, known
from weightlint.code.models.networks import ADAPTER, Network
from weightlint.code.rules import adapters, loaded_adapters, saved_folders, weight_files
from weightlint.code.state.call import Call
from weightlint.code.state.table import chained, knows, opaque

DEFAULT_RANK = 8
#: The fields of a config that decide which modules are adapted.
_TARGETING = ("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "modules_to_save")
#: With any of these, an adapted layer has other tensors than plain LoRA's two.
_VARIANTS = ("use_dora", "lora_bias", "rank_pattern", "target_parameters", "trainable_token_indices")

chained("peft.PeftModel.print_trainable_parameters peft.PeftModel.set_adapter peft.prepare_model_for_kbit_training")
opaque("peft.PeftModel.add_adapter peft.PeftModel.load_adapter")


@knows("peft.LoraConfig peft.*Config")
def _config(call: Call) -> Value:
    peft_type = call.name.removeprefix("peft.").removesuffix("Config").upper()
    config = Instance("peft.PeftConfig", {"peft_type": Const(peft_type), **call.kwargs})
    config.open = bool(call.args) or not call.complete
    return config


def _fields(config: Value) -> dict[str, Any]:
    """A config as `adapter_config.json` would have it; empty where its targets cannot be told."""
    if not isinstance(config, Instance) or config.open or config.kind != "peft.PeftConfig":
        return {}
    fields: dict[str, Any] = {"r": DEFAULT_RANK}
    for name, value in config.slots.items():
        if isinstance(value, External):  # Such as `TaskType.CAUSAL_LM`.
            fields[name] = value.name.rpartition(".")[2]
        else:
            fields[name] = known(value, UNKNOWN)
    if any(fields.get(name) is UNKNOWN for name in _TARGETING):
        return {}
    return fields


def _adapted(call: Call, base: Value, fields: dict[str, Any]) -> Value:
    """Puts an adapter into the base, and gives the `PeftModel` around it."""
    if not isinstance(base, Network):
        return UNKNOWN
    _inject(call, base, fields)
    peft_type = str(fields.get("peft_type"))
    if "PROMPT" in peft_type or "PREFIX" in peft_type:
        return UNKNOWN
    tuner = Network("peft.LoraModel", {"model": base})
    tuner.delegate = "model"
    model = Network("peft.PeftModel", {"base_model": tuner})
    model.delegate = "base_model"
    return model


def _inject(call: Call, base: Network, fields: dict[str, Any]) -> None:
    is_named = "adapter_name" in call.kwargs or len(call.args) > 2
    if is_named or ADAPTER in base.slots or fields.get("layer_replication"):
        call.heap.escape(base)
    adapter = dict(fields)
    adapter["is_plain_lora"] = fields.get("peft_type") == "LORA" and not any(map(fields.get, _VARIANTS))
    if not isinstance(fields.get("r"), int):
        adapter["r"] = None
    call.heap.write(base, ADAPTER, Const(adapter))
    call.run.libraries.adapted.append(base)


@knows("peft.get_peft_model peft.PeftModel peft.PeftModelFor* transformers.PreTrainedModel.add_adapter")
def _get_peft_model(call: Call) -> Value:
    base = call.get(0, "model")
    config = call.get(1, "peft_config", call.get(None, "adapter_config"))
    fields = _fields(config)
    if isinstance(base, Network) and isinstance(config, Instance) and fields and not fields.get("target_parameters"):
        adapters.check_targets(call, base, config, fields)
    return _adapted(call, base, fields)


@knows("trl.*Trainer")
def adapt_in_trainer(call: Call) -> None:
    if "peft_config" in call.kwargs:
        _get_peft_model(call.passing(call.get(0, "model"), call.kwargs["peft_config"]))


@knows("peft.PeftModel*.from_pretrained transformers.PreTrainedModel.load_adapter")
def _load_adapter(call: Call) -> Value:
    base = call.get(0, "model")
    load, checkpoint = weight_files.read(call, 1, "model_id", folder=True)
    call.run.uncertainty.blind_calls += 1
    is_as_saved = is_none(call.get(None, "config", NONE))
    if not (checkpoint and checkpoint.adapter_config and is_as_saved):
        return _adapted(call, base, {})
    if adapters.is_sound(call, load, checkpoint) and isinstance(base, Network) and ADAPTER not in base.slots:
        adapters.check_fit(call, load, checkpoint, base)
    return _adapted(call, base, dict(checkpoint.adapter_config))


@knows("peft.AutoPeftModel*.from_pretrained")
def _load_with_base(call: Call) -> Value:
    load, checkpoint = weight_files.read(call, 0, "pretrained_model_name_or_path", folder=True)
    call.run.uncertainty.blind_calls += 1
    is_as_saved = checkpoint and checkpoint.adapter_config and "config" not in call.kwargs
    if checkpoint and is_as_saved and adapters.is_sound(call, load, checkpoint):
        saved_folders.repeat(call, load, checkpoint)
        loaded_adapters.check_on_named_base(call, load, checkpoint)
    return UNKNOWN


@knows("peft.PeftModel.get_base_model")
def _base(call: Call) -> Network | None:
    match call.get(0):
        case Network(slots={"base_model": Network(slots={"model": Network() as base})}):
            return base
    return None


@knows("peft.PeftModel.merge_and_unload peft.PeftModel.unload")
def _unload(call: Call) -> Value | None:
    base = _base(call)
    if isinstance(base, Network):
        call.heap.write(base, ADAPTER, None)
    return base
