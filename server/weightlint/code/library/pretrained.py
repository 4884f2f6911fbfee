"""transformers: configs, and the models that `from_pretrained` and `from_config` give."""

import json
import os
import re
from typing import Any

from weightlint.code.domain.abstract import UNKNOWN, Const, Dict, Instance, Value
from weightlint.code.domain.knowledge import as_guess, derived, known, part_of
from weightlint.code.models.networks import Part
from weightlint.code.models.transformers_model import TransformersModel
from weightlint.code.rules import folders, saved_folders, weight_files
from weightlint.code.state.table import Call, knows
from weightlint.formats.json_file import read_json
from weightlint.formats.source import Fault
from weightlint.runtime import files

#: Arguments and config entries that change no name and no shape.
_NO_MATTER = re.compile(
    r"pretrained_model_name_or_path|config|cache_dir|subfolder|revision|(use_auth_)?token|trust_remote_code|variant"
    r"|(torch_)?dtype|device_map|max_memory|offload_\w+|low_cpu_mem_usage|local_files_only|force_download|weights_only"
    r"|use_(safetensors|cache|flash_attention_2)|\w*_implementation|\w+_token_id|\w*drop\w*|output_\w+|return_dict"
    r"|ignore_mismatched_sizes|label2id|problem_type|finetuning_task|quantization_config|load_in_\dbit|pretraining_tp"
)


def _stored_config(folder: str) -> dict[str, Any] | None:
    try:
        return read_json(folder if files.is_file(folder) else os.path.join(folder, "config.json"), files)
    except Fault:
        return None


def _config(stored: dict[str, Any] | None, changes: dict[str, Value], guessed: bool) -> Instance:
    entries = derived(stored or {})
    assert isinstance(entries, Dict)
    config = Instance("transformers.PretrainedConfig", entries.slots | changes)
    config.open, config.guessed = stored is None, guessed
    return config


def _plain_config(config: Value) -> dict[str, Any] | None:
    if not isinstance(config, Instance) or config.open or config.kind != "transformers.PretrainedConfig":
        return None
    plain: dict[str, Any] = {
        name: known(value, UNKNOWN) for name, value in config.slots.items() if not _NO_MATTER.fullmatch(name)
    }
    if "num_labels" in plain:
        plain.pop("id2label", None)
    try:
        plain = dict(json.loads(json.dumps(plain)))
    except (TypeError, ValueError):
        return None
    # Defaults of these may lie beyond a small vocabulary.
    return plain | dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)


def _model(call: Call, config: Value) -> Part:
    class_name = call.name.split(".")[1]
    quantized = any(
        known(value, True) for name, value in call.kwargs.items() if re.match("quantization_|load_in_", name)
    )
    model = Part(TransformersModel(class_name, _plain_config(config), quantized=quantized))
    model.slots["config"] = config if isinstance(config, Instance) else Instance("object")
    changes = config.slots.values() if isinstance(config, Instance) else ()
    model.guessed = config.guessed or not call.complete or any(value.guessed for value in changes)
    return model


def _changes(call: Call) -> dict[str, Value]:
    return {name: value for name, value in call.kwargs.items() if not _NO_MATTER.fullmatch(name)}


@knows("transformers.*Config.from_pretrained transformers.*Config.from_json_file")
def _config_from_folder(call: Call) -> Value:
    source = call.get(0, "pretrained_model_name_or_path")
    found = weight_files.find_folder(call, source)
    return _config(found and _stored_config(found.path), _changes(call), source.guessed or not call.complete)


@knows("transformers.*Config")
def _new_config(call: Call) -> Value:
    model_type = call.name.split(".")[-1].removesuffix("Config").lower()
    return _config(None if call.args else {"model_type": model_type}, _changes(call), not call.complete)


@knows(
    "transformers.*Model transformers.*For*",
    *(f"transformers.*{word}*.{name}" for word in ("Model", "For") for name in ("from_config", "_from_config")),
)
def _from_config(call: Call) -> Value | None:
    return (
        _model(call, call.get(0, "config")) if re.fullmatch(r"transformers\.\w+(\._?from_config)?", call.name) else None
    )


@knows("transformers.*Model*.from_pretrained transformers.*For*.from_pretrained")
def _from_pretrained(call: Call) -> Value:
    load, checkpoint = weight_files.read(call, 0, "pretrained_model_name_or_path", folder=True)
    call.run.blind_calls += 1
    stored = (
        _stored_config(load.site.path) if load.site.path and not (checkpoint and checkpoint.adapter_config) else None
    )
    given = call.kwargs.get("config")
    config = given if given and known(given, True) else _config(stored, _changes(call), load.guessed)
    model = _model(call, config)
    model.guessed |= load.guessed
    architecture = model.blueprint
    assert isinstance(architecture, TransformersModel)
    if {"state_dict", "gguf_file", "key_mapping", "from_tf", "from_flax"} & call.kwargs.keys():
        architecture.config = None
    elif checkpoint and stored:
        saved = {name: tensor.shape for name, tensor in checkpoint.tensors.items()}
        is_changed = _plain_config(config) != _plain_config(_config(stored, {}, False))
        architecture.saved = {} if is_changed or stored.get("quantization_config") else saved
        if not saved_folders.repeat(call, load, checkpoint, is_changed):
            folders.check(call, load, model, saved, stored, is_changed)
            saved_folders.check_head(call, load, model, checkpoint)
    elif checkpoint and given is None:
        saved_folders.repeat(call, load, checkpoint)
    return UNKNOWN if "output_loading_info" in call.kwargs else model


@knows("transformers.*Tokenizer*.from_pretrained transformers.*Processor.from_pretrained")
def _tokenizer(call: Call) -> Value:
    weight_files.read_tokenizer(call)
    call.run.blind_calls += 1
    return UNKNOWN


@knows("transformers.PreTrainedModel.resize_token_embeddings")
def _resize(call: Call) -> Value | None:
    model, size = call.get(0), call.get(1, "new_num_tokens")
    if not isinstance(model, Part) or not isinstance(old := model.blueprint, TransformersModel):
        return None
    is_sure = isinstance(known(size), int) and not (size.guessed or call.run.heap.branches) and len(call.args) < 3
    old.vocabulary = known(size) if is_sure and "pad_to_multiple_of" not in call.kwargs else 0
    return part_of(model)


@knows("transformers.Trainer transformers.Seq2SeqTrainer transformers.pipeline transformers.*Arguments")
def _uses_model(call: Call) -> Value:
    """It may save to its folder, but leaves the model's names alone."""
    call.run.disk.note(call.run.disk.written, call.get(0, "output_dir") if call.name.endswith("Arguments") else UNKNOWN)
    return UNKNOWN


@knows("huggingface_hub.snapshot_download huggingface_hub.hf_hub_download")
def _downloaded(call: Call) -> Value:
    disk = call.run.disk
    if "local_dir" in call.kwargs:
        disk.note(disk.created, call.kwargs["local_dir"])
        return UNKNOWN
    name = known(call.get(1, "filename")) if call.name.endswith("hub_download") else ""
    found = weight_files.find_in_hub(call, call.get(0, "repo_id"))
    if not found or not isinstance(name, str) or not files.exists(path := f"{found.path}/{name}".rstrip("/")):
        return UNKNOWN
    return as_guess(Const(path), any(value.guessed for value in call.values))
