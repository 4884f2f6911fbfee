"""Putting our functions around a library's."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Undo = Callable[[], None]


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> Undo:
    """Makes a module's function or a class's method call `around(original, *arguments)`."""
    attribute = vars(owner)[name]
    is_classmethod = isinstance(attribute, classmethod)
    original = attribute.__func__ if is_classmethod else attribute

    @functools.wraps(original)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return around(original, *arguments, **options)

    replacement = classmethod(wrapper) if is_classmethod else wrapper
    setattr(owner, name, replacement)

    def undo() -> None:
        if vars(owner)[name] is replacement:  # Else the program has since put its own around ours.
            setattr(owner, name, attribute)

    return undo


def wrap_everywhere(module: ModuleType, name: str, around: Callable[..., Any]) -> None:
    """Wraps a function under each name that it has been imported as."""
    original = getattr(module, name)
    wrap(module, name, around)
    rebind(original, getattr(module, name))


def replace(owner: Any, name: str, result: Any = None) -> None:
    """Makes a function do nothing but return `result`, if this release of its library has it."""
    if name in vars(owner):
        wrap(owner, name, lambda *_arguments, **_options: result)


def rebind(old: object, new: object) -> None:
    """Reaches the modules that have already imported a function by name, as in a notebook."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # A lazy module would load at `vars`.
            names.update({name: new for name, value in names.items() if value is old})


def when_imported(name: str, callback: Callable[[ModuleType], object]) -> None:
    """Calls back with the module as soon as it has run, before its importer goes on."""
    if name in sys.modules and name not in _finder.callbacks:
        callback(sys.modules[name])
        return
    expect(name)
    _finder.callbacks[name].append(callback)


def expect(name: str) -> None:
    """Lets `when_imported` wait for a module that will then be half run, as one that first imports torch is."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if name not in sys.modules:
        _finder.callbacks.setdefault(name, [])


class _Finder:
    """It stays after a search: libraries look for torch long before they import it."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[ModuleType], object]]] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.callbacks or name in self._searching:
            return None
        from importlib.util import find_spec

        self._searching.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._searching.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, name)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, name: str) -> None:
        self._loader = loader
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in _finder.callbacks.pop(self._name, ()):
            callback(sys.modules[self._name])


_finder = _Finder()
