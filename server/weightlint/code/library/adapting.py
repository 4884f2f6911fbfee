"""peft: adapter configs, and the models that it wraps."""

from typing import Any

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, External, Instance, Value
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.knowledge import known
from weightlint.code.models.networks import ADAPTER, Network
from weightlint.code.rules import adapters, loaded_adapters, saved_folders, weight_files
from weightlint.code.state.table import Call, chained, knows, opaque

#: The fields of a config that decide which modules are adapted.
_TARGETING = ("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "modules_to_save")
#: With any of these, an adapted layer has other tensors than plain LoRA's two.
_VARIANTS = ("use_dora", "lora_bias", "rank_pattern", "target_parameters", "trainable_token_indices")


@knows("peft.LoraConfig peft.*Config")
def _config(call: Call) -> Value:
    config = Instance("peft.PeftConfig", {"peft_type": Const(call.name[5:-6].upper()), **call.kwargs})
    config.open = bool(call.args) or not call.complete
    return config


def _fields(config: Value) -> dict[str, Any]:
    """Without `target_modules` where the targets cannot be told."""
    if not isinstance(config, Instance) or config.open or config.kind != "peft.PeftConfig":
        return {}
    fields = {
        name: value.name.rpartition(".")[2] if isinstance(value, External) else known(value, UNKNOWN)
        for name, value in config.slots.items()
    }
    return {} if any(fields.get(name) is UNKNOWN for name in _TARGETING) else {"r": 8} | fields


def _inject(call: Call, base: Value, fields: dict[str, Any]) -> None:
    if not isinstance(base, Network):
        return
    if ADAPTER in base.slots or fields.get("layer_replication") or "adapter_name" in call.kwargs or call.args[2:]:
        escape(base)
    is_plain = fields.get("peft_type") == "LORA" and not any(map(fields.get, _VARIANTS))
    rank = fields["r"] if isinstance(fields.get("r"), int) else None
    call.run.heap.write(base, ADAPTER, Const({**fields, "r": rank, "is_plain_lora": is_plain}))
    call.run.adapted.append(base)


def _wrapped(base: Value, fields: dict[str, Any]) -> Value:
    if not isinstance(base, Network) or "PROMPT" in (kind := str(fields.get("peft_type"))) or "PREFIX" in kind:
        return UNKNOWN
    tuner = Network("peft.LoraModel", {"model": base})
    model = Network("peft.PeftModel", {"base_model": tuner})
    tuner.delegate, model.delegate = "model", "base_model"
    return model


@knows("peft.get_peft_model peft.PeftModel peft.PeftModelFor* transformers.PreTrainedModel.add_adapter")
def _adapt(call: Call) -> Value:
    base, config = call.get(0, "model"), call.get(1, "peft_config", call.get(None, "adapter_config"))
    fields = _fields(config)
    if isinstance(base, Network) and isinstance(config, Instance) and fields and not fields.get("target_parameters"):
        adapters.check_targets(call, base, config, fields)
    _inject(call, base, fields)
    return _wrapped(base, fields)


@knows("trl.*Trainer")
def _trainer(call: Call) -> None:
    if "peft_config" in call.kwargs:
        _adapt(call.passing(call.get(0, "model"), call.kwargs["peft_config"]))


@knows("peft.PeftModel*.from_pretrained transformers.PreTrainedModel.load_adapter")
def _load_adapter(call: Call) -> Value:
    base = call.get(0, "model")
    load, checkpoint = weight_files.read(call, 1, "model_id", folder=True)
    call.run.blind_calls += 1
    is_as_saved = known(call.get(None, "config", NONE), True) is None
    fields = dict(checkpoint.adapter_config or {}) if checkpoint and is_as_saved else {}
    is_sound = checkpoint and fields and adapters.is_sound(call, load, checkpoint)
    if is_sound and checkpoint and isinstance(base, Network) and ADAPTER not in base.slots:
        adapters.check_fit(call, load, checkpoint, base)
    _inject(call, base, fields)
    return _wrapped(base, fields)


@knows("peft.AutoPeftModel*.from_pretrained")
def _load_with_base(call: Call) -> Value:
    load, checkpoint = weight_files.read(call, 0, "pretrained_model_name_or_path", folder=True)
    call.run.blind_calls += 1
    is_as_saved = checkpoint and checkpoint.adapter_config and "config" not in call.kwargs
    if checkpoint and is_as_saved and adapters.is_sound(call, load, checkpoint):
        saved_folders.repeat(call, load, checkpoint)
        loaded_adapters.check_on_named_base(call, load, checkpoint)
    return UNKNOWN


@knows("peft.PeftModel.merge_and_unload peft.PeftModel.unload peft.PeftModel.get_base_model")
def _base(call: Call) -> Value | None:
    model = call.get(0)
    tuner = model.slots.get("base_model") if isinstance(model, Network) else None
    if not isinstance(tuner, Network) or not isinstance(base := tuner.slots["model"], Network):
        return None
    if call.name.endswith("unload"):
        call.run.heap.write(base, ADAPTER, None)
    return base


chained("peft.PeftModel.print_trainable_parameters peft.PeftModel.set_adapter peft.prepare_model_for_kbit_training")


opaque("peft.PeftModel.add_adapter peft.PeftModel.load_adapter")
