"""The classes that libraries allow under `weights_only` just by being imported."""

import re
from collections.abc import Sequence

from weightlint.code.source.reach import imported_names, mentions
from weightlint.code.state.run import Run

DTENSOR_MODULE = "torch.distributed.tensor"
#: Where the classes of a saved DTensor live.
_DTENSOR_GLOBALS = tuple(f"torch.distributed.{name}." for name in ("tensor", "device_mesh", "_mesh_layout"))
#: These import DTensor's module, at once or when they are first used.
_LEADS_TO_DTENSOR = (
    *(f"torch.distributed.{name}" for name in ("tensor", "_tensor", "fsdp", "checkpoint", "_composable", "pipelining")),
    *("torch._dynamo", "torchao", "torchvision", "timm", "transformers", "peft", "diffusers", "trl", "accelerate"),
    *("lightning", "pytorch_lightning"),
)
#: So do `torch.compile` and the making of an optimizer.
_IMPORTS_DYNAMO = re.compile(r"torch\.compile\b|\boptim\.[A-Z]|from torch\.optim import")


def is_dtensor_global(name: str) -> bool:
    return name.startswith(_DTENSOR_GLOBALS)


def still_refused(run: Run, refused: Sequence[str]) -> list[str]:
    """Less those that the script's imports may have allowed."""
    if not any(is_dtensor_global(name) or name.startswith("torchao.") for name in refused):
        return list(refused)
    imported = imported_names(run.script, run.project)
    allowed: tuple[str, ...] = ()
    if _has_any(imported, _LEADS_TO_DTENSOR) or mentions(run.project.text(run.script) or "", _IMPORTS_DYNAMO):
        allowed += _DTENSOR_GLOBALS
    if _has_any(imported, ("torchao",)):
        allowed += ("torchao.",)
    return [name for name in refused if not name.startswith(allowed)]


def _has_any(imported: set[str], packages: Sequence[str]) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for name in imported for package in packages)
