"""transformers: configs, and the models that `from_pretrained` and `from_config` give."""

import json
import os
import re
from typing import Any

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    Dict,
    Instance,
    Value,
)
from weightlint.code.domain.knowledge import derived, known, part_of
from weightlint.code.models.networks import Part
from weightlint.code.models.transformers_model import TransformersModel
from weightlint.code.rules import folders, saved_folders, weight_files
from weightlint.code.state.call import Call
from weightlint.code.state.disk import path_text
from weightlint.code.state.table import harmless, knows
from weightlint.formats.json_file import read_json
from weightlint.formats.source import Fault
from weightlint.runtime import files

#: Arguments and config entries that change no name and no shape.
_IRRELEVANT = re.compile(
    r"pretrained_model_name_or_path|config|cache_dir|subfolder|revision|(use_auth_)?token|trust_remote_code|variant"
    r"|(torch_)?dtype|device_map|max_memory|offload_\w+|low_cpu_mem_usage|local_files_only|force_download|weights_only"
    r"|use_(safetensors|cache|flash_attention_2)|\w*_implementation|\w+_token_id|\w*drop\w*|output_\w+|return_dict"
    r"|ignore_mismatched_sizes|label2id|problem_type|finetuning_task|quantization_config|load_in_\dbit|pretraining_tp"
)
#: With one of these arguments, the weights do not come from the folder as it is.
_OTHER_WEIGHTS = {"state_dict", "gguf_file", "key_mapping", "from_tf", "from_flax"}


def _stored_config(path: str) -> dict[str, Any] | None:
    """From a JSON file, or from a folder's `config.json`."""
    if not files.is_file(path):
        path = os.path.join(path, "config.json")
    try:
        return read_json(path, files)
    except Fault:
        return None


def _relevant(entries: dict[str, Value]) -> dict[str, Value]:
    return {name: value for name, value in entries.items() if not _IRRELEVANT.fullmatch(name)}


def _config(stored: dict[str, Any] | None, arguments: dict[str, Value], guessed: bool) -> Instance:
    """A config with some entries overridden. It is open if the stored ones are not known."""
    entries = derived(stored or {})
    assert isinstance(entries, Dict)
    config = Instance("transformers.PretrainedConfig", entries.slots | _relevant(arguments))
    config.open = stored is None
    config.guessed = guessed
    return config


def _as_json(config: Value) -> dict[str, Any] | None:
    """The entries that the model's tensors depend on; None if one of them is unknown."""
    if not isinstance(config, Instance) or config.open or config.kind != "transformers.PretrainedConfig":
        return None
    entries: dict[str, Any] = {name: known(value, UNKNOWN) for name, value in _relevant(config.slots).items()}
    if "num_labels" in entries:
        entries.pop("id2label", None)
    try:
        entries = dict(json.loads(json.dumps(entries)))
    except (TypeError, ValueError):
        return None
    # Defaults of these may lie beyond a small vocabulary.
    return entries | dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)


def _model(call: Call, config: Value) -> Part:
    class_name = call.name.split(".")[1]
    model = Part(TransformersModel(class_name, _as_json(config), quantized=_may_quantize(call)))
    model.guessed = config.guessed or not call.complete
    if isinstance(config, Instance):
        model.slots["config"] = config
        model.guessed |= any(value.guessed for value in config.slots.values())
    else:
        model.slots["config"] = Instance("object")
    return model


def _may_quantize(call: Call) -> bool:
    for name, value in call.kwargs.items():
        if name.startswith(("quantization_", "load_in_")) and known(value, True):
            return True
    return False


@knows("transformers.*Config.from_pretrained transformers.*Config.from_json_file")
def _config_from_folder(call: Call) -> Value:
    source = call.get(0, "pretrained_model_name_or_path")
    stored = None
    if folder := weight_files.find_folder(call, source):
        stored = _stored_config(folder.path)
    return _config(stored, call.kwargs, source.guessed or not call.complete)


@knows("transformers.*Config")
def _new_config(call: Call) -> Value:
    stored = None
    if not call.args:  # Which entries positional arguments set is not known.
        stored = {"model_type": call.last_name.removesuffix("Config").lower()}
    return _config(stored, call.kwargs, not call.complete)


