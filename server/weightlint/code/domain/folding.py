"""Computing with known values, by calling the real function where it is pure and cheap."""

import os
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from weightlint.code.domain.abstract import Const, Pattern, Value
from weightlint.code.domain.knowledge import derived, plain

#: Longer strings and sequences, and integers of more bits, are unknown.
MAX_SIZE = 4096
#: In a format string, a width that would fill memory.
_HUGE_WIDTH = re.compile(r"[%:][^%{}\s]{0,3}(?:\d{5}|\*|\{)")


def fold(function: Callable[..., Any], /, *args: Value, **kwargs: Value) -> Value | None:
    """None where an argument is unknown, or the function refuses it."""
    parts: list[Value] = []
    try:
        result = function(
            *[plain(arg, parts) for arg in args], **{key: plain(arg, parts) for key, arg in kwargs.items()}
        )
    except Exception:  # Whatever the user's own line would raise.
        return None
    if isinstance(result, str | bytes | list | tuple | range) and result[MAX_SIZE:]:
        return None
    return None if isinstance(result, int) and result.bit_length() > MAX_SIZE else derived(result, *parts)


def modest(template: str) -> str:
    """A format string, if it is safe to fill."""
    if _HUGE_WIDTH.search(template):
        raise ValueError(template)
    return template


def partly_known(separator: str, *parts: Value) -> Value | None:
    """Strings or paths joined, where some are unknown."""
    globs = [_glob(part) for part in parts]
    joined = re.sub(r"\*+", "*", separator.join(globs))
    return Pattern(joined) if set(globs) - {"*"} and len(joined) <= MAX_SIZE else None


def _glob(part: Value) -> str:
    if isinstance(part, Const) and isinstance(part.value, str | PurePath):
        return os.fspath(part.value)
    return part.glob if isinstance(part, Pattern) else "*"
