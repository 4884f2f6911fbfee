"""What a family of transformers calls its modules, read from the library's source: importing it takes seconds."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from weightlint.runtime import files

_ATTRIBUTE = re.compile(r"self\.(\w+)(?::[^=\n]+)? = ")
#: Names that torch gives.
_ANYWHERE = frozenset({"parametrizations", "weight", "out_proj"})


def module_names(config: Mapping[str, Any]) -> frozenset[str]:
    """Of the model's family and of those that it is made of; none if the source is not there."""
    return frozenset().union(*map(_names_of, _model_types(config)))


def names_of_another_family(class_name: str, config: Mapping[str, Any]) -> frozenset[str]:
    """Those of the class's family, if the config is not of it."""
    spelled = class_name.lower().replace("_", "")
    for family in files.entries(_models()):
        if spelled.startswith(family.replace("_", "")) and f"\nclass {class_name}(" in _source(family):
            if any(model_type.startswith(family) for model_type in _model_types(config)):
                break
            return _names_of(family)
    return frozenset()


def foreign(keys: Iterable[str], names: frozenset[str]) -> set[str]:
    """The keys that lie in a module which goes by none of the names."""
    names |= _ANYWHERE
    return {key for key in keys if not all(part in names or part.isdigit() for part in key.split(".")[:-1])}


def _model_types(config: Mapping[str, Any]) -> Iterator[str]:
    for part in (config, *(entry for entry in config.values() if isinstance(entry, Mapping))):
        if isinstance(model_type := part.get("model_type"), str) and re.fullmatch(r"[\w-]{1,80}", model_type):
            yield model_type.replace("-", "_")


@cache
def _names_of(family: str) -> frozenset[str]:
    """`gemma3_text` lies in `gemma3`."""
    if source := _source(family):
        return frozenset(_ATTRIBUTE.findall(source))
    return _names_of(family.rpartition("_")[0]) if family else frozenset()


def _source(family: str) -> str:
    """The text of a family's `modeling_` file; empty if there is none."""
    path = Path(_models(), family, f"modeling_{family}.py")
    if _models() and os.path.isfile(path):
        return path.read_text("utf-8")
    return ""


def _models() -> str:
    """The folder that holds transformers' families; empty without transformers."""
    package = find_spec("transformers")
    if package and package.origin:
        return os.path.join(os.path.dirname(package.origin), "models")
    return ""
