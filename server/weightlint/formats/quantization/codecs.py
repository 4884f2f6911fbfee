"""The three ways in which codes become weights. These are descriptions: `decoding` has the arithmetic, and numpy."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from weightlint.formats.checkpoint import Codec, Read, Tensor


class Field(NamedTuple):
    """A stack of matrices of numbers, as a tensor of three axes stores it."""

    tensor: Tensor
    #: The bits of each number where several share an element, the first in the lowest bits; else 0.
    bits: int = 0
    #: Which neighbors share an element.
    packs: Literal["columns", "rows"] = "columns"
    #: Where in its element each of them is, unless they are in order.
    places: tuple[int, ...] = ()
    #: Whether the bits are a 4-bit float, and not an unsigned integer.
    is_float: bool = False


@dataclass(frozen=True)
class Scaled(Codec):
    """(code - zero point) × scale, where each tile of a matrix has its own scale and zero point."""

    codes: Field
    scales: Field
    #: The rows and columns of one matrix, and of a tile. The last tiles may be short.
    matrix: tuple[int, int]
    tile: tuple[int, int]
    zeros: Field | None = None
    #: Added to each zero point, or in place of them.
    zero_offset: int = 0
    #: Each column's tile, where columns are dealt to tiles out of order.
    groups: Tensor | None = None
    #: What all scales are multiplied by, and divided by.
    factor: float = 1.0
    multiplier: Tensor | None = None
    divisor: Tensor | None = None

    @property
    def unit(self) -> int:
        return self.matrix[1]

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        from weightlint.formats.quantization import decoding

        decoding.scaled(self, read, start, stop, into)


class NestedScales(NamedTuple):
    """bitsandbytes' double quantization: table[code] × scale + offset, in blocks."""

    table: Tensor
    scales: Tensor
    block: int
    offset: float


@dataclass(frozen=True)
class LookedUp(Codec):
    """table[code] × scale, in flat blocks of 4-bit codes, the first in a byte's high half."""

    codes: Tensor
    table: Tensor
    scales: Tensor
    block: int
    nested: NestedScales | None = None

    @property
    def unit(self) -> int:
        return self.block

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        from weightlint.formats.quantization import decoding

        decoding.looked_up(self, read, start, stop, into)


@dataclass(frozen=True)
class GgufBlocks(Codec):
    """One of GGUF's block types. Its one part is the bytes of the blocks."""

    type_name: str
    block_elements: int
    block_bytes: int

    @property
    def unit(self) -> int:
        return self.block_elements

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        from weightlint.formats.quantization import decoding

        decoding.gguf_blocks(self, read, start, stop, into)
