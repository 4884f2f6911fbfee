"""DeepSpeed's ZeRO stages 1 to 3, as its `zero_to_fp32.py` joins them: the optimizer's fp32 copy of the weights."""

import bisect
import itertools
import math
import os
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from weightlint.formats import rank_limits
from weightlint.formats.boxes import boxes_between, view
from weightlint.formats.checkpoint import Branch, Checkpoint, Codec, Node, Piece, Pieces, Plain, Read, Sharding, Tensor
from weightlint.formats.distributed import joining
from weightlint.formats.distributed.recognition import ZERO_MODEL, ZERO_OPTIMIZER, model_parallel_file
from weightlint.formats.dtypes import MAX_ELEMENTS, are_sizes
from weightlint.formats.source import Disk, Fault
from weightlint.formats.tree import state_dict
from weightlint.wording import quoted

_MOMENTS = "The optimizer's moments are left out."
_NO_MASTERS = "It has no fp32 copy from ZeRO's optimizer, so these are the weights in the precision of training."
_Shapes = dict[str, tuple[int, ...]]


def read(folder: str, disk: Disk) -> Checkpoint:
    if name := model_parallel_file(disk.entries(folder)):
        fact = f"is split by tensor, pipeline or expert parallelism ({quoted(name)}), which weightlint does not join."
        raise Fault("unsupported-format", f"{fact} Use DeepSpeed's `ds_to_universal.py`, or name one file.")
    models, optimizers = _by_rank(ZERO_MODEL, folder, disk), _by_rank(ZERO_OPTIMIZER, folder, disk)
    files = [*models.values(), *optimizers.values()]
    findings = joining.findings_of(files)
    sizes = joining.sizes_of(files)
    if any(file.root is None for file in files):
        return joining.whole_checkpoint(folder, "deepspeed", None, Sharding("DeepSpeed"), sizes, findings)
    if not models:
        raise joining.lacks("its `model_states.pt`, which has the names and shapes")
    try:
        save = _Save(models, optimizers)
        root = save.weights()
    except (LookupError, TypeError, ValueError):
        raise joining.misjoined("it lacks entries that DeepSpeed writes, or they do not agree") from None
    if absent := save.absent_ranks():
        findings.append(joining.lacks_ranks(absent, save.ranks).finding(folder))
    whole = joining.whole_checkpoint(folder, "deepspeed", root, save.sharding(), sizes, findings)
    stated = {key: save.model.get(key) for key in ("global_steps", "ds_version")}
    return replace(whole, metadata={key: str(node.value) for key, node in stated.items() if isinstance(node, Plain)})


def _by_rank(pattern: re.Pattern[str], folder: str, disk: Disk) -> dict[int, Checkpoint]:
    matches = [match for match in map(pattern.fullmatch, disk.entries(folder)) if match]
    paths = {int(match["rank"] or 0): os.path.join(folder, match[0]) for match in matches}
    if len(paths) < len(matches):
        raise joining.misjoined("it has two files for one rank")
    ranks = sorted(paths)
    return dict(zip(ranks, joining.read_files([paths[rank] for rank in ranks], disk), strict=True))


