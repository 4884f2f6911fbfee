"""The Hugging Face cache on this machine, found without the network or the slow import of huggingface_hub."""

import os
import re
from pathlib import Path

from weightlint.runtime import files

_HUB_ID = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*")
#: In the library's order: each variable, and where the cache is below it.
_CACHE_VARIABLES = (
    ("HF_HUB_CACHE", ""),
    ("HUGGINGFACE_HUB_CACHE", ""),
    ("HF_HOME", "hub"),
    ("XDG_CACHE_HOME", "huggingface/hub"),
)


def cached_snapshot(hub_id: str, cache_dir: files.AnyPath | None = None, revision: str = "main") -> Path | None:
    """The folder that `from_pretrained(hub_id)` would read, if the model has been downloaded."""
    if not (_HUB_ID.fullmatch(hub_id) and _HUB_ID.fullmatch(revision)):
        return None
    model = Path(os.path.expanduser(cache_dir or cache_folder()), f"models--{hub_id.replace('/', '--')}")
    try:
        commit = files.read_text(model / "refs" / revision).strip()
    except OSError:
        commit = revision
    snapshot = model / "snapshots" / commit
    return snapshot if commit.isalnum() and files.is_dir(snapshot) else None


def cache_folder() -> Path:
    for variable, below in _CACHE_VARIABLES:
        if value := os.environ.get(variable):
            return Path(os.path.expanduser(os.path.expandvars(value)), below)
    return Path(os.path.expanduser("~/.cache/huggingface/hub"))
