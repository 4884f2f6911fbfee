"""Putting a tensor's pieces together, a run of elements at a time."""

from collections.abc import Iterator

from weightlint.formats.boxes import Box, boxes_between, is_row_major, view
from weightlint.formats.checkpoint import Piece, Pieces, Read, Tensor
from weightlint.formats.dtypes import ITEM_SIZES


def assemble(whole: Pieces, read: Read, start: int, into: memoryview) -> bool:
    """Fills `into` with the whole's elements from `start` on. False if no piece holds some of them."""
    width = ITEM_SIZES[whole.dtype]
    for box in boxes_between(whole.shape, start, start + len(into) // width):
        target = Tensor(whole.dtype, tuple(map(len, box)))
        overlaps = list(_overlaps(whole.pieces, box))
        if sum(part.elements for part, _ in overlaps) != target.elements:
            return False
        for part, place in overlaps:
            _copy(part, view(target, place), read, into)
        into = into[target.elements * width :]
    return True


def _overlaps(pieces: tuple[Piece, ...], box: Box) -> Iterator[tuple[Tensor, Box]]:
    """What each piece has of a box, and where in the box that belongs."""
    for piece in pieces:
        in_piece, in_box = [], []
        for taken, corner, size in zip(box, piece.corner, piece.tensor.shape, strict=True):
            low, high = max(taken.start, corner), min(taken.stop, corner + size)
            if low >= high:
                break
            in_piece.append(range(low - corner, high - corner))
            in_box.append(range(low - taken.start, high - taken.start))
        else:
            yield view(piece.tensor, tuple(in_piece)), tuple(in_box)


def _copy(part: Tensor, place: Tensor, read: Read, into: memoryview) -> None:
    """`place` says where in `into` the part's elements go."""
    width = ITEM_SIZES[place.dtype]
    if is_row_major(place):
        read(part, into[place.offset * width :])
        return
    import numpy

    element = numpy.dtype(f"u{width}" if width <= 8 else f"V{width}")
    strides = [stride * width for stride in place.strides or ()]
    target = numpy.ndarray(place.shape, element, into, place.offset * width, strides)
    target[...] = numpy.ndarray(part.shape, element, read(part))
