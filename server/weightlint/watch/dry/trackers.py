"""Keeps experiment trackers from starting a run, and the Hub from getting an upload."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import FunctionType, ModuleType
from typing import Any

from ..patching import rebind, replace, when_imported, wrap

#: These packages are not imported at all. wandb is, as programs read their settings back from it.
_TRACKERS = ("aim", "clearml", "comet_ml", "dagshub", "dvclive", "litlogger", "mlflow", "neptune", "swanlab", "trackio")
#: The starts of the names of `HfApi`'s methods that change something on the Hub.
_HUB_WRITES = ("create_", "upload_", "preupload_", "delete_", "update_", "move_", "super_squash_")


def install() -> None:
    os.environ["WANDB_MODE"] = "disabled"
    when_imported("wandb", _disable_wandb)
    when_imported("huggingface_hub.hf_api", _stop_uploads)
    sys.meta_path.insert(0, _InertImporter())


def _disable_wandb(wandb: ModuleType) -> None:
    """An argument outranks the environment."""
    replace(wandb, "login", True)
    if "init" in vars(wandb):
        wrap(wandb, "init", _with_mode_disabled)


def _with_mode_disabled(init: Any, *arguments: Any, **options: Any) -> Any:
    return init(*arguments, **{**options, "mode": "disabled"})


def _stop_uploads(hf_api: ModuleType) -> None:
    for name in list(vars(hf_api.HfApi)):
        if name.startswith(_HUB_WRITES):
            replace(hf_api.HfApi, name, Inert("huggingface_hub"))
            if name in vars(hf_api):
                rebind(getattr(hf_api, name), getattr(hf_api.api, name))


class Inert(ModuleType):
    """Stands for a package and for all that comes out of it. It accepts any use, and does nothing."""

    #: Libraries compare it with the oldest release that they support.
    __version__ = "999"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: Any, **_options: Any) -> Any:
        # A decorator gives its function back, and so do trackers with the settings that they are told.
        if arguments and isinstance(arguments[0], (FunctionType, dict, argparse.Namespace)):
            return arguments[0]
        return self

    def __enter__(self) -> Inert:
        return self

    def __exit__(self, *_error: object) -> None:
        pass

    def __getitem__(self, _key: object) -> Inert:
        return self

    def __setitem__(self, _key: object, _value: object) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __or__(self, _other: object) -> Any:
        return Any  # In an annotation.

    __ror__ = __or__

    def __mro_entries__(self, _bases: object) -> tuple[type, ...]:
        return ()

    def __str__(self) -> str:
        return "dry-run"

    __fspath__ = __str__


class _InertImporter:
    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        package, _, submodule = name.partition(".")
        if submodule:
            is_tracker = isinstance(sys.modules.get(package), Inert)
        else:
            is_tracker = package in _TRACKERS and _is_installed(package)
        return ModuleSpec(name, self, is_package=True) if is_tracker else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Inert:
        return Inert(spec.name)

    def exec_module(self, _module: ModuleType) -> None:
        pass


def _is_installed(package: str) -> bool:
    """Not a module of the user's own that has the same name."""
    spec = PathFinder.find_spec(package)
    return spec is not None and "-packages" in (spec.origin or "")
