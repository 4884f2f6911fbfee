"""What can be told of a value: the Python object that it is, its truth, its elements, and how sure that is."""

from typing import Any

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Class,
    Const,
    Container,
    Dict,
    Function,
    Inside,
    Instance,
    List,
    Origin,
    Value,
)

#: A value remembers this many of the literals that went into it.
MAX_ORIGINS = 12
#: The elements of a longer string or range are unknown.
MAX_ELEMENTS = 1024


class NotPlain(Exception):
    """A value has an unknown part."""


def plain(value: Value, parts: list[Value] | None = None) -> Any:
    """The value as a Python object, or else NotPlain is raised. `parts` collects the values that it is made of."""
    if parts is not None:
        parts.append(value)
    if isinstance(value, Const):
        return value.value
    if isinstance(value, List) and not value.open:
        return value.kind(plain(item, parts) for item in value.items)
    if isinstance(value, Dict) and not value.load and not value.open:
        return {key: plain(item, parts) for key, item in value.slots.items()}
    raise NotPlain


def known(value: Value | None, default: Any = None) -> Any:
    """The value as a Python object, or the default if any of it is unknown."""
    if value is None:
        return default
    try:
        return plain(value)
    except (NotPlain, TypeError, RecursionError):
        return default


def is_none(value: Value | None) -> bool:
    """Whether the value is known to be Python's None."""
    return isinstance(value, Const) and value.value is None


def derived(result: Any, *parts: Value) -> Value:
    """A Python object that was computed from the parts, as a value that is no surer than they are."""
    guessed = anchored = False
    origins: tuple[Origin, ...] = ()
    for part in parts:
        guessed |= part.guessed
        if isinstance(part, Const):
            anchored |= part.anchored
            origins += part.origins

    def wrap(item: Any) -> Value:
        container: Container
        if isinstance(item, list | tuple | set | frozenset):
            container = List(map(wrap, item), type(item))
        elif isinstance(item, dict):
            container = Dict({key: wrap(entry) for key, entry in item.items()})
        else:
            return Const(item, origins[-MAX_ORIGINS:], guessed, anchored)
        container.guessed = guessed
        return container

    return wrap(result)


def as_guess(value: Value, guessed: bool = True) -> Value:
    """The value as a guess. A container is marked in place, so use `Heap.as_guess` unless it was just made."""
    if not guessed or value.guessed:
        return value
    if isinstance(value, Const):
        return Const(value.value, value.origins, True, value.anchored)
    if isinstance(value, Container):
        value.guessed = True
    return value


def truth(value: Value) -> bool | None:
    """What `bool` gives; None if that is unknown."""
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Dict | List) and not value.open:
        return bool(value.slots)
    if isinstance(value, Function | Class):
        return True
    if isinstance(value, Instance) and value.cls:
        # A library's base may be a collection, which is false when it is empty. A config is none.
        is_config = all(base.endswith("Config") for base in value.cls.foreign_names)
        return True if is_config or not value.partial else None
    return None


def items_of(value: Value) -> list[Value] | None:
    """What iterating gives; None if that is unknown. The constants of a guessed value are guesses too."""
    if isinstance(value, List) and not value.open:
        if not value.guessed:
            return value.items
        return [as_guess(item, isinstance(item, Const)) for item in value.items]
    if isinstance(value, Dict) and not value.open:
        return [Const(key, guessed=value.guessed) for key in value.slots]
    if isinstance(value, Instance):
        return value.elements()
    if isinstance(value, Const) and isinstance(value.value, str | range) and not value.value[MAX_ELEMENTS:]:
        return [Const(item, guessed=value.guessed) for item in value.value]
    return None


def part_of(value: Value) -> Value:
    """What can be said of an unknown element or attribute of the value."""
    if isinstance(value, Inside):
        return value
    if not isinstance(value, Container):
        return UNKNOWN
    if isinstance(value, Dict | List) and not holds_containers(value):
        return UNKNOWN
    return Inside(value)


def holds_containers(container: Container) -> bool:
    return any(isinstance(entry, Container) for entry in filled(container).values())


def filled(container: Container) -> dict[Any, Value]:
    """A container's slots, without making a lazy one fill them."""
    slots: dict[Any, Value] = vars(container).get("slots", {})
    return slots