class _Save:
    """Raises LookupError, TypeError or ValueError where the files are not as DeepSpeed writes them."""

    def __init__(self, models: Mapping[int, Checkpoint], optimizers: Mapping[int, Checkpoint]) -> None:
        self._models = {rank: _children(file.root) for rank, file in models.items()}
        self.model = next(iter(self._models.values()))
        states = {rank: _children(_children(file.root)["optimizer_state_dict"]) for rank, file in optimizers.items()}
        self._optimizers = {rank: state for rank, state in states.items() if "zero_stage" in state}
        self._optimizer = next(iter(self._optimizers.values()), {})
        self._is_stage_3 = any(os.path.basename(file.path).startswith("zero_") for file in models.values())
        self._pieces = 0
        if self._optimizer:
            counts = self._optimizer["partition_count"]
            self.ranks = max(_numbers(counts)) if isinstance(counts, Branch) else _number(counts)
        else:
            self.ranks = _number(self.model["dp_world_size"])
        rank_limits.RANKS.check(self.ranks)
        self._check_is_one_save()

    def _check_is_one_save(self) -> None:
        for key in "ds_autoep_layers", "autoep_layers":
            if self._is_stage_3 and isinstance(layers := self.model.get(key), Branch) and layers.children:
                fact = "has experts that are split by expert parallelism, which weightlint does not join."
                raise Fault("unsupported-format", f"{fact} Use DeepSpeed's `ds_to_universal.py`.")
        if (last := max([*self._models, *self._optimizers])) >= self.ranks:
            raise joining.misjoined(f"it was saved by {self.ranks:,} ranks, and has a file of rank {last:,}")
        if any(model.get("global_steps") != self.model.get("global_steps") for model in self._models.values()):
            raise joining.misjoined("its ranks were saved at different steps")
        if any(state["partition_count"] != self._optimizer["partition_count"] for state in self._optimizers.values()):
            raise joining.misjoined("its files were saved by jobs with different numbers of ranks")

    def sharding(self) -> Sharding:
        if not (self._optimizer or self._is_stage_3):
            return Sharding("DeepSpeed", self.ranks, caveat=_NO_MASTERS)
        stated = self._optimizer.get("zero_stage")
        digit = re.search(r"[123]", stated.text) if isinstance(stated, Plain) else None  # A number, or an enum.
        return Sharding(f"DeepSpeed ZeRO-{digit[0]}" if digit else "DeepSpeed ZeRO", self.ranks, caveat=_MOMENTS)

    def absent_ranks(self) -> list[int]:
        if self._is_stage_3:
            return [rank for rank in range(self.ranks) if rank not in self._optimizers or rank not in self._models]
        return [rank for rank in range(self.ranks) if self._optimizer and rank not in self._optimizers]

    def weights(self) -> Node:
        if not (self._optimizer or self._is_stage_3):
            return self.model["module"]
        buffer_names = set(map(_text, _children(self.model["buffer_names"]).values()))
        module = _children(self.model["module"])
        tensors = {str(name): _tensor(node) for name, node in module.items() if name in buffer_names}
        groups = list(map(_shapes, _children(self.model["param_shapes"]).values()))
        tensors.update(self._frozen())
        tensors.update(self._stage_3(groups) if self._is_stage_3 else self._stage_2(groups))
        tensors = {name: _in_float32(tensor) for name, tensor in tensors.items()}
        for name, original in _children(self.model.get("shared_params", state_dict({}))).items():
            if _text(original) in tensors:
                tensors[str(name)] = tensors[_text(original)]
        return state_dict(tensors)

    def _frozen(self) -> Iterator[tuple[str, Tensor]]:
        """The optimizer has no copy of these."""
        stated = self.model.get("frozen_param_shapes")
        if not isinstance(stated, Branch):
            return
        for name, shape in _shapes(stated).items():
            fragments = {
                rank: _tensor(_children(model["frozen_param_fragments"])[name]) for rank, model in self._models.items()
            }
            if self._is_stage_3:
                yield name, self._dealt(shape, {rank: _Flat([part]) for rank, part in fragments.items()}, 0)
            else:
                yield name, fragments[0]

    def _stage_2(self, groups: Sequence[_Shapes]) -> Iterator[tuple[str, Tensor]]:
        """Each group's parameters lie end to end, and that run is cut into one partition for each rank."""
        ranks = list(itertools.takewhile(self._optimizers.__contains__, range(self.ranks)))
        paddings = self._optimizer.get("param_alignment_paddings")
        for number, shapes in enumerate(groups):
            partitions = (_children(self._optimizers[rank]["single_partition_of_fp32_groups"]) for rank in ranks)
            flat = _Flat([_tensor(partition[number]) for partition in partitions])
            gaps = _numbers(paddings.children[number]) if isinstance(paddings, Branch) else [0] * len(shapes)
            start = 0
            for (name, shape), gap in zip(shapes.items(), gaps, strict=True):
                yield name, self._whole(flat.dtype, shape, flat.pieces(start, math.prod(shape), 0))
                start += math.prod(shape) + gap
            unit = 2 * self.ranks  # The run may be padded to a multiple of this.
            if len(ranks) == self.ranks and -(-start // unit) != -(-flat.size // unit):
                raise joining.misjoined(f"a group's parameters have {start:,} elements, and its ranks {flat.size:,}")

    def _stage_3(self, groups: Sequence[_Shapes]) -> Iterator[tuple[str, Tensor]]:
        """Each rank has an equal share of every parameter in turn."""
        flats = {}
        for rank, state in self._optimizers.items():
            flats[rank] = _Flat(list(map(_tensor, _children(state["fp32_flat_groups"]).values())))
        start = 0
        for shapes in groups:
            for name, shape in shapes.items():
                yield name, self._dealt(shape, flats, start)
                start += -(-math.prod(shape) // self.ranks)
        for flat in flats.values():
            if flat.size != start:
                raise joining.misjoined(f"each rank should have {start:,} elements, and one has {flat.size:,}")

    def _dealt(self, shape: tuple[int, ...], flats: Mapping[int, "_Flat"], start: int) -> Tensor:
        """A parameter whose shares begin at `start` on each rank. The last shares end in padding."""
        elements = math.prod(shape)
        share = -(-elements // self.ranks)
        pieces = []
        for rank, flat in flats.items():
            if flat.size < start + share:
                raise joining.misjoined(f"rank {rank} has fewer elements than its parameters need")
            pieces += flat.pieces(start, min(share, elements - rank * share), rank * share)
        return self._whole(next((flat.dtype for flat in flats.values()), "float32"), shape, pieces)

    def _whole(self, dtype: str, shape: tuple[int, ...], pieces: list[Piece]) -> Tensor:
        self._pieces += len(pieces) or self.ranks
        rank_limits.PIECES.check(self._pieces)
        if any(piece.tensor.dtype != dtype for piece in pieces):
            raise joining.misjoined("its ranks differ in dtype")
        return Tensor(dtype, shape, Pieces(dtype, (math.prod(shape),), tuple(pieces)))


class _Flat:
    """Flat tensors, end to end."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        if any(len(tensor.shape) != 1 or tensor.layout != "dense" for tensor in tensors):
            raise ValueError
        self._tensors = tensors
        self._starts = [0, *itertools.accumulate(tensor.elements for tensor in tensors)]
        self.size = self._starts[-1]
        self.dtype = tensors[0].dtype if tensors else "float32"

    def pieces(self, start: int, count: int, corner: int) -> list[Piece]:
        """So many elements from `start`, as pieces of a flat tensor in which they begin at `corner`."""
        pieces = []
        for number in range(bisect.bisect_right(self._starts, start) - 1, len(self._tensors)):
            offset = self._starts[number]
            if offset >= start + count:
                break
            first, last = max(start, offset), min(start + count, self._starts[number + 1])
            if first < last:
                part = view(self._tensors[number], (range(first - offset, last - offset),))
                pieces.append(Piece((corner + first - start,), part))
        return pieces


@dataclass(frozen=True)
class _Float32(Codec):
    """Its one part, cast."""

    @property
    def unit(self) -> int:
        return 1

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        import ml_dtypes
        import numpy

        (source,) = self.parts
        content = b"".join(read(view(source, box)) for box in boxes_between(source.shape, start, stop))
        with numpy.errstate(all="ignore"):
            values = numpy.frombuffer(content, getattr(ml_dtypes, source.dtype, source.dtype))
            numpy.frombuffer(into, numpy.float32)[:] = values


def _in_float32(tensor: Tensor) -> Tensor:
    if tensor.layout != "dense" or tensor.dtype not in ("float16", "bfloat16", "float64"):
        return tensor
    return Tensor("float32", tensor.shape, _Float32(tensor.shape, (tensor,)))


def _children(node: Node | None) -> Mapping[str | int, Node]:
    if not isinstance(node, Branch):
        raise TypeError
    return node.children


def _tensor(node: Node) -> Tensor:
    if not isinstance(node, Tensor):
        raise TypeError
    return node


def _text(node: Node) -> str:
    if not (isinstance(node, Plain) and isinstance(node.value, str)):
        raise TypeError
    return node.value


def _number(node: Node) -> int:
    if not (isinstance(node, Plain) and type(node.value) is int and node.value >= 0):
        raise TypeError
    return node.value


def _numbers(node: Node) -> list[int]:
    if isinstance(node, Plain) and node.content and node.content.dtype == "int64":  # A long list is one leaf.
        return [number for (number,) in struct.iter_unpack("<Q", next(node.content.storages()).inline)]
    return list(map(_number, _children(node).values()))


def _shapes(node: Node) -> _Shapes:
    shapes = {}
    for name, stated in _children(node).items():
        shape = tuple(_numbers(stated))
        if not are_sizes(shape) or math.prod(shape) >= MAX_ELEMENTS:
            raise joining.misjoined(f"the shape of {quoted(name)} is larger than any tensor's")
        shapes[str(name)] = shape
    return shapes
