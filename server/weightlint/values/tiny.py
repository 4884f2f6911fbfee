"""Tiny tensors as the rows of one array, since a numpy call for each would cost far more than its arithmetic."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from weightlint.formats import data
from weightlint.formats.coverage import why_unread
from weightlint.runtime import progress
from weightlint.values import numbers
from weightlint.values.numbers import Array
from weightlint.values.sweep import Subject

TINY = 2**12
#: In float64, their squares can neither overflow nor vanish.
_DTYPES = frozenset(("bfloat16", "float16", "float32"))
_ELEMENTS, _ROWS = 2**17, 2**12


def stacked(title: str, subjects: Iterable[Subject]) -> Iterator[tuple[list[Subject], list[Array]]]:
    """Batches of tiny subjects, with a float64 array for each side. All that is not plain and finite is left out."""
    groups = defaultdict(list)
    for subject in subjects:
        if any(map(why_unread, subject)):
            continue
        elements, dtypes = subject[0].elements, tuple(tensor.value_dtype for tensor in subject)
        if 0 < elements <= TINY and _DTYPES.issuperset(dtypes):
            groups[elements, dtypes].append(subject)
    total, done = sum(map(len, groups.values())), 0
    with data.Reader() as reader:
        for members in groups.values():
            rows = min(_ELEMENTS // members[0][0].elements, _ROWS)
            for at in range(0, len(members), rows):
                batch = members[at : at + rows]
                try:
                    sides = [_rows(reader, side) for side in zip(*batch, strict=True)]
                except data.NoData:
                    continue
                finite = np.all([np.isfinite(side).all(axis=1) for side in sides], axis=0)
                yield list(compress(batch, finite)), [side[finite].astype(np.float64) for side in sides]
                progress.report(title, done := done + len(batch), total)


def _rows(reader: data.Reader, tensors: Subject) -> Array:
    content = memoryview(b"".join(map(reader.read, tensors)))
    return numbers.decode(content, tensors[0].value_dtype).reshape(len(tensors), -1)
