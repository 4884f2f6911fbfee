"""What trainers write into a header. It is a claim, all strings, and may be stale after a merge or a resize."""

import json
import re
from collections import Counter
from collections.abc import Mapping

#: The keys that are worth showing, with their labels.
LABELS = {
    "modelspec.title": "Title",
    "modelspec.trigger_phrase": "Trigger phrase",
    "modelspec.usage_hint": "Usage",
    "modelspec.license": "License",
    "modelspec.architecture": "Architecture",
    "modelspec.prediction_type": "Prediction type",
    "ss_base_model_version": "Base model",
    "ss_network_module": "Network",
    "ss_network_dim": "Rank",
    "ss_network_alpha": "Alpha",
    "ss_network_args": "Network options",
    "ss_steps": "Steps",
    "ss_epoch": "Epoch",
    "ss_learning_rate": "Learning rate",
    "ss_optimizer": "Optimizer",
    "ss_resolution": "Resolution",
    "ss_num_train_images": "Training images",
    "ss_clip_skip": "CLIP skip",
}
#: The same for peft's config.
CONFIG_LABELS = {
    "base_model_name_or_path": "Base model",
    "task_type": "Task",
    "target_modules": "Target modules",
    "modules_to_save": "Saved whole",
    "use_rslora": "rsLoRA",
}

#: How a claim of the base model begins, by family.
_CLAIMS = {
    "sd1": ("sd_v1", "stable-diffusion-v1"),
    "sd2": ("sd_v2", "stable-diffusion-v2"),
    "sdxl": ("sdxl", "stable-diffusion-xl"),
    "sd3": ("sd3", "stable-diffusion-3", "stable-diffusion-v3"),
    "flux1": ("flux1", "flux-1"),
}

#: Captions, folder and people's names, and pictures.
_SENSITIVE = {
    *("ss_tag_frequency", "ss_datasets", "ss_dataset_dirs", "ss_reg_dataset_dirs", "ss_training_comment"),
    *("ss_sd_model_name", "ss_output_name", "modelspec.author", "modelspec.thumbnail"),
}
_LOCAL_PATH = re.compile(r"""(?:^|["'=\s])(?:~?/[^/\s]+/|~/|[A-Za-z]:[\\/]|\\\\\w|\.\.?[\\/]|file:/)""")


def is_sensitive(key: str, value: str) -> bool:
    """Such an entry is folded away in a panel, and stays out of hovers and logs."""
    return key in _SENSITIVE or _LOCAL_PATH.search(value) is not None


def claimed_family(key: str, value: str) -> str | None:
    """The base family that this entry names, if it names one that we know."""
    if key not in ("ss_base_model_version", "modelspec.architecture"):
        return None
    for family, starts in _CLAIMS.items():
        if value.lower().startswith(starts):
            return family
    return None


def tag_counts(metadata: Mapping[str, str]) -> Counter[str]:
    """How often each caption tag was seen, over all the training folders."""
    try:
        folders = json.loads(metadata.get("ss_tag_frequency", "{}"))
    except (ValueError, RecursionError):
        return Counter()
    counts: Counter[str] = Counter()
    if not isinstance(folders, dict):
        return counts
    for tags in folders.values():
        if not isinstance(tags, dict):
            continue
        for tag, count in tags.items():
            if isinstance(count, int) and tag.strip():
                counts[tag.strip()] += count
    return counts
