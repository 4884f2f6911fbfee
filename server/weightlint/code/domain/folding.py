"""Constant folding: computing with known values, by calling the real function where it is pure and cheap."""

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
    """The function's result; None where an argument is unknown, or the function refuses it."""
    parts: list[Value] = []
    try:
        plain_args = [plain(arg, parts) for arg in args]
        plain_kwargs = {name: plain(arg, parts) for name, arg in kwargs.items()}
        result = function(*plain_args, **plain_kwargs)
    except Exception:  # Whatever the user's own line would raise.
        return None
    if _is_too_large(result):
        return None
    return derived(result, *parts)


def _is_too_large(result: object) -> bool:
    if isinstance(result, str | bytes | list | tuple | range):
        return bool(result[MAX_SIZE:])  # `len` overflows on a huge range.
    return isinstance(result, int) and result.bit_length() > MAX_SIZE


def refuse_huge_width(template: str) -> None:
    """Raises ValueError for a format string that is not safe to fill."""
    if _HUGE_WIDTH.search(template):
        raise ValueError(template)


def partly_known(separator: str, *parts: Value) -> Value | None:
    """Strings or paths joined, where some are unknown; None if all are."""
    globs = list(map(_glob, parts))
    joined = re.sub(r"\*+", "*", separator.join(globs))
    if set(globs) <= {"*"} or len(joined) > MAX_SIZE:
        return None
    return Pattern(joined)


def _glob(part: Value) -> str:
    if isinstance(part, Const) and isinstance(part.value, str | PurePath):
        return os.fspath(part.value)
    if isinstance(part, Pattern):
        return part.glob
    return "*"
