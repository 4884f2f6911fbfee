"""The Hugging Face cache on this machine, found without the network or the slow import of huggingface_hub."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from weightlint.formats.names import HUB_SCHEME
from weightlint.runtime import files

#: As in huggingface_hub, only the refs of pull requests and conversions may have a slash that is not written `%2F`.
_REVISION = r"refs/pr/\d+|refs/convert/[\w.-]+|[^/]+"
ADDRESS = re.compile(
    rf"(?P<root>{HUB_SCHEME}(?P<model>[\w.-]+/[\w.-]+)(?:@(?P<revision>{_REVISION}))?)(?:/(?P<file>.*))?", re.ASCII
)
_HUB_ID = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*")
_REF = re.compile(r"(?:\w[\w.-]*/)*\w[\w.-]*")
#: In the library's order: each variable, and where the cache is below it.
_CACHE_VARIABLES = (
    ("HF_HUB_CACHE", ""),
    ("HUGGINGFACE_HUB_CACHE", ""),
    ("HF_HOME", "hub"),
    ("XDG_CACHE_HOME", "huggingface/hub"),
)


def cached_snapshot(hub_id: str, cache_dir: files.AnyPath | None = None, revision: str = "main") -> Path | None:
    """The folder that `from_pretrained(hub_id)` would read, if the model has been downloaded."""
    if not (_HUB_ID.fullmatch(hub_id) and _REF.fullmatch(revision)):
        return None
    model = Path(os.path.expanduser(cache_dir or cache_folder()), f"models--{hub_id.replace('/', '--')}")
    try:
        commit = files.read_text(model / "refs" / revision).strip()
    except OSError:
        commit = revision
    snapshot = model / "snapshots" / commit
    return snapshot if commit.isalnum() and files.is_dir(snapshot) else None


def cached_copy(name: str) -> Path | None:
    """Where the cache would have a Hub id, or an `hf://` address with its revision and file."""
    address = ADDRESS.fullmatch(name)
    if not address:
        return cached_snapshot(name.removeprefix(HUB_SCHEME))
    snapshot = cached_snapshot(address["model"], revision=unquote(address["revision"] or "main"))
    return snapshot and snapshot / (address["file"] or "")


def cache_folder() -> Path:
    for variable, below in _CACHE_VARIABLES:
        if value := os.environ.get(variable):
            return Path(os.path.expanduser(os.path.expandvars(value)), below)
    return Path(os.path.expanduser("~/.cache/huggingface/hub"))
