"""What the interpreter knows of Python and its libraries. Importing a module here fills the table in `known`."""

from weightlint.code.library import (
    adapting,
    arguments,
    configs,
    containers,
    language,
    layers,
    loaders,
    modules,
    objects,
    paths,
    pretrained,
    tensors,
)

__all__ = [
    "adapting",
    "arguments",
    "configs",
    "containers",
    "language",
    "layers",
    "loaders",
    "modules",
    "objects",
    "paths",
    "pretrained",
    "tensors",
]