@knows(
    "*Model *For* *Model*.from_config *Model*._from_config *For*.from_config *For*._from_config", prefix="transformers."
)
def _from_config(call: Call) -> Value | None:
    if not re.fullmatch(r"transformers\.\w+(\._?from_config)?", call.name):
        return None
    return _model(call, call.get(0, "config"))


@knows("transformers.*Model*.from_pretrained transformers.*For*.from_pretrained")
def _from_pretrained(call: Call) -> Value:
    load, checkpoint = weight_files.read(call, 0, "pretrained_model_name_or_path", folder=True)
    call.run.uncertainty.blind_calls += 1
    is_adapter = checkpoint and checkpoint.adapter_config
    stored = None
    if load.site.path and not is_adapter:
        stored = _stored_config(load.site.path)
    config = call.kwargs.get("config", NONE)
    if not known(config, True):
        config = _config(stored, call.kwargs, load.guessed)
    model = _model(call, config)
    model.guessed |= load.guessed
    blueprint = model.blueprint
    assert isinstance(blueprint, TransformersModel)
    if not _OTHER_WEIGHTS.isdisjoint(call.kwargs):
        blueprint.config = None
    elif checkpoint and stored:
        saved = {name: tensor.shape for name, tensor in checkpoint.tensors.items()}
        is_changed = _as_json(config) != _as_json(_config(stored, {}, guessed=False))
        if not is_changed and not stored.get("quantization_config"):
            blueprint.saved = saved
        if not saved_folders.repeat(call, load, checkpoint, is_changed):
            folders.check(call, load, model, saved, stored, is_changed)
            saved_folders.check_head(call, load, model, checkpoint)
    elif checkpoint and "config" not in call.kwargs:
        saved_folders.repeat(call, load, checkpoint)
    if "output_loading_info" in call.kwargs:
        return UNKNOWN
    return model


@knows("transformers.*Tokenizer*.from_pretrained transformers.*Processor.from_pretrained")
def _tokenizer(call: Call) -> Value:
    weight_files.read_tokenizer(call)
    source = call.get(0, "pretrained_model_name_or_path")
    folder = weight_files.find_folder(call, source)
    call.run.libraries.tokenizer_folders.append(folder.path if folder else "")
    call.run.libraries.has_guessed_tokenizer |= source.guessed
    call.run.uncertainty.blind_calls += 1
    return UNKNOWN


@knows("transformers.PreTrainedModel.resize_token_embeddings")
def _resize(call: Call) -> Value | None:
    model, size = call.get(0), call.get(1, "new_num_tokens")
    if not isinstance(model, Part) or not isinstance(model.blueprint, TransformersModel):
        return None
    may_be_padded = len(call.args) > 2 or "pad_to_multiple_of" in call.kwargs
    vocabulary = known(size)
    if not isinstance(vocabulary, int) or size.guessed or may_be_padded or call.heap.branches:
        vocabulary = 0
    call.heap.set_field(model.blueprint, "vocabulary", vocabulary)
    return part_of(model)


harmless("transformers.Trainer transformers.Seq2SeqTrainer transformers.pipeline")  # They leave a model's names alone.


@knows("transformers.*Arguments")
def _training_arguments(call: Call) -> Value:
    disk = call.run.disk
    disk.note(disk.written, call.get(0, "output_dir"))
    return UNKNOWN


@knows("huggingface_hub.snapshot_download huggingface_hub.hf_hub_download")
def _download(call: Call) -> Value:
    """What is in the Hub's cache already has a known path."""
    disk = call.run.disk
    if "local_dir" in call.kwargs:
        disk.note(disk.created, call.kwargs["local_dir"])
        return UNKNOWN
    snapshot = weight_files.find_in_hub(call, call.get(0, "repo_id"))
    if not snapshot:
        return UNKNOWN
    path = snapshot.path
    if call.last_name == "hf_hub_download":
        name = path_text(call.get(1, "filename"))
        if not name:
            return UNKNOWN
        path = f"{path}/{name}"
    if not files.exists(path):
        return UNKNOWN
    return Const(path, guessed=any(value.guessed for value in call.values))
