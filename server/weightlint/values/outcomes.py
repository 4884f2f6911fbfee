"""What becomes of each name when two checkpoints' contents are compared."""

import filecmp
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from weightlint.formats import coverage, data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.folder import side_files
from weightlint.formats.quantization.layers import quantized_layers
from weightlint.runtime import files
from weightlint.values import sources
from weightlint.values.changes import Distance, compare
from weightlint.values.memory import remembered

Pair = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Outcomes:
    old: Mapping[str, Tensor]
    new: Mapping[str, Tensor]
    #: The names that have one shape on both sides.
    pairs: Mapping[str, Pair]
    distances: Mapping[str, Distance]
    #: With the reason for each.
    unread: Mapping[str, str]

    @cached_property
    def same(self) -> list[str]:
        return [name for name, distance in self.distances.items() if not distance.changed]

    @cached_property
    def changed(self) -> list[str]:
        return [name for name, distance in self.distances.items() if distance.changed]

    @cached_property
    def added(self) -> tuple[str, ...]:
        return tuple(name for name in self.new if name not in self.old and name not in self.unread)

    @cached_property
    def removed(self) -> tuple[str, ...]:
        return tuple(name for name in self.old if name not in self.new and name not in self.unread)

    @cached_property
    def reshaped(self) -> tuple[str, ...]:
        shared = (name for name in self.new if name in self.old)
        return tuple(name for name in shared if name not in self.pairs and name not in self.unread)

    @property
    def all_same(self) -> bool:
        """Counted from what was proved, so that a name which no other list has cannot pass."""
        return 0 < len(self.same) == len(self.old) == len(self.new)


def outcomes_of(
    whole_old: Mapping[str, Tensor], whole_new: Mapping[str, Tensor], glob: str | None, remember: bool
) -> Outcomes:
    """For the names that match the glob."""
    old, new = sources.matching(whole_old, glob), sources.matching(whole_new, glob)
    all_pairs = {
        name: (whole_old[name], tensor)
        for name, tensor in whole_new.items()
        if name in whole_old and whole_old[name].shape == tensor.shape
    }
    pairs = {name: pair for name, pair in all_pairs.items() if name in new}
    # Equal codes are equal weights only if their scales are equal too, whether or not the glob takes those.
    layers = {layer.codes_name: layer.names for layer in quantized_layers(whole_new) if layer.codes_name in pairs}
    wanted = [*pairs.values()]
    for names in layers.values():
        wanted += [all_pairs[name] for name in names if name in all_pairs and name not in pairs]
    results = remembered(Distance, wanted, compare) if remember else compare(wanted)

    distances: dict[str, Distance] = {}
    unread: dict[str, str] = {}
    for name, pair in pairs.items():
        result = results[pair]
        if isinstance(result, Distance) and not result.changed and name in layers:
            result = _of_layer([results[all_pairs[part]] if part in all_pairs else None for part in layers[name]])
        if isinstance(result, Distance):
            distances[name] = result
        else:
            unread[name] = str(result)
    for name in dict.fromkeys([*new, *old]):
        if name not in pairs and (reason := _why_unpaired(name, old.get(name), new.get(name))):
            unread[name] = reason
    return Outcomes(old, new, pairs, distances, unread)


def _of_layer(parts: list[Distance | data.NoData | None]) -> Distance | data.NoData:
    """None stands for a part that the other side lacks."""
    for part in parts:
        if isinstance(part, data.NoData):
            return part
        if part is None or part.changed:
            return Distance(opaque=True)
    return Distance()


def _why_unpaired(name: str, old: Tensor | None, new: Tensor | None) -> str | None:
    """None where the name was simply added, removed or reshaped."""
    if name.startswith(coverage.UNNAMED):
        return "stored outside the state dict, with no match on the other side"
    if old and new and (old.layout == "packed") != (new.layout == "packed"):
        return coverage.why_unread(old) or coverage.why_unread(new)
    return None


def differing_side_files(first: Checkpoint, second: Checkpoint) -> dict[str, str]:
    """The weight files that two model folders hold beside their models, unless they are equal byte for byte."""
    differing = {}
    for name in dict.fromkeys([*side_files(first), *side_files(second)]):
        paths = [os.path.join(side.path, name) for side in (first, second)]
        if not (all(map(files.is_file, paths)) and filecmp.cmp(paths[0], paths[1], shallow=False)):
            differing[name] = "a weight file beside the model, which is not the same on both sides"
    return differing
