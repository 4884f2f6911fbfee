"""The words in which an architecture is written down."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

#: A size that differs among a family's models, as the input of an inpainting model does.
ANY = None
Size = int | None


class Layer(NamedTuple):
    """One layer of the original model."""

    #: diffusers' layers, parted by spaces. Several are fused in the original, their rows in this order.
    diffusers: str
    original: str
    #: Of each of diffusers' layers.
    out_size: Size | tuple[int, ...]
    in_size: Size
    kernel: tuple[int, ...] = ()
    #: Where the rows are one shift and one scale, diffusers has those halves in the other order.
    swapped: bool = False
    #: ComfyUI's name, where it does not take the original one.
    comfy: str = ""

    @property
    def parts(self) -> dict[str, Size]:
        """The rows of each of diffusers' layers."""
        names = self.diffusers.split()
        if isinstance(self.out_size, tuple):
            return dict(zip(names, self.out_size, strict=True))
        return dict.fromkeys(names, self.out_size)


Layers = Iterator[Layer]


def under(diffusers: str, original: str, layers: Iterable[Layer]) -> Layers:
    """The layers, inside a module that has these two names."""
    for layer in layers:
        names = f"{diffusers}." + layer.diffusers.replace(" ", f" {diffusers}.")
        yield Layer(names, f"{original}.{layer.original}", layer.out_size, layer.in_size, layer.kernel, layer.swapped)


def stack(diffusers: str, original: str, blocks: int, *layers: Layer) -> Layers:
    """A list of numbered blocks that each have these layers."""
    for block in range(blocks):
        yield from under(f"{diffusers}.{block}", f"{original}.{block}", layers)


def same(names: str, out_size: Size, in_size: Size, kernel: tuple[int, ...] = ()) -> list[Layer]:
    """Layers of one size whose names are the same in both namings."""
    return [Layer(name, name, out_size, in_size, kernel) for name in names.split()]


def embedder(diffusers: str, original: str, width: int, in_size: Size, ends: str = "0 2") -> Layers:
    """A two-layer MLP. `ends` are the original names of its layers."""
    first, second = ends.split()
    yield Layer(f"{diffusers}.linear_1", f"{original}.{first}", width, in_size)
    yield Layer(f"{diffusers}.linear_2", f"{original}.{second}", width, width)


def cross_attention_block(width: int, context: int, inner: int) -> list[Layer]:
    return [
        *same("attn1.to_q attn1.to_k attn1.to_v attn1.to_out.0 attn2.to_q attn2.to_out.0", width, width),
        *same("attn2.to_k attn2.to_v", width, context),
        *same("ff.net.0.proj", inner, width),
        *same("ff.net.2", width, 4 * width),
    ]
