"""diffusers: its models and pipelines, and the LoRAs that a pipeline loads."""

import os
import re

from weightlint import formats
from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Container, Instance, Value
from weightlint.code.domain.knowledge import known
from weightlint.code.models.networks import Network
from weightlint.code.rules import adapters, loaded_adapters, saved_folders, weight_files
from weightlint.code.state.call import Call
from weightlint.code.state.table import chained, knows
from weightlint.formats.checkpoint import Checkpoint
from weightlint.runtime import files

_PIPELINE = "diffusers.DiffusionPipeline"
_MODEL = re.compile(r"diffusers\.(?!\w*Pipeline)\w*(Model|Autoencoder)\w*\.from_pretrained")
#: Slots under names that no attribute can have.
_CLASS, _FOLDER = "<class>", "<folder>"
#: Arguments of a model's `from_pretrained` that leave its config as it is.
_LOADING_OPTIONS = re.compile(
    r"pretrained_model_name_or_path|subfolder|revision|cache_dir|token|(torch_)?dtype|device_map|low_cpu_mem_usage"
    r"|local_files_only|force_download|quantization_config"
)


@knows("diffusers.*.from_pretrained")
def _from_pretrained(call: Call) -> Value:
    call.run.uncertainty.blind_calls += 1
    if not re.search("Pipeline|Model|Autoencoder", call.name):
        return UNKNOWN
    load, checkpoint = weight_files.read(call, 0, "pretrained_model_name_or_path", folder=True)
    if _MODEL.fullmatch(call.name):
        if checkpoint and not checkpoint.parts:
            changes_config = not all(map(_LOADING_OPTIONS.fullmatch, call.kwargs))
            saved_folders.repeat(call, load, checkpoint, changes_config)
        return UNKNOWN if "output_loading_info" in call.kwargs else Network.foreign()
    if "Pipeline" not in call.name:
        return UNKNOWN
    if checkpoint:
        saved_folders.repeat(call, load, checkpoint)
    return _pipeline(call, checkpoint)


def _pipeline(call: Call, checkpoint: Checkpoint | None) -> Value:
    class_name = call.name.split(".")[1]
    if class_name == "DiffusionPipeline" or class_name.startswith("Auto"):
        class_name = str(((checkpoint and checkpoint.config) or {}).get("_class_name", ""))
    if not class_name or "custom_pipeline" in call.kwargs:
        return UNKNOWN
    is_as_saved = call.complete and not {"unet", "transformer"} & call.kwargs.keys()
    folder = checkpoint.path if checkpoint and is_as_saved else None
    pipeline = Instance(_PIPELINE, {_CLASS: Const(class_name), _FOLDER: Const(folder)})
    pipeline.partial = True
    return pipeline


@knows(f"{_PIPELINE}.load_lora_weights")
def _load_lora_weights(call: Call) -> Value:
    call.run.uncertainty.blind_calls += 1
    pipeline, source = call.get(0), call.get(1, "pretrained_model_name_or_path_or_dict")
    if not isinstance(pipeline, Instance) or _CLASS not in pipeline.slots or isinstance(source, Container):
        return NONE
    load, lora = weight_files.read(call, 1, "pretrained_model_name_or_path_or_dict", folder=True)
    weight_name = known(call.get(None, "weight_name", NONE), False)
    if weight_name is not None and load.site.path and files.is_dir(load.site.path):
        path = os.path.join(load.site.path, weight_name) if isinstance(weight_name, str) else ""
        lora = formats.read(path) if files.is_file(path) else None
    if lora and lora.tensors and adapters.is_sound(call, load, lora):
        class_name = known(pipeline.slots[_CLASS])
        is_untouched = not {"unet", "transformer"} & pipeline.slots.keys()
        folder = known(pipeline.slots[_FOLDER]) if is_untouched else None
        loaded_adapters.check_on_pipeline(call, load, lora, class_name, folder)
    return NONE


chained("to", prefix=f"{_PIPELINE}.")
