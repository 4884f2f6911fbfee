"""The libraries' modules in which the watcher wraps a function."""

SAFETENSORS_TORCH = "safetensors.torch"
#: Each has a `_lazy_load`, which reads a checkpoint without `torch.load`.
FABRIC = ("lightning.fabric.utilities.load", "lightning_fabric.utilities.load")
#: For each module, its class whose `from_pretrained` reads files and returns the model that it loaded them into.
PRETRAINED = {
    "transformers.modeling_utils": "PreTrainedModel",
    "diffusers.models.modeling_utils": "ModelMixin",
    "peft.peft_model": "PeftModel",
}

ALL = (SAFETENSORS_TORCH, *FABRIC, *PRETRAINED)
