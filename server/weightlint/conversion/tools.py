"""The tools that a LoRA can be converted for, and the records that describe a layer as one of them wants it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from weightlint.adapters import AdaptedModule
from weightlint.matching.key_templates import summary
from weightlint.records import WeightlintError
from weightlint.wording import counted

Tool = Literal["kohya", "diffusers", "comfy"]
TOOLS: tuple[Tool, ...] = get_args(Tool)

NAME_THE_BASE = "Name the base model with `--base`."
DROP_THEM = "To go on without them, first write a copy with a `drop:` rule."


class Piece(NamedTuple):
    """Rows of a module's update, which become a converted layer's rows from `start` on."""

    module: AdaptedModule
    rows: range
    start: int


class ConvertedLayer(NamedTuple):
    """One layer of the output. It has several pieces where the tool fuses or reorders rows."""

    #: Its name within its model.
    path: str
    out_size: int
    pieces: tuple[Piece, ...]

    @property
    def module(self) -> AdaptedModule:
        """The source of its first piece."""
        return self.pieces[0].module


def whole_layer(module: AdaptedModule, path: str) -> ConvertedLayer:
    """A module's rows as they are, under `path`."""
    rows = module.sizes.out_size or 0
    return ConvertedLayer(path, rows, (Piece(module, range(rows), 0),))


def key_for(tool: Tool, prefix: str, path: str) -> str:
    """A layer's key, less its tensors' suffixes."""
    key = f"{prefix}.{path}"
    return key.replace(".", "_") if tool == "kohya" else key


def refuse(modules: Sequence[AdaptedModule], reason: str) -> None:
    """Raises WeightlintError with their names, if there are any modules."""
    if modules:
        names = summary([module.name for module in modules])
        raise WeightlintError(f"{counted(len(modules), 'module')} cannot be mapped: {names}. {reason}")
