"""What the libraries call their files."""

import os
import re

HUB_SCHEME = "hf://"
SAFETENSORS_SUFFIXES = (".safetensors", ".sft")
TORCH_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".pth.tar", ".pt.tar")
GGUF_SUFFIXES = (".gguf",)
#: One rank's data in a `torch.distributed.checkpoint` folder.
DCP_SUFFIX = ".distcp"
#: That folder's index, or one for each rank.
DCP_METADATA, DCP_RANK_METADATA = ".metadata", re.compile(r"__\d+\.metadata")
#: Names the subfolder of DeepSpeed's last save.
DEEPSPEED_LATEST = "latest"
#: In lower case, for `name.lower().endswith(...)`.
WEIGHT_SUFFIXES = (*SAFETENSORS_SUFFIXES, *TORCH_SUFFIXES, *GGUF_SUFFIXES)

#: What `save_pretrained` calls the weights, in the order in which loaders look for them.
STEMS = ("adapter_model", "model", "pytorch_model", "diffusion_pytorch_model", "pytorch_lora_weights", "consolidated")
#: What a trainer leaves beside the weights.
TRAINING_STEMS = (
    *("training_args", "optimizer", "scheduler", "scaler", "rng_state", "random_states"),
    *("optim_rank", "optim_world_size", "extra_state"),
)
#: Submodules that were trained in full beside an adapter: a dict from a submodule's name to its state dict.
UNFROZEN_WEIGHTS = "unfrozen_weights.pth"

NUMBERED_SHARD = re.compile(r"-\d{5}-of-(?P<count>0?0\d{4})(?=\.)")
_SEPARATORS = re.compile(r"[\\/]+")
_INDEX = re.compile(r"\.(safetensors|bin)(\.\w+)?\.index(\.\w+)?\.json$", re.IGNORECASE)


def is_shard_index(name: str) -> bool:
    """`model.safetensors.index.json`, also with a variant such as `.fp16`."""
    return _INDEX.search(name) is not None


def is_dcp_file(name: str) -> bool:
    return name.endswith(DCP_SUFFIX) or name == DCP_METADATA or DCP_RANK_METADATA.fullmatch(name) is not None


def stem(path: str) -> str:
    """`model` for `model.fp16.safetensors` and `model-00001-of-00002.safetensors`."""
    return NUMBERED_SHARD.sub("", os.path.basename(path)).partition(".")[0].lower()


def display_name(path: str | os.PathLike[str]) -> str:
    """What a user calls it: for a snapshot in the Hub cache, the model's name and not its commit's."""
    path = os.fspath(path)
    if path.startswith(HUB_SCHEME):
        return str(re.findall(r"(?:@refs/(?:pr|convert)/|[^/])+", path)[-1])
    whole = os.path.abspath(path)
    return snapshot_model(whole) or _SEPARATORS.split(whole)[-1] or path


def snapshot_model(folder: str) -> str | None:
    """The model's name, if the folder is a snapshot in the Hub cache."""
    match _SEPARATORS.split(folder):
        case [*_, repository, "snapshots", _] if "--" in repository:
            return str(repository.rpartition("--")[2])
    return None
