"""A project's enums, mirrored by real ones."""

import enum
from typing import Any

from weightlint.code.domain.abstract import UNKNOWN, Class, Const, Function, Scope, Value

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
    written = {name: value for name, value in body.slots.items() if not isinstance(value, Function)}
    if not any(name.startswith("_") for name in body.slots):
        cls.enum = _real_enum(cls, written)
    for name, value in written.items():
        if cls.enum and isinstance(value, Const):
            body.slots[name] = Const(cls.enum[name], value.origins)
        else:
            body.slots[name] = UNKNOWN


def _real_enum(cls: Class, written: dict[str, Value]) -> Any:
    """None if a member's value or a base is not known."""
    constants = {}
    for name, value in written.items():
        if not isinstance(value, Const):
            return None
        constants[name] = value.value
    try:
        return _MAKERS[cls.foreign_names](cls.name, constants)
    except (KeyError, TypeError, ValueError):
        return None
