"""Measurements kept on disk, so that a panel's requests share them whichever worker answers."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.runtime import files, store
from weightlint.values.sweep import Subject

S = TypeVar("S", Tensor, Subject)
R = TypeVar("R", bound=tuple[float, ...])


def recalled(record: type[R], subjects: Sequence[S]) -> dict[S, R | data.NoData] | None:
    return _load(record, subjects, _key(record, subjects))


def remembered(
    record: type[R],
    subjects: Sequence[S],
    work: Callable[[Sequence[S]], dict[S, R | data.NoData]],
    options: object = None,
) -> dict[S, R | data.NoData]:
    """What `work` gives, or gave while the files were as they are now. `options` is what else it depends on."""
    key = _key(record, subjects, options)
    if (found := _load(record, subjects, key)) is None:
        found = work(subjects)
        store.save(key, json.dumps([found[subject] for subject in subjects], default=str).encode())
    return found


def _key(record: type, subjects: Sequence[S], options: object = None) -> object:
    tensors = (tensor for subject in subjects for tensor in ([subject] if isinstance(subject, Tensor) else subject))
    paths = data.files_of(tensors)
    return record.__name__, subjects, options, list(map(files.stamp, paths))


def _load(record: type[R], subjects: Sequence[S], key: object) -> dict[S, R | data.NoData] | None:
    if (saved := store.load(key)) is None:
        return None
    results = (data.NoData(item) if isinstance(item, str) else record(*item) for item in json.loads(saved))
    return dict(zip(subjects, results, strict=True))
