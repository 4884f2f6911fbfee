"""Histograms, bars and lines, as places and ticks for the panels' one plot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from weightlint.ide.views import Tone
from weightlint.values.text import figure


@dataclass(frozen=True)
class Tick:
    at: float
    text: str


@dataclass(frozen=True)
class Point:
    """Places run from 0 to 1, rightwards and upwards."""

    x: float
    y: float
    tip: str
    key: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Plot:
    """Made by `histogram`, `bars` or `lines`."""

    title: str
    series: Sequence[Series]
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    #: None for lines.
    bar_width: float | None = None


@dataclass(frozen=True)
class Sample:
    """A value to plot. One that is not finite is drawn at the top, as an error."""

    #: Its place along the bottom, such as a layer's number.
    label: str
    value: float
    #: What its tip calls it and what a click hands over, where that is not the label.
    key: str | None = None
    tone: Tone | None = None


def histogram(
    title: str, edges: Sequence[float], counts: Sequence[int], *, log: bool = False, limit: float = math.inf
) -> Plot:
    """Bins of equal width, with one more edge than counts. Those that reach past `limit` stand out."""
    samples = [
        Sample(f"{figure(low)} to {figure(high)}", count, tone="warning" if count and high > limit else None)
        for (low, high), count in zip(pairwise(edges), counts, strict=True)
    ]
    drawn = bars(title, samples, log=log)
    ticks = _Axis(edges[0], edges[-1]).ticks() if samples else []
    whole = [tick for tick in drawn.y_ticks if not tick.text.startswith("0.")]
    return Plot(title, drawn.series, ticks, whole, 1 / max(len(samples), 1))


def bars(title: str, samples: Sequence[Sample], *, log: bool = False) -> Plot:
    places = [(index + 0.5) / len(samples) for index in range(len(samples))]
    axis = _Axis.spanning(samples, log)
    points = [axis.point(x, sample) for x, sample in zip(places, samples, strict=True)]
    ticks = _thinned([Tick(x, sample.label) for x, sample in zip(places, samples, strict=True)])
    return Plot(title, [Series("", points)], ticks, axis.ticks(), 0.8 / max(len(samples), 1))


def lines(title: str, series: Mapping[str, Sequence[Sample]], *, log: bool = False) -> Plot:
    """Samples of one label share a place. Places are in order of number, or else of first appearance."""
    samples = [sample for line in series.values() for sample in line]
    labels = list(dict.fromkeys(sample.label for sample in samples))
    if all(map(str.isdecimal, labels)):
        labels.sort(key=int)
    places = {label: (index + 0.5) / len(labels) for index, label in enumerate(labels)}
    axis = _Axis.spanning(samples, log)
    drawn = [
        Series(name, sorted((axis.point(places[sample.label], sample) for sample in line), key=lambda point: point.x))
        for name, line in series.items()
    ]
    return Plot(title, drawn, _thinned([Tick(x, label) for label, x in places.items()]), axis.ticks())


@dataclass(frozen=True)
class _Axis:
    #: Exponents of ten, where `log`.
    low: float
    high: float
    log: bool = False

    @staticmethod
    def spanning(samples: Sequence[Sample], log: bool) -> "_Axis":
        values = [sample.value for sample in samples if math.isfinite(sample.value)]
        if log and (exponents := [math.log10(value) for value in values if value > 0]):
            # The floor is below the least value, so that a count of one still has a bar.
            return _Axis(math.floor(min(exponents) - 0.01), math.ceil(max(exponents)), log=True)
        return _Axis(min([0, *values]), max([0, *values]))

    def point(self, x: float, sample: Sample) -> Point:
        key = sample.label if sample.key is None else sample.key
        if not math.isfinite(sample.value):
            return Point(x, 1, f"{key}: {sample.value}", key, "error")
        height = sample.value if not self.log else math.log10(sample.value) if sample.value > 0 else self.low
        return Point(x, self._place(height), f"{key}: {figure(sample.value)}", key, sample.tone)

    def ticks(self) -> list[Tick]:
        """About five, at round numbers."""
        rough = self.high / 6 - self.low / 6
        if not 1e-300 < rough < math.inf:
            return [Tick(0, figure(self.low))]
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough)
        step = max(step, 1) if self.log else step
        marks = [index * step for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return [Tick(self._place(mark), _brief(10 ** min(mark, 308) if self.log else mark)) for mark in marks]

    def _place(self, value: float) -> float:
        span = self.high / 2 - self.low / 2  # Halved, or float64's whole range would overflow.
        return round((value / 2 - self.low / 2) / span, 5) if span else 0


def _thinned(ticks: Sequence[Tick]) -> Sequence[Tick]:
    return ticks[:: len(ticks) // 13 + 1]


def _brief(value: float) -> str:
    """Short enough for an axis."""
    return f"{value / 1e6:.4g}M" if 1e6 <= abs(value) < 1e9 else f"{value:.3g}" if abs(value) >= 1e9 else figure(value)
