"""Inlay hints: what a load gives, and how much of a model it fills."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from weightlint import formats
from weightlint.code.results import Analysis, Span
from weightlint.formats.checkpoint import Tensor
from weightlint.ide.code.scene import Scene
from weightlint.runtime.cache import cached
from weightlint.wording import counted, printable, short_dtype

#: A helper function has one answer for each caller.
_MAX_ANSWERS = 2


class Hint(NamedTuple):
    offset: int
    label: str
    tooltip: str


def hints(scene: Scene, start: int, end: int, loads: bool, state_dicts: bool) -> list[Hint]:
    answers: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for analysis in scene.analyses():
        for span, label, tooltip in [*(_loads(analysis) if loads else ()), *(_counts(analysis) if state_dicts else ())]:
            if scene.touches(span, start, end):
                answers[span.end].setdefault(label, tooltip)
    return [Hint(offset, _joined(list(found)), "\n".join(found.values())) for offset, found in sorted(answers.items())]


def tensor_summary(tensors: Iterable[Tensor]) -> str:
    """`291 tensors · bf16`. A dtype with under a hundredth of the elements, such as a step counter's, is left out."""
    count, elements = 0, Counter[str]()
    for tensor in tensors:
        count += 1
        elements[tensor.dtype] += tensor.elements
    dtypes = [short_dtype(name) for name, size in elements.most_common(3) if 100 * size >= elements.total()]
    return " · ".join(filter(None, [counted(count, "tensor"), ", ".join(dtypes)]))


def _loads(analysis: Analysis) -> Iterator[tuple[Span, str, str]]:
    for load in analysis.loads:
        if load.path and (summary := _file_summary(load.path)):
            yield load.span, summary, printable(load.path)


def _counts(analysis: Analysis) -> Iterator[tuple[Span, str, str]]:
    for span, loaded, total in analysis.counts:
        yield (
            span,
            f"loads {loaded:,} of {total:,}",
            f"{loaded:,} of the model's {counted(total, 'tensor')} get a value",
        )


@cached(64)
def _file_summary(path: str) -> str | None:
    tensors = formats.read(Path(path)).tensors
    return tensor_summary(tensors.values()) if tensors else None


def _joined(labels: list[str]) -> str:
    return " | ".join(labels[:_MAX_ANSWERS] + ["…"] * (len(labels) > _MAX_ANSWERS))
