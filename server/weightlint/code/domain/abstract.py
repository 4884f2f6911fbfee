"""Abstract values: what is known of an expression without running it.

A value that the code may already hold is changed only through the `Heap`, which can take the change back.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast

from weightlint.code.results import LoadSite, Span
from weightlint.code.source.names import last_name
from weightlint.code.source.syntax import Block
from weightlint.formats.checkpoint import Tensor

#: Tells whether a container was made before a branch began, or within it.
clock = itertools.count()
Shape = tuple[int | None, ...]


class Text(Protocol):
    """A block of Python or a config file."""

    @property
    def text(self) -> str: ...
    def span(self, node: Any) -> Span: ...


class Origin(NamedTuple):
    """A literal that went into a value: where a fix would go."""

    value: object
    source: Text
    node: Any

    @property
    def span(self) -> Span:
        return self.source.span(self.node)


@dataclass(eq=False)
class Load:
    """One execution of a loader."""

    site: LoadSite
    #: The file, as messages call it; empty if it is not known.
    name: str = ""
    path: str = ""
    guessed: bool = False
    #: The undecided conditions that it ran under.
    guards: tuple[object, ...] = ()
    #: A `path=` comment names its file.
    is_bound: bool = False


class Value:
    """The base of all abstract values. A plain Value is unknown."""

    #: It is what a run with the defaults would give, and another run may differ.
    guessed: bool = False
    #: The load that it came from, or that its contents did.
    load: Load | None = None

    @property
    def saved_in(self) -> str:
        """The path of the file that it came from; empty if there is none, or that is not known."""
        return self.load.path if self.load else ""


UNKNOWN = Value()


@dataclass(eq=False)
class Const(Value):
    """A string, number, path, None or other plain Python value that never changes."""

    value: Any
    origins: tuple[Origin, ...] = ()
    guessed: bool = False
    #: It was built on `__file__`.
    anchored: bool = False


NONE = Const(None)


@dataclass(eq=False)
class Pattern(Value):
    """A string or path that is known in part."""

    #: Has `*` for each unknown stretch.
    glob: str


@dataclass(eq=False)
class Weight(Value):
    """A tensor: one from a file, or a model's own."""

    shape: Shape | None
    tensor: Tensor | None = None
    load: Load | None = None
    #: As a module's attribute, it is in the state dict.
    registered: bool = False
    is_buffer: bool = False
    #: The values that its shape was made from.
    sizes: tuple[Value, ...] = ()
    #: It is what the model had already, taken from its `state_dict()`. None if that holds on some runs only.
    is_models_own: bool | None = False

    @property
    def whole_shape(self) -> tuple[int, ...] | None:
        """The shape, if every size in it is known."""
        if self.shape is None or None in self.shape:
            return None
        return cast(tuple[int, ...], self.shape)


@dataclass(eq=False)
class External(Value):
    """Something outside the project, by its full name; or a library's method, bound to its receiver."""

    name: str
    receiver: Value | None = None


class Container(Value):
    """A value that holds others in its slots: a dict, a list, a scope or an object."""

    #: Code that was not understood may have changed it.
    open = False
    #: The dict from a file that its entries were picked from. It may have got none.
    picked_from: Dict | None = None

    def __init__(self, slots: dict[Any, Value] | None = None) -> None:
        self.born = next(clock)
        self.slots: dict[Any, Value] = {} if slots is None else slots


Write = Callable[[Container, Any, Value], None]


class Dict(Container):
    """A dict, or a config."""

    #: The keys that lead here from the top of its load.
    trail: tuple[Hashable, ...] = ()
    #: A file holds it as one of Python's own dicts, so that it has no other method.
    is_plain = False
    #: A config's entries are also its attributes.
    is_config = False
    #: Brings the entries that depend on a slot up to date.
    after_write: Callable[[Write, tuple[Container, Any]], None] | None = None


class LazyDict(Dict):
    """Filled when it is first looked into, since that can be slow. It is open if `fill` gives None."""

    def __init__(self, fill: Callable[[], dict[Any, Value] | None]) -> None:
        self.born = next(clock)
        self._fill = fill

    @cached_property
    def _entries(self) -> dict[Any, Value] | None:
        return self._fill()

    @cached_property
    def slots(self) -> dict[Any, Value]:  # type: ignore[override]
        return self._entries or {}

    @cached_property
    def open(self) -> bool:  # type: ignore[override]
        return self._entries is None


