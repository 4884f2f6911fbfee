"""A whole file's values: statistics in the key tree, spread by layer, and an adapter's effect."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from weightlint import adapters
from weightlint.adapters.layout import places
from weightlint.api import statistics
from weightlint.formats import data
from weightlint.ide.panels import request
from weightlint.ide.panels.weights import key_page
from weightlint.ide.views import Cell, TreePage, TreeQuery
from weightlint.ide.views.layer_grids import Entry, LayerGrids, layer_grids
from weightlint.ide.views.plots import Plot, Sample, bars, lines
from weightlint.ide.views.tree import Column
from weightlint.records import Finding
from weightlint.runtime.cache import cached
from weightlint.values import effect as effects
from weightlint.values import layers, sources, text
from weightlint.values.moments import Moments, merged
from weightlint.values.survey import Survey, survey_of
from weightlint.values.text import figure
from weightlint.values.training import untrained
from weightlint.wording import counted, listed, printable, quoted

#: A plot has as many colors.
_MAX_LINES = 7
_MAX_PLOTS = 8
_MAX_POINTS = 200
_NON_FINITE = "NaN, inf"


@dataclass(frozen=True)
class SurveyStep:
    percentage: float
    message: str
    #: How many have been read. Each later request says so, since any worker may answer it.
    batches: int


@dataclass(frozen=True)
class ValuesOverview:
    sentences: Sequence[str]
    findings: Sequence[Finding]
    plots: Sequence[Plot]


@request
def advance(uri: str | Path, batches: int = 0) -> SurveyStep:
    """Reads one more batch of tensors. The other requests show what has been read so far."""
    survey = survey_of(os.fspath(uri), batches + 1)
    tensors = survey.tensors.values()
    done = sum(tensor in survey.measured for tensor in tensors)
    message = f"Read {done:,} of {counted(len(tensors), 'tensor')}"
    return SurveyStep(100 * survey.share_done, message, survey.batches_done)


@request
def tree(uri: str | Path, query: TreeQuery, batches: int = 0, narrow: bool = False) -> TreePage:
    """A `narrow` tree has room for the statistics alone, with fewer digits and the most telling first."""
    survey = survey_of(os.fspath(uri), batches)
    groups: dict[tuple[str, int], _Group] = {}

    def group(names: Sequence[str]) -> _Group:
        if (key := (names[0], len(names))) not in groups:
            groups[key] = _group(survey, names)
        return groups[key]

    def column(title: str, size: Callable[[Moments], float], spelled: Callable[[float], str]) -> Column:
        def total(names: Sequence[str]) -> str:
            moments, gap = group(names)
            if moments and gap is None:
                return spelled(size(moments))
            if moments and title == _NON_FINITE and size(moments):
                return f"≥ {spelled(size(moments))}"
            return gap or ""

        def order(name: str) -> float | None:
            moments = survey.moments(name)
            return size(moments) if moments and not math.isnan(size(moments)) else None

        return Column(title, 6 if narrow else 9, lambda name: total([name]), total, order, numeric=True)

    number = partial(figure, digits=2) if narrow else figure
    low = column("Min", lambda moments: moments.min, number)
    high = column("Max", lambda moments: moments.max, number)
    mean = column("Mean", lambda moments: moments.mean, number)
    std = column("Std", lambda moments: moments.std, number)
    zeros = column("Zeros", lambda moments: moments.zeros / (moments.total or 1), text.percent)
    broken = column(_NON_FINITE, lambda moments: moments.nan + moments.inf, "{:,}".format)
    columns = [broken, std, low, high, mean, zeros] if narrow else [low, high, mean, std, zeros, broken]
    page = key_page(uri, query, columns, lambda name: "error" if name in survey.broken else None, survey.broken, narrow)
    if unread := sum(isinstance(survey.measured.get(tensor), data.NoData) for tensor in survey.tensors.values()):
        note = f"{counted(unread, 'tensor')} cannot be read; a group with one has no figures"
        return replace(page, note=f"{page.note} · {note}" if page.note else note)
    return page


class _Group(NamedTuple):
    #: Of the tensors that were read.
    moments: Moments | None
    #: None if that is all of them. Else what stands for a figure: a dash, or nothing while some are yet to be read.
    gap: str | None


def _group(survey: Survey, names: Sequence[str]) -> _Group:
    results = [survey.measured.get(survey.tensors[name]) for name in names if name in survey.tensors]
    known = [result for result in results if isinstance(result, Moments)]
    moments = merged(known) if known else None
    if len(known) == len(results):
        return _Group(moments, None)
    return _Group(moments, "–" if any(isinstance(result, data.NoData) for result in results) else "")


@request
def overview(uri: str | Path, batches: int = 0) -> ValuesOverview:
    survey = survey_of(os.fspath(uri), batches)
    read = {name: tensor for name, tensor in survey.tensors.items() if tensor in survey.measured}
    tensors = statistics.described(read, survey.measured)
    stacks = layers.stacks(name for name in read if survey.moments(name))
    outliers = survey.outliers(stacks.values())
    sentences = statistics.summary(tensors)
    if unread := len(survey.tensors) - len(read):
        sentences.append(f"Not read yet: {counted(unread, 'tensor')}.")
    if outliers:
        odd = (f"{quoted(name)} (×{ratio:.2g})" for name, ratio in outliers.items())
        sentences.append(f"Far from the spread of the same module in other layers: {listed(odd)}.")
    plots = [plot for title, stack in stacks.items() for plot in _spread_by_layer(survey, title, stack, outliers)]
    plots.sort(key=lambda plot: not any(point.tone for series in plot.series for point in series.points))
    if not plots and (samples := [_sample(survey, name, "", {}) for name in read if survey.moments(name)]):
        runs = range(0, len(samples), _MAX_POINTS)[: _MAX_PLOTS + 1]
        plots = [bars("Standard deviation of each tensor", samples[at:][:_MAX_POINTS], log=True) for at in runs]
    if plots[_MAX_PLOTS:]:
        sentences.append("Not every tensor is plotted. The key tree's statistics cover them all.")
    return ValuesOverview(sentences, statistics.non_finite(tensors, survey.checkpoint.path), plots[:_MAX_PLOTS])


def _spread_by_layer(survey: Survey, title: str, stack: layers.Stack, outliers: Mapping[str, float]) -> Iterator[Plot]:
    """A line for each module, with those of like size in one plot. Of a layer's experts, the oddest is drawn."""

    def oddest(layer: int, names: Sequence[str]) -> Sample:
        samples = (_sample(survey, name, str(layer), outliers) for name in names)
        return max(samples, key=lambda sample: (math.isnan(sample.value), sample.tone is not None))

    sizes = {
        label: survey.tensors[module[min(module)][0]].elements
        for label, module in stack.items()
        if 1 < len(module) <= _MAX_POINTS
    }
    labels = sorted(sizes, key=lambda label: -sizes[label])
    for at in range(0, len(labels), _MAX_LINES):
        series = {printable(label): list(starmap(oddest, stack[label].items())) for label in labels[at:][:_MAX_LINES]}
        alone = f": {next(iter(series))}" if len(series) == 1 else ""  # One line has no legend.
        yield lines(f"Standard deviation along {printable(title) or 'the layers'}{alone}", series, log=True)


