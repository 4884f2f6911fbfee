"""Which libraries are installed, told without the seconds that importing them takes."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from weightlint.records import MissingPackage

#: The release whose behaviour the quick routes copy. It stands in where transformers is absent.
STUDIED_RELEASE = (5, 27)


def identity(package: str) -> tuple[str, int] | None:
    """Changes whenever the package is installed anew."""
    spec = find_spec(package)
    return (spec.origin, Path(spec.origin).stat().st_mtime_ns) if spec and spec.origin else None


def require(module: str, package: str = "") -> None:
    """`package` is what to install, where that is not the module's name."""
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise MissingPackage(package or module)


@cache
def transformers_release() -> tuple[int, int]:
    found = identity("transformers")
    version = found and re.search(rb'^__version__ = "(\d+)\.(\d+)', Path(found[0]).read_bytes(), re.MULTILINE)
    return (int(version[1]), int(version[2])) if version else STUDIED_RELEASE


@cache
def chat_code_has(name: str) -> bool:
    """Whether transformers has this step of rendering a chat. Several arrived in the course of version 5."""
    found = identity("transformers")
    if not found or transformers_release() >= STUDIED_RELEASE:
        return True
    return name.encode() in Path(found[0]).with_name("utils").joinpath("chat_template_utils.py").read_bytes()
