"""The geometry of a tensor's parts. A part is itself a Tensor, so a large tensor is read as a series of small ones."""

import math
from collections.abc import Iterator, Sequence

from weightlint.formats.checkpoint import Tensor

#: The positions taken along each axis.
Box = tuple[range, ...]


def strides_of(tensor: Tensor) -> tuple[int, ...]:
    return tensor.strides or tuple(math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape)))


def is_row_major(tensor: Tensor) -> bool:
    expected = 1
    if tensor.strides:
        for size, stride in zip(reversed(tensor.shape), reversed(tensor.strides), strict=True):
            if size > 1 and stride != expected:
                return False
            expected *= size
    return True


def view(tensor: Tensor, box: Box) -> Tensor:
    """The part of a tensor at these positions. Steps must be positive."""
    strides = strides_of(tensor)
    offset = tensor.offset + sum(taken.start * stride for taken, stride in zip(box, strides, strict=True))
    steps = tuple(taken.step * stride for taken, stride in zip(box, strides, strict=True))
    return tensor._replace(shape=tuple(map(len, box)), offset=offset, strides=steps)


def boxes(shape: Sequence[int], elements: int) -> Iterator[Box]:
    """Parts of at most so many elements that, one after another, give a shape's elements in row-major order."""
    whole = tuple(map(range, shape))
    if math.prod(shape) <= elements:
        yield whole
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= elements)
    step = elements // math.prod(shape[axis + 1 :])
    spans = [math.prod(shape[outer + 1 : axis]) for outer in range(axis)]
    for row in range(math.prod(shape[:axis])):  # Not itertools.product, which would list each range first.
        corner = [row // span % size for span, size in zip(spans, shape, strict=False)]
        for start in range(0, shape[axis], step):
            yield (*(range(at, at + 1) for at in corner), whole[axis][start : start + step], *whole[axis + 1 :])


def boxes_between(shape: Sequence[int], start: int, stop: int) -> Iterator[Box]:
    """The few parts that, one after another, give a shape's elements from `start` to `stop` in row-major order."""
    if not shape:
        yield ()
        return
    row_size = math.prod(shape[1:])
    while start < stop:
        row, skipped = divmod(start, row_size)
        whole_rows = (stop - start) // row_size
        if whole_rows and not skipped:
            yield (range(row, row + whole_rows), *map(range, shape[1:]))
            start += whole_rows * row_size
        else:
            end = min(skipped + stop - start, row_size)
            for inner in boxes_between(shape[1:], skipped, end):
                yield (range(row, row + 1), *inner)
            start += end - skipped