def _sample(survey: Survey, name: str, label: str, outliers: Mapping[str, float]) -> Sample:
    moments = survey.moments(name)
    spread = 0.0
    if moments and moments.total:
        spread = moments.std if moments.finite == moments.total else math.nan
    return Sample(label, spread, name, "warning" if name in outliers else None)


@dataclass(frozen=True)
class EffectView:
    summary: str
    findings: Sequence[Finding]
    grids: LayerGrids
    #: The singular values of the chosen module, or else of the one with the largest update.
    spectrum: Plot | None


@request
def effect(uri: str | Path, module: str | None = None) -> EffectView:
    measured, entries, findings = _effect(os.fspath(uri))
    drawable = [update for update in measured if any(update.singular_values)]
    chosen = max(drawable, key=lambda update: (update.name == module, effects.by_size(update)), default=None)
    grids = layer_grids(entries, figure)
    return EffectView(effects.summary(measured), findings, grids, _spectrum(chosen) if chosen else None)


@cached(size=2)
def _effect(path: str) -> tuple[Sequence[effects.ModuleEffect], list[Entry], list[Finding]]:
    with data.unchanging():
        checkpoint = sources.read(path)
        measured, findings = effects.effects(checkpoint), untrained(checkpoint, math.inf)
    entries = []
    for place, update in zip(places(adapters.modules(checkpoint)), measured, strict=True):
        if update.norm is None:
            continue
        size = effects.by_size(update)
        tip = f"{update.name}: norm {figure(update.norm)}, rank used {effects.rank_text(update)}"
        if size == math.inf:
            cell = Cell("✕", tone="error", tip=tip, key=update.name)
        else:
            mark = "" if update.used_rank is None else str(update.used_rank)
            cell = Cell(mark, tone=None if size else "muted", tip=tip, key=update.name)
        entries.append(Entry(place.stack, place.layer, place.block, size, cell))
    return measured, entries, findings


def _spectrum(module: effects.ModuleEffect) -> Plot:
    samples = [
        Sample(str(number), value, f"Singular value {number}", "muted" if number > (module.used_rank or 0) else None)
        for number, value in enumerate(module.singular_values, 1)
    ]
    return bars(f"Singular values of {printable(module.name)} ({effects.rank_text(module)} used)", samples)
