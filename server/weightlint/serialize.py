"""Records as strict JSON values."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

SCHEMA = 1
#: Tested for before each call too, since a document may hold a million of them.
_AS_THEY_ARE = frozenset({str, int, bool, type(None)})


def document(record: object) -> dict[str, Any]:
    """What `--json` prints and the public requests return."""
    return {"schema": SCHEMA, **plain(record)}


def plain(value: Any) -> Any:
    """A dataclass becomes an object, a Path a `file:` URI, and NaN or infinity null.

    A field that defaults to None is left out while it is None; any other None is null.
    """
    kind: type = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (list, tuple)):
        return [item if type(item) in _AS_THEY_ARE else plain(item) for item in value]
    if (names := _fields(kind)) is not None:
        return {
            name: item if type(item) in _AS_THEY_ARE else plain(item)
            for name, optional in names
            if (item := getattr(value, name)) is not None or not optional
        }
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Path):
        return value.absolute().as_uri()
    raise TypeError(f"{kind.__name__} has no JSON form")


@cache
def _fields(kind: type) -> list[tuple[str, bool]] | None:
    return [(field.name, field.default is None) for field in fields(kind)] if is_dataclass(kind) else None
