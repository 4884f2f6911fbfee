"""The configs and modules that a program has read. What a run saw is out of date once one of them changes."""

from __future__ import annotations

import builtins
import io
import os
import sys
from functools import partial, update_wrapper
from types import ModuleType
from typing import Any

from . import stacks
from .facts import Report
from .patching import Undo

_CONFIGS = (".yaml", ".yml", ".json", ".toml", ".gin", ".ini", ".cfg", ".py")
_MAX_FILES = 200
#: A larger file is data.
_MAX_CONFIG_BYTES = 2**18


class Inputs:
    def __init__(self) -> None:
        self._opened: set[str] = set()
        self._written: set[str] = set()

    def install(self) -> list[Undo]:
        return [self._watch_open(builtins), self._watch_open(io)]

    def facts(self) -> Report:
        configs = [path for path in self._opened - self._written if stacks.is_users_file(path) and _is_small(path)]
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        return {
            "script": os.path.abspath(script) if script else "",
            "arguments": sys.argv[1:],
            "configs": sorted(configs),
            "modules": sorted(_own_modules())[:_MAX_FILES],
        }

    def _watch_open(self, owner: ModuleType) -> Undo:
        original = owner.open
        # A partial, unlike a function, does not become a method where a class keeps `open` as an attribute.
        replacement = update_wrapper(partial(self._open, original), original)
        owner.open = replacement  # type: ignore[attr-defined]

        def undo() -> None:
            if owner.open is replacement:
                owner.open = original  # type: ignore[attr-defined]

        return undo

    def _open(self, original: Any, /, *arguments: Any, **options: Any) -> Any:
        file = original(*arguments, **options)
        name = getattr(file, "name", None)
        path = os.fspath(name) if isinstance(name, os.PathLike) else name
        if not isinstance(path, str) or not path.endswith(_CONFIGS) or len(self._opened) >= _MAX_FILES:
            return file
        if stacks.is_users_file(path):
            record = self._written if file.writable() else self._opened
            record.add(os.path.abspath(path))
        return file


def _is_small(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= _MAX_CONFIG_BYTES


def _own_modules() -> set[str]:
    paths = set()
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            path = object.__getattribute__(module, "__dict__").get("__file__")  # A lazy module would load at `vars`.
            if isinstance(path, str) and os.path.isabs(path) and stacks.is_users_file(path):
                paths.add(path)
    return paths
