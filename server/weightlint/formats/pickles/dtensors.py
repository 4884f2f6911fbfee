"""Which part of its whole a pickled DTensor holds. What makes no sense raises one of `NONSENSE`."""

import math
from itertools import islice
from typing import Any, NamedTuple

from weightlint.formats import rank_limits
from weightlint.formats.dtypes import are_sizes
from weightlint.formats.pickles.objects import Instance, Stored, View

NONSENSE = (AttributeError, LookupError, TypeError, ValueError)
#: Only a strided placement cuts a rank's share into several runs, and then into a few.
_MOST_RUNS = 4096


class Mesh(NamedTuple):
    shape: tuple[int, ...]
    #: Of the rank that saved the file.
    coordinate: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        """As `init_device_mesh` numbers them."""
        rank = 0
        for size, position in zip(self.shape, self.coordinate, strict=True):
            rank = rank * size + position
        return rank


def attributes_of(state: Any) -> dict[str, Any]:
    """A class with slots has a pair of dicts for its state."""
    attributes: dict[str, Any] = state[1] if type(state) is tuple else state
    return attributes


def steps_for(state: dict[str, Any]) -> int:
    """About how many opcodes' time it takes to place a DTensor, since a pickle can ask for that again and again."""
    placements = state["_spec"].attributes["placements"][:64]
    runs = math.prod(_split_factor(placement) for placement in placements if placement.type_name == "_StridedShard")
    return 10 * (len(placements) + min(runs, _MOST_RUNS)) * (1 + len(state["_local_tensor"].shape))


def mesh_of(state: dict[str, Any]) -> Mesh:
    mesh = state["_spec"].attributes["mesh"].attributes
    if "_layout" not in mesh:
        shape = mesh["mesh"].shape
    elif "axes" in (layout := mesh["_layout"].attributes):
        shape = tuple(_axis_size(axis.attributes["shape"]) for axis in layout["axes"][:64])
    else:
        shape = tuple(map(_axis_size, layout["shape"][:64]))
    coordinate = mesh["_coordinate_on_dim"]
    if not (are_sizes(shape) and are_sizes(coordinate) and math.prod(shape) <= rank_limits.RANKS.most):
        raise ValueError
    if any(position >= size for position, size in zip(coordinate, shape, strict=True)):
        raise ValueError
    return Mesh(shape, tuple(coordinate))


def _axis_size(sizes: Any) -> int:
    """An axis that was flattened from several has the size of each."""
    sizes = (sizes,) if type(sizes) is int else sizes
    if not are_sizes(sizes):
        raise ValueError
    return int(math.prod(sizes))


def bookkeeping(state: dict[str, Any]) -> list[Stored]:
    """The storages of the tensors in which a mesh, and those that it is cut from or flattened to, list their ranks."""
    mesh = state["_spec"].attributes["mesh"]
    root = mesh.attributes.get("_root_mesh") or mesh
    flattened = islice(root.attributes.get("_flatten_mapping", {}).values(), 8)
    listings = [other.attributes.get(key) for other in (mesh, root, *flattened) for key in ("mesh", "_rank_map")]
    return [listing.stored for listing in listings if type(listing) is View and listing.stored]


def pieces_of(whole: View, state: dict[str, Any], mesh: Mesh) -> tuple[tuple[tuple[int, ...], View], ...]:
    """Each run of the local tensor, with its corner in the whole."""
    local, spec = state["_local_tensor"], state["_spec"].attributes
    if type(local) is not View or (local.layout, local.dtype) != ("dense", whole.dtype) or local.strides is None:
        raise ValueError
    _require_usual_order(spec)
    runs = [[range(size)] for size in whole.shape]
    for placement, ranks, position in zip(spec["placements"], mesh.shape, mesh.coordinate, strict=True):
        if placement.type_name != "Replicate":
            axis = placement.attributes["dim"]
            runs[axis] = _share(runs[axis], _split_factor(placement), ranks, position)
    if tuple(sum(map(len, own)) for own in runs) != local.shape or math.prod(map(len, runs)) > _MOST_RUNS:
        raise ValueError
    pieces: list[tuple[tuple[int, ...], View]] = [((), local._replace(shape=()))]
    for own, stride in zip(runs, local.strides, strict=True):
        pieces = [longer for corner, part in pieces for longer in _along(corner, part, own, stride)]
    return tuple(pieces)


def _along(corner: tuple[int, ...], part: View, runs: list[range], stride: int) -> list[tuple[tuple[int, ...], View]]:
    """A piece for each run along one more axis."""
    pieces = []
    offset = part.offset
    for run in runs:
        pieces.append(((*corner, run.start), part._replace(shape=(*part.shape, len(run)), offset=offset)))
        offset += len(run) * stride
    return pieces


def _require_usual_order(spec: dict[str | int, Any]) -> None:
    """The mesh's axes cut from left to right. A strided placement states any other order by itself."""
    if any(placement.type_name == "_StridedShard" for placement in spec["placements"][:64]):
        return
    for entry in (spec.get("shard_order") or ())[:64]:
        mesh_axes = entry.arguments[1]
        if not are_sizes(mesh_axes) or list(mesh_axes) != sorted(mesh_axes):
            raise ValueError


def _split_factor(placement: Instance) -> int:
    """A `Partial` placement holds a term of a sum, which is no piece."""
    factor = {"Shard": 1, "_StridedShard": placement.attributes.get("split_factor")}[placement.type_name]
    if type(factor) is not int or not 0 < factor <= _MOST_RUNS:
        raise ValueError
    return factor


def _share(runs: list[range], split_factor: int, ranks: int, position: int) -> list[range]:
    """A rank's positions among those in `runs`: its chunk of each of `split_factor` chunks."""
    if len(runs) * split_factor > _MOST_RUNS:
        raise ValueError
    everything = range(sum(map(len, runs)))
    share = []
    for outer in range(split_factor):
        taken = _chunk(_chunk(everything, split_factor, outer), ranks, position)
        passed = 0
        for run in runs:
            if part := run[max(taken.start - passed, 0) : max(taken.stop - passed, 0)]:
                share.append(part)
            passed += len(run)
    return share


def _chunk(positions: range, count: int, number: int) -> range:
    """As `torch.chunk` cuts: the last chunks may be short or empty."""
    size = -(-len(positions) // count)
    return positions[number * size : (number + 1) * size]