class List(Container):
    """A list, tuple, set or iterator. The slots' keys count from 0."""

    def __init__(self, items: Iterable[Value] = (), kind: type = list) -> None:
        super().__init__(dict(enumerate(items)))
        self.kind = kind

    @property
    def items(self) -> list[Value]:
        return [self.slots[index] for index in range(len(self.slots))]


class Scope(Container):
    """The variables of a module, class body or call."""

    def __init__(self, parent: Scope | None = None, slots: dict[Any, Value] | None = None) -> None:
        super().__init__(slots)
        self.parent = parent
        #: Names declared `global` or `nonlocal`, with the scope that holds each.
        self.outer: dict[str, Scope] = {}

    def lookup(self, name: str) -> Value | None:
        """A variable of this scope or of one around it. An import that was put off stays so."""
        for scope in self.chain():
            if name in scope.slots:
                return scope.slots[name]
        return None

    def values_named(self, names: set[str]) -> Iterator[Value]:
        """What these names hold, in this scope and in all those around it."""
        for scope in self.chain():
            for name in names & scope.slots.keys():
                yield scope.slots[name]

    def chain(self) -> Iterator[Scope]:
        """This scope, and then those around it."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class ModuleScope(Scope):
    """One of the project's Python files."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = path
        #: What `from … import *` named.
        self.starred: list[Deferred] = []


@dataclass(eq=False)
class Deferred(Value):
    """An import, put off until its name is used."""

    resolve: Callable[[], Value]


@dataclass(eq=False)
class Function(Value):
    """One of the project's functions, lambdas or methods."""

    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    block: Block
    scope: Scope
    owner: Class | None = None
    receiver: Value | None = None
    #: Its decorators have been applied, and this is what they wrap.
    bare: bool = False

    @property
    def name(self) -> str:
        """Empty for a lambda."""
        return getattr(self.node, "name", "")

    @property
    def decorators(self) -> list[ast.expr]:
        return getattr(self.node, "decorator_list", [])

    def is_decorated(self, *names: str) -> bool:
        return any(last_name(decorator) in names for decorator in self.decorators)


@dataclass(eq=False)
class Class(Value):
    """One of the project's classes. Its body runs when it is first used."""

    node: ast.ClassDef
    block: Block
    scope: Scope
    members: Scope | None = None
    #: The project's classes that it derives from, itself first, and the bases beyond those.
    lineage: list[Class] = field(default_factory=list)
    foreign: list[Value] = field(default_factory=list)
    #: For an enum, a real one with the same members, which then compare, format and hash as they should.
    enum: Any = None

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def foreign_names(self) -> tuple[str, ...]:
        """Empty for a base that is not known by name."""
        return tuple(base.name if isinstance(base, External) else "" for base in self.foreign)


class Instance(Container):
    """An object. `kind` names the library class whose methods the tables give it."""

    #: It may have attributes that its slots do not show.
    partial = False
    #: On some runs it is inside a wrapper, such as `DataParallel`.
    may_be_wrapped = False

    def __init__(self, kind: str, slots: dict[Any, Value] | None = None, cls: Class | None = None) -> None:
        super().__init__(slots)
        self.kind = kind
        self.cls = cls

    def other_attribute(self, name: str) -> Value | None:
        """Python's `__getattr__`."""
        return None

    def elements(self) -> list[Value] | None:
        """Python's `__iter__`."""
        return None

    def unwrapped(self) -> Instance:
        """The model inside any wrappers that only put a prefix before its keys."""
        return self


class Globals(Instance):
    """A module's `__dict__`, which code looks into for a function or a class."""

    def __init__(self, module: Value) -> None:
        super().__init__("globals")
        self.module = module


class Attributes(Dict):
    """An object's `__dict__`. What is done to it is done to the object."""

    is_config = True

    def __init__(self, owner: Instance) -> None:
        self.owner = owner
        self.born = owner.born
        self.slots = owner.slots
        self.open = owner.partial

    @property
    def guessed(self) -> bool:
        return self.owner.guessed

    @guessed.setter
    def guessed(self, guessed: bool) -> None:
        self.owner.guessed = guessed


@dataclass(eq=False)
class Super(Value):
    """What `super()` gives."""

    receiver: Value
    #: The search for an attribute begins after this class.
    owner: Class


@dataclass(eq=False)
class Partial(Value):
    """What `functools.partial` gives."""

    function: Value
    args: list[Value]
    kwargs: dict[str, Value]


@dataclass(eq=False)
class Supplier(Value):
    """A decorator that fills in arguments from the command line."""

    args: list[Value]
    kwargs: dict[str, Value]


@dataclass(eq=False)
class Inside(Value):
    """Some unknown part of a container, such as any of a model's modules. To change it is to change the whole."""

    whole: Container
