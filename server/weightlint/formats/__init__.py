"""Bytes to a checkpoint's tree of tensors. Nothing here runs a file's code or imports torch or numpy."""

import os

from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.folder import is_model_folder, read_model
from weightlint.formats.names import HUB_SCHEME, WEIGHT_SUFFIXES, is_shard_index
from weightlint.formats.quantization import dequantized
from weightlint.formats.tree import bundled, flatten
from weightlint.runtime import files
from weightlint.runtime.cache import cached

__all__ = [
    "HUB_SCHEME",
    "WEIGHT_SUFFIXES",
    "bundled",
    "dequantized",
    "existing",
    "flatten",
    "is_model_folder",
    "is_shard_index",
    "read",
]


def existing(path: files.AnyPath) -> str:
    """What a user named, spelled for `read`: a path, or `OWNER/NAME` in the Hub's cache. Else it is a UsageError."""
    name = os.path.expanduser(path)
    if name.startswith(HUB_SCHEME) or (name and files.exists(name)):
        return name
    from weightlint.formats.hub import cached_snapshot

    snapshot = cached_snapshot(name) if "/" in name else None
    return os.fspath(snapshot or files.existing(path))


def read(path: files.AnyPath) -> Checkpoint:
    """A weight file, shard index, model folder or `hf://` address. What is wrong with it is in `findings`."""
    spelled = os.fspath(path)
    if spelled.startswith(HUB_SCHEME):
        from weightlint.formats.remote import read_remote

        return read_remote(spelled)
    return _read_local(spelled)


@cached(size=16)
def _read_local(path: str) -> Checkpoint:
    return read_model(path, files)
