"""How the installed transformers behaves, read from its source without importing it."""

import re
from functools import cache
from pathlib import Path

from weightlint.runtime.packages import identity

#: The release whose behavior the quick routes copy. It stands in where transformers is absent.
STUDIED_RELEASE = (5, 27)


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
