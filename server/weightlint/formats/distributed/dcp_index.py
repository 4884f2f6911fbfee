"""A `torch.distributed.checkpoint`'s `.metadata`: a pickle that says where each piece lies. It is never run."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from weightlint.formats import limits, rank_limits
from weightlint.formats.dtypes import ITEM_SIZES, MAX_ELEMENTS, are_sizes
from weightlint.formats.pickles.machine import Ended
from weightlint.formats.pickles.objects import Instance, as_key
from weightlint.formats.pickles.reading import Reading
from weightlint.formats.source import Fault, Source, corrupt, truncated

Shape = tuple[int, ...]


class Extent(NamedTuple):
    """Where a chunk's bytes are."""

    file: str
    start: int
    size: int
    #: By one of torch's stream extensions, such as zstd.
    is_transformed: bool


class Chunk(NamedTuple):
    corner: Shape
    shape: Shape
    extent: Extent


class Entry(NamedTuple):
    """A tensor, or any other value, which has no dtype and is one chunk."""

    name: str
    #: The keys that lead to it in the state dict that was saved.
    route: tuple[str | int, ...]
    dtype: str | None
    shape: Shape
    chunks: list[Chunk]


def _key(value: Any) -> Any:
    """`storage_data` has objects for keys. An Instance hashes by identity, which is safe."""
    return value if type(value) is Instance else as_key(value)


def read(source: Source) -> list[Entry]:
    """Raises a Fault, or reports one to the source."""
    reading = Reading(source)
    reading.key = _key
    source.file.seek(0)
    try:
        metadata = reading.load(source.file, source.size)
    except Ended:
        raise truncated("it ends within its list of tensors") from None
    except Fault as fault:
        raise rank_limits.DCP_OPCODES.exceeded() if fault.args == limits.OPCODES.exceeded().args else fault from None
    try:
        return _entries(metadata.state)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise corrupt("it is not the metadata of a `torch.distributed.checkpoint`") from None


def _entries(metadata: dict[str, Any]) -> list[Entry]:
    extents: dict[str, dict[Shape | None, Extent]] = defaultdict(dict)
    for index, stored in metadata["storage_data"].items():
        corner = index.state.get("offset")
        extents[_text(index.state["fqn"])][None if corner is None else _sizes(corner)] = _extent(stored.state)
    routes = metadata.get("planner_data")
    entries = []
    chunk_count = 0
    for name, described in metadata["state_dict_metadata"].items():
        route = _route(routes.get(name) if isinstance(routes, dict) else None) or (_text(name),)
        if described.type_name == "BytesStorageMetadata":
            entries.append(Entry(name, route, None, (), [Chunk((), (), extents[name][None])]))
            continue
        chunk_count += len(described.state["chunks"])  # One list may be referred to many times.
        rank_limits.PIECES.check(chunk_count)
        chunks = []
        for chunk in described.state["chunks"]:
            corner, shape = _sizes(chunk.state["offsets"]), _sizes(chunk.state["sizes"])
            if 0 not in shape:
                chunks.append(Chunk(corner, shape, extents[name][corner]))
        dtype = _dtype(described.state["properties"].state)
        entries.append(Entry(name, route, dtype, _sizes(described.state["size"]), chunks))
    return entries


def _extent(stored: dict[str, Any]) -> Extent:
    start, size = stored["offset"], stored["length"]
    if not are_sizes((start, size)):
        raise ValueError
    return Extent(_text(stored["relative_path"]), start, size, bool(stored.get("transform_descriptors")))


def _dtype(properties: Any) -> str:
    named = properties["dtype"] if isinstance(properties, dict) else properties[0]
    if named.name not in ITEM_SIZES:
        raise ValueError
    return str(named.name)


def _route(keys: Any) -> tuple[str | int, ...] | None:
    """None for what a custom planner keeps there."""
    if type(keys) is not tuple or len(keys) > limits.NESTING.most:
        return None
    return tuple(map(as_key, keys))


def _sizes(values: Any) -> Shape:
    if not are_sizes(values) or math.prod(values) >= MAX_ELEMENTS:
        raise ValueError
    return tuple(values)


def _text(value: Any) -> str:
    if type(value) is not str:
        raise TypeError
    return value
