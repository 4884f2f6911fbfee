"""Keeps experiment trackers from starting a run."""

import os
from types import ModuleType
from typing import Any

from ..patching import replace, when_imported, wrap

_ENVIRONMENT = {"WANDB_MODE": "disabled"}


def install() -> None:
    os.environ.update(_ENVIRONMENT)
    when_imported("wandb", _disable_wandb)


def _disable_wandb(wandb: ModuleType) -> None:
    """An argument outranks the environment."""
    replace(wandb, "login", True)
    if "init" in vars(wandb):
        wrap(wandb, "init", _with_mode_disabled)


def _with_mode_disabled(init: Any, *arguments: Any, **options: Any) -> Any:
    return init(*arguments, **{**options, "mode": "disabled"})
