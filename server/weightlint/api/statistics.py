"""`stats`: each tensor's range, mean and spread, and what an adapter has learned."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from weightlint import adapters
from weightlint.formats import coverage, data
from weightlint.formats.checkpoint import Tensor
from weightlint.records import Finding, serious
from weightlint.runtime.files import AnyPath
from weightlint.values import effect, sources, text
from weightlint.values.moments import Moments, measure
from weightlint.values.non_finite import findings as non_finite_findings
from weightlint.values.training import untrained
from weightlint.wording import counted, listed, quoted


@dataclass(frozen=True)
class TensorStatistics:
    name: str
    dtype: str
    shape: tuple[int, ...]
    #: These four cover the finite values, and are None where there is none. `std` is the population's.
    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    nan: int | None
    inf: int | None
    zeros: int | None
    #: Why the tensor cannot be read as numbers. All figures are then None.
    unread: str | None = None


@dataclass(frozen=True)
class Statistics:
    tensors: tuple[TensorStatistics, ...]
    findings: tuple[Finding, ...]
    #: An adapter's update to each module, where no filter is given.
    modules: tuple[effect.ModuleEffect, ...] | None = None


def stats(path: AnyPath, filter: str | None = None) -> Statistics:
    """Statistics for each tensor, or for those whose names match the glob `filter`."""
    with data.unchanging():
        checkpoint = sources.read(path)
        chosen = sources.matching(coverage.contents(checkpoint), filter)
        tensors = described(chosen, measure(chosen.values()))
        findings = [*serious(checkpoint.findings), *non_finite(tensors, checkpoint.path)]
        if filter or not adapters.modules(checkpoint):
            return Statistics(tensors, tuple(findings))
        return Statistics(tensors, (*findings, *untrained(checkpoint, math.inf)), effect.effects(checkpoint))


def described(
    tensors: Mapping[str, Tensor], measured: Mapping[Tensor, Moments | data.NoData]
) -> tuple[TensorStatistics, ...]:
    def one(name: str, tensor: Tensor) -> TensorStatistics:
        found = measured[tensor]
        if isinstance(found, data.NoData):
            return TensorStatistics(name, *tensor[:2], None, None, None, None, None, None, None, str(found))
        low, high, mean, std = found[:4] if found.finite else (None, None, None, None)
        return TensorStatistics(name, *tensor[:2], low, high, mean, std, found.nan, found.inf, found.zeros)

    return tuple(one(name, tensor) for name, tensor in tensors.items())


def non_finite(tensors: Sequence[TensorStatistics], path: str) -> list[Finding]:
    counts = {tensor.name: (tensor.nan or 0, tensor.inf or 0) for tensor in tensors}
    return non_finite_findings(counts, path)


def summary(tensors: Sequence[TensorStatistics]) -> list[str]:
    """What a table does not show at a glance."""
    reasons = {tensor.name: tensor.unread for tensor in tensors if tensor.unread}
    sentences = []
    if (read := len(tensors) - len(reasons)) and not any(tensor.nan or tensor.inf for tensor in tensors):
        which = f"{read:,} of {counted(len(tensors), 'tensor')}" if reasons else counted(read, "tensor")
        sentences.append(f"No NaN or infinity in {which}.")
    if blank := [quoted(tensor.name) for tensor in tensors if tensor.min == tensor.max == 0 and tensor.shape]:
        sentences.append(f"All zero: {listed(blank, 2)}.")
    return [*sentences, *text.unread_notes(reasons, "read as numbers")]
