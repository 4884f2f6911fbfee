"""What stands on the stack in place of real objects. Numbers, strings, tuples, lists and dicts stand for themselves."""

from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Layout

_TEXT_LIMIT = 200


class Global(NamedTuple):
    """A class or function that was never imported."""

    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


class Instance:
    """The result of a call that was never made, with all that the pickle put into it afterwards."""

    __slots__ = ("arguments", "entries", "items", "maker", "state")

    def __init__(self, maker: Global, arguments: tuple[Any, ...] = ()) -> None:
        self.maker, self.arguments = maker, arguments
        self.state: Any = None
        self.items: list[Any] = []
        self.entries: dict[str | int, Any] = {}

    @property
    def type_name(self) -> str:
        return self.maker.name.rpartition(".")[2]

    @property
    def attributes(self) -> dict[str | int, Any]:
        """A class with slots has a pair of dicts for its state."""
        states = self.state if type(self.state) is tuple and len(self.state) == 2 else (self.state,)
        if not all(state is None or isinstance(state, dict) for state in states):
            return {}
        return next(filter(None, states), {})


class OrderedDict(dict[str | int, Any]):
    __slots__ = ()


class Stored(NamedTuple):
    """A storage, whose bytes lie elsewhere in the file under its key."""

    key: str | None
    dtype: str
    #: In bytes.
    size: int
    #: An old file's storage may begin some elements into another's.
    offset: int = 0


class Span(NamedTuple):
    """Where in the file a string lies of which only the start was kept."""

    start: int
    size: int
    #: Held so that no other object takes its `id`.
    kept: str | bytes


class View(NamedTuple):
    """A tensor whose storage is yet to be found."""

    dtype: str
    shape: tuple[int, ...]
    stored: Stored | None = None
    offset: int = 0
    strides: tuple[int, ...] | None = None
    layout: Layout = "dense"
    #: What one rank holds of a DTensor, each with its corner in the whole.
    pieces: tuple[tuple[tuple[int, ...], "View"], ...] | None = None


def as_key(value: object) -> str | int:
    """Hashing what a file built is not safe: shared tuples take for ever, and chosen integers all collide."""
    if type(value) is str or (type(value) is int and abs(value) < 2**60):
        return value
    return describe(value)


def describe(value: Any, depth: int = 2) -> str:
    """Like `repr`, in bounded time and space."""
    if isinstance(value, Global):
        return str(value)
    if isinstance(value, View | Stored):
        return "tensor"
    if isinstance(value, Instance):
        if value.maker == ("_codecs", "encode"):
            return f"b{describe(value.arguments[0], 0)}" if value.arguments and depth else "bytes"
        return f"{value.type_name}({_describe_all(value.arguments or value.items, depth)})"
    if isinstance(value, tuple):
        return f"({_describe_all(value, depth)}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{_describe_all(value, depth)}]"
    if isinstance(value, dict):
        return "{…}" if value else "{}"
    if isinstance(value, str | bytes):
        return repr(value[:_TEXT_LIMIT]) + "…" * (len(value) > _TEXT_LIMIT)
    if isinstance(value, int) and value.bit_length() > _TEXT_LIMIT:
        return f"a {value.bit_length():,}-bit integer"
    return repr(value)


def _describe_all(values: tuple[Any, ...] | list[Any], depth: int) -> str:
    shown = [describe(value, depth - 1) for value in values[: 6 if depth else 0]]
    text = ", ".join(shown + ["…"] * (len(values) > len(shown)))
    return text if len(text) <= _TEXT_LIMIT else f"{text[:_TEXT_LIMIT]}…"


def as_bytes(value: object) -> bytes:
    """Before protocol 3, bytes are written as a call of `encode`. Raises ValueError for anything else."""
    if isinstance(value, Instance) and value.maker == ("builtins", "bytes") and not value.arguments:
        return b""
    if isinstance(value, Instance) and value.maker == ("_codecs", "encode"):
        text, encoding = value.arguments
        if isinstance(text, str) and encoding == "latin1":
            return text.encode("latin1", "replace")  # A long text was cut, perhaps within a character.
    if not isinstance(value, bytes):
        raise ValueError("not bytes")
    return value
