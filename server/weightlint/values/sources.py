"""The checkpoint whose values a user asks for."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase

from weightlint import formats
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.records import UsageError
from weightlint.runtime import files
from weightlint.wording import quoted


def read(path: files.AnyPath) -> Checkpoint:
    """With the tensors that the model sees."""
    return formats.bundled(formats.dequantized(as_stored(path)))


def as_stored(path: files.AnyPath) -> Checkpoint:
    if os.fspath(path).startswith(formats.HUB_SCHEME):
        raise UsageError(f"Values are read from local files only. Download {quoted(os.fspath(path))} first.")
    return formats.read(formats.existing(path))


def matching(tensors: Mapping[str, Tensor], glob: str | None) -> Mapping[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if fnmatchcase(name, glob)} if glob else tensors
