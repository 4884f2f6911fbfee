"""Where each module stands in a grid of blocks by layer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from weightlint.adapters.grouping import AdaptedModule

#: A UNet's block is named by several numbers. Any other model's is named by the first.
_UNET_BLOCK = re.compile(
    r"((?:down|up|input|output)_blocks|(?:mid|middle)_block)[._]"
    r"((?:\d+[._])*(?:(?:attentions|resnets|downsamplers|upsamplers)[._]\d+[._])?(?:transformer_blocks[._]\d+[._])?)"
    r"(.+)"
)
_DOTTED_BLOCK = re.compile(r"(.+?)\.(\d+)\.(.+)")
_FLAT_BLOCK = re.compile(r"([^.]+?)_(\d+)_([^.]+)")


class BlockPosition(NamedTuple):
    #: The list of blocks, such as `text_encoder.encoder.layers`. It and `block` are empty outside any.
    stack: str
    block: str
    layer: str


def places(modules: Sequence[AdaptedModule]) -> list[BlockPosition]:
    return [_place(module) for module in modules]


def _place(module: AdaptedModule) -> BlockPosition:
    path = module.path
    match = _UNET_BLOCK.fullmatch(path) or _DOTTED_BLOCK.fullmatch(path) or _FLAT_BLOCK.fullmatch(path)
    if match is None:
        return BlockPosition(module.component, "", path)
    stack, block, layer = match.groups()
    if module.component:
        stack = f"{module.component}.{stack}"
    # The first transformer block shares a column with the projections around it.
    numbers = re.findall(r"\d+", re.sub(r"transformer_blocks[._]0", "", block))
    return BlockPosition(stack, ".".join(numbers), layer)


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts block 2 before block 10."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", text)]
