"""A project's enums, mirrored by real ones."""

import enum
from contextlib import suppress
from typing import Any

from weightlint.code.domain.abstract import UNKNOWN, Class, Const, Function, Scope

#: By an enum's bases, what makes one like it.
_MAKERS: dict[tuple[str, ...], Any] = {
    ("enum.Enum",): enum.Enum,
    ("str", "enum.Enum"): lambda name, values: enum.Enum(name, values, type=str),
    ("enum.IntEnum",): enum.IntEnum,
    ("enum.StrEnum",): getattr(enum, "StrEnum", None),
}


def is_enum(cls: Class) -> bool:
    return any(base.startswith("enum.") for base in cls.foreign_names)


def mirror(cls: Class, body: Scope) -> None:
    """Turns the values that an enum's body gave into its members. They are unknown unless it is a plain one."""
    if not is_enum(cls):
        return
    written = {name: one for name, one in body.slots.items() if not isinstance(one, Function)}
    values = {name: one.value for name, one in written.items() if isinstance(one, Const)}
    if len(values) == len(written) and not any(name.startswith("_") for name in body.slots):
        with suppress(KeyError, TypeError, ValueError):
            cls.enum = _MAKERS[cls.foreign_names](cls.node.name, values)
    for name, one in written.items():
        body.slots[name] = Const(cls.enum[name], one.origins) if cls.enum and isinstance(one, Const) else UNKNOWN
