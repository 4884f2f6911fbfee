"""A whole file's statistics, taken a batch at a time so that they can be shown as they come."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from statistics import median

from weightlint.formats import coverage, data
from weightlint.formats.checkpoint import Tensor
from weightlint.runtime.cache import cached
from weightlint.values import layers, memory, sources
from weightlint.values.moments import Moments, measure

#: About a third of a second's work, where each tensor costs as much as so many elements besides its own.
_BATCH, _EACH_TENSOR = 2**28, 2**15
#: A tensor stands out where its spread is this many times its peers' median, or as many times less.
OUTLIER = 5
_FEWEST_PEERS = 4


class Survey:
    def __init__(self, path: str) -> None:
        self.checkpoint = sources.read(path)
        self.tensors = coverage.contents(self.checkpoint)
        self.measured: dict[Tensor, Moments | data.NoData] = {}
        #: The names found so far to hold NaN or infinity.
        self.broken: frozenset[str] = frozenset()
        self._waiting = deque(_batches(dict.fromkeys(self.tensors.values())))
        self.batches_done = 0

    @property
    def share_done(self) -> float:
        return self.batches_done / (self.batches_done + len(self._waiting)) if self._waiting else 1

    def catch_up(self) -> None:
        """Take in what another process has measured. No values are read."""
        while self._waiting and (found := memory.recalled(Moments, self._waiting[0])):
            self._take(found)

    def advance(self) -> None:
        if self._waiting:
            self._take(memory.remembered(Moments, self._waiting[0], measure))

    def _take(self, batch: Mapping[Tensor, Moments | data.NoData]) -> None:
        self._waiting.popleft()
        self.batches_done += 1
        self.measured.update(batch)
        broken = {tensor for tensor, found in batch.items() if isinstance(found, Moments) and found.nan + found.inf}
        if broken:
            self.broken |= {name for name, tensor in self.tensors.items() if tensor in broken}

    def moments(self, name: str) -> Moments | None:
        """None for a name that is no tensor, is not read yet, or cannot be read."""
        tensor = self.tensors.get(name)
        found = self.measured.get(tensor) if tensor else None
        return found if isinstance(found, Moments) else None

    def outliers(self, stacks: Iterable[layers.Stack]) -> dict[str, float]:
        """Each one's spread over the median of the same module in other layers, the furthest first."""
        ratios: dict[str, float] = {}
        for module in (module for stack in stacks for module in stack.values()):
            peers = {name: self.moments(name) for names in module.values() for name in names}
            spreads = {name: found.std for name, found in peers.items() if found and found.finite > 1}
            if len(spreads) >= _FEWEST_PEERS and (usual := median(spreads.values())):
                ratios |= {name: spread / usual for name, spread in spreads.items()}
        odd = [(name, ratio) for name, ratio in ratios.items() if not 1 / OUTLIER < ratio < OUTLIER]
        return dict(sorted(odd, key=lambda pair: -max(pair[1], 1 / pair[1]) if pair[1] else -math.inf))


def survey_of(path: str, batches: int) -> Survey:
    """With at least so many batches read. Those that another process could not store are read again."""
    with data.unchanging():
        survey = _survey(path)
        survey.catch_up()
        while survey.batches_done < batches and survey.share_done < 1:
            survey.advance()
    return survey


@cached(size=4)
def _survey(path: str) -> Survey:
    return Survey(path)


def _batches(tensors: Iterable[Tensor]) -> Iterator[list[Tensor]]:
    batch, cost = [], 0
    for tensor in tensors:
        batch.append(tensor)
        if (cost := cost + tensor.elements + _EACH_TENSOR) >= _BATCH:
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch
