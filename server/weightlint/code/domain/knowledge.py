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


def part_of(value: Value) -> Value:
    """What can be said of an unknown element or attribute."""
    if isinstance(value, Dict | List) and not any(isinstance(one, Container) for one in filled(value).values()):
        return UNKNOWN
    return Inside(value) if isinstance(value, Container) else value if isinstance(value, Inside) else UNKNOWN


def filled(container: Container) -> dict[Any, Value]:
    """Its slots, without making a lazy one fill them."""
    slots: dict[Any, Value] = vars(container).get("slots", {})
    return slots


class NotPlain(Exception):
    """A value has an unknown part."""


def plain(value: Value, parts: list[Value] | None = None) -> Any:
    """As a Python object. `parts` collects the values that it is made of."""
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
    """As a Python object, or the default."""
    try:
        return default if value is None else plain(value)
    except (NotPlain, TypeError, RecursionError):
        return default


def derived(result: Any, *parts: Value) -> Value:
    """A Python object that was computed from the parts, and is no surer than they are."""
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
            return Const(item, origins[-12:], guessed, anchored)
        container.guessed = guessed
        return container

    return wrap(result)


def as_guess(value: Value, guessed: bool = True) -> Value:
    if not guessed or value.guessed:
        return value
    if isinstance(value, Const):
        return Const(value.value, value.origins, True, value.anchored)
    if isinstance(value, Container):
        value.guessed = True
    return value


def truth(value: Value) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Dict | List):
        return None if value.open else bool(value.slots)
    if isinstance(value, Function | Class) or (isinstance(value, Instance) and value.cls and not value.partial):
        return True
    return None


def items_of(value: Value) -> list[Value] | None:
    """What iterating gives."""
    if isinstance(value, List) and not value.open:
        return [as_guess(item, value.guessed) for item in value.items]
    if isinstance(value, Dict) and not value.open:
        return [Const(key, guessed=value.guessed) for key in value.slots]
    if isinstance(value, Instance):
        return value.elements()
    if isinstance(value, Const) and isinstance(value.value, str | range) and not value.value[1024:]:
        return [Const(item, guessed=value.guessed) for item in value.value]
    return None
