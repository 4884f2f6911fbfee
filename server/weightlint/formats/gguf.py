"""GGUF: metadata, a record for each tensor, then the data. Long arrays are stepped over."""

import json
import math
import struct
from typing import Any

from weightlint.formats import limits
from weightlint.formats.checkpoint import Checkpoint, Storage, Tensor
from weightlint.formats.dtypes import ITEM_SIZES, MAX_ELEMENTS, MAX_RANK
from weightlint.formats.quantization.codecs import GgufBlocks
from weightlint.formats.source import Fault, Source, corrupt, lacking, truncated
from weightlint.formats.tree import state_dict
from weightlint.runtime import progress
from weightlint.wording import counted, quoted

PLAIN_TYPES = {
    0: "float32",
    1: "float16",
    24: "int8",
    25: "int16",
    26: "int32",
    27: "int64",
    28: "float64",
    30: "bfloat16",
}
#: Name, and the elements and bytes of one block.
BLOCK_TYPES = {
    2: ("Q4_0", 32, 18),
    3: ("Q4_1", 32, 20),
    6: ("Q5_0", 32, 22),
    7: ("Q5_1", 32, 24),
    8: ("Q8_0", 32, 34),
    9: ("Q8_1", 32, 40),
    10: ("Q2_K", 256, 84),
    11: ("Q3_K", 256, 110),
    12: ("Q4_K", 256, 144),
    13: ("Q5_K", 256, 176),
    14: ("Q6_K", 256, 210),
    15: ("Q8_K", 256, 292),
    16: ("IQ2_XXS", 256, 66),
    17: ("IQ2_XS", 256, 74),
    18: ("IQ3_XXS", 256, 98),
    19: ("IQ1_S", 256, 50),
    20: ("IQ4_NL", 32, 18),
    21: ("IQ3_S", 256, 110),
    22: ("IQ2_S", 256, 82),
    23: ("IQ4_XS", 256, 136),
    29: ("IQ1_M", 256, 56),
    34: ("TQ1_0", 256, 54),
    35: ("TQ2_0", 256, 66),
    39: ("MXFP4", 32, 17),
    40: ("NVFP4", 64, 36),
    41: ("Q1_0", 128, 18),
}
#: The gguf package has no dequantizer for these.
_UNREAD_TYPES = ("Q8_1", "Q8_K", "Q1_0")
#: The `struct` code of each type of metadata value.
VALUE_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
STRING, ARRAY = 8, 9
_SHOWN_ITEMS = 16
#: An array under these keys has an item for each layer, and is kept whole.
_BY_LAYER = (".attention.head_count", ".attention.head_count_kv", ".attention.sliding_window_pattern")
_MOST_LAYERS = 1024
_KEPT_BYTES = 2**20
_DEFAULT_ALIGNMENT = 32


def read(source: Source) -> Checkpoint:
    header = _Header(source)
    version, tensor_count, pair_count = header.numbers("IQQ")
    if version not in (2, 3):
        fact = f"says that it is GGUF version {version:,}, and only 2 and 3 are in use."
        raise Fault("corrupt", f"{fact} Download it again, or convert the model with a current llama.cpp.")
    limits.GGUF_ENTRIES.check(max(tensor_count, pair_count))
    values: dict[str, Any] = {}
    abridged = {}
    records = []
    try:
        for _ in range(pair_count):
            key = header.string()
            start, abridgements = header.position, header.abridgements
            header.shown_items = _MOST_LAYERS if key.endswith(_BY_LAYER) else _SHOWN_ITEMS
            values[key] = header.value(*header.numbers("I"))
            if header.abridgements > abridgements:
                abridged[key] = Storage(source.location, start, header.position - start, big_endian=header.big_endian)
        for _ in range(tensor_count):
            records.append(header.record())
    except Fault as fault:
        if not values or fault.code == "limit-exceeded":
            raise
        source.report(fault)
    alignment = values.get("general.alignment", _DEFAULT_ALIGNMENT)
    if type(alignment) is not int or alignment <= 0:
        raise corrupt("its `general.alignment` is not a positive number")
    data_start = source.size if source.faults else -(-header.position // alignment) * alignment
    tensors = {name: header.tensor(shape, kind, data_start + offset) for name, shape, kind, offset in records}
    if not source.faults:
        _check_layout(tensors, len(records), source)
    metadata = {
        key: value if type(value) is str else json.dumps(value, ensure_ascii=False) for key, value in values.items()
    }
    return Checkpoint(source.path, "gguf", state_dict(tensors), metadata=metadata, abridged_metadata=abridged)


def _check_layout(tensors: dict[str, Tensor], record_count: int, source: Source) -> None:
    if len(tensors) < record_count:
        source.report(corrupt("two of its tensors have the same name"))
    reached = 0
    for start, size, name in sorted(
        (run.start, run.size, name) for name, tensor in tensors.items() for run in tensor.storages()
    ):
        if start < reached and size:
            source.report(corrupt(f"{quoted(name)} claims bytes of the tensor before it"))
        reached = max(reached, start + size)
    if reached > source.size:
        source.report(lacking(source.size, reached))


class _Header:
    def __init__(self, source: Source) -> None:
        self._source, self.position, self._items = source, len(b"GGUF"), 0
        #: How many long strings and arrays have been stepped over.
        self.abridgements = 0
        self.shown_items = _SHOWN_ITEMS
        self.big_endian = source.read(self.position, 2) == b"\0\0"
        self._order = ">" if self.big_endian else "<"

    def _advance(self, size: int) -> int:
        start, self.position = self.position, self.position + size
        if self.position > self._source.size:
            raise truncated("it ends within its header")
        return start

    def numbers(self, codes: str) -> tuple[Any, ...]:
        size = struct.calcsize(layout := self._order + codes)
        return struct.unpack(layout, self._source.read(self._advance(size), size).ljust(size, b"\0"))

    def string(self) -> str:
        (size,) = self.numbers("Q")
        if size > _KEPT_BYTES:
            self.abridgements += 1
        return self._source.read(self._advance(size), min(size, _KEPT_BYTES)).decode(errors="replace")

    def value(self, kind: int, depth: int = 0) -> Any:
        if kind == STRING:
            return self.string()
        if kind == ARRAY:
            item_kind, count = self.numbers("IQ")
            return self._array(item_kind, count, depth + 1)
        if kind not in VALUE_CODES:
            raise corrupt(f"its metadata has a value of the unknown type {kind:,}")
        (number,) = self.numbers(VALUE_CODES[kind])
        return float(f"{number:.7g}") if VALUE_CODES[kind] == "f" else number

    def _array(self, kind: int, count: int, depth: int) -> list[Any] | str:
        self._items += count
        limits.GGUF_ARRAY_ITEMS.check(self._items)
        limits.GGUF_NESTING.check(depth)
        if count <= self.shown_items:
            return [self.value(kind, depth) for _ in range(count)]
        self.abridgements += 1
        if kind == STRING:
            self._step_over_strings(count)
        elif kind in VALUE_CODES:
            self._advance(count * struct.calcsize(self._order + VALUE_CODES[kind]))
        else:
            for _ in range(count):
                self.value(kind, depth)
        return f"[{counted(count, {STRING: 'string', ARRAY: 'array'}.get(kind, 'number'))}]"

    def _step_over_strings(self, count: int) -> None:
        """A vocabulary has hundreds of thousands, so their lengths are taken from a window of the file."""
        length_at = struct.Struct(self._order + "Q").unpack_from
        while count:
            progress.report("Reading the metadata", self.position, self._source.size)
            window, at = self._source.read(self.position, min(32 * count, _KEPT_BYTES)), 0
            last = len(window) - 8
            while count and at <= last:
                at += 8 + length_at(window, at)[0]
                count -= 1
            self._advance(at or self._source.size)

    def record(self) -> tuple[str, tuple[int, ...], int, int]:
        name, (rank,) = self.string(), self.numbers("I")
        if rank > MAX_RANK:
            raise corrupt(f"{quoted(name)} claims {rank:,} dimensions")
        *innermost_first, kind, offset = self.numbers(f"{rank}QIQ")
        if math.prod(innermost_first) >= MAX_ELEMENTS or max(innermost_first, default=0) >= MAX_ELEMENTS:
            raise corrupt(f"{quoted(name)} claims an impossible shape")
        return name, tuple(reversed(innermost_first)), kind, offset

    def tensor(self, shape: tuple[int, ...], kind: int, start: int) -> Tensor:
        """A type that is newer than this table is listed all the same, without a size or values."""
        if dtype := PLAIN_TYPES.get(kind):
            size = math.prod(shape) * ITEM_SIZES[dtype]
        elif kind in BLOCK_TYPES:
            dtype, block_elements, block_bytes = BLOCK_TYPES[kind]
            size = math.prod(shape) // block_elements * block_bytes
        else:
            return Tensor(f"GGML_TYPE_{kind}", shape, layout="opaque")
        storage = Storage(self._source.location, start, size, big_endian=self.big_endian)
        if kind in PLAIN_TYPES:
            return Tensor(dtype, shape, storage)
        if dtype in _UNREAD_TYPES or self.big_endian or not shape or shape[-1] % block_elements:
            return Tensor(dtype, shape, storage, layout="quantized")
        blocks = Tensor("uint8", (size,), storage)
        return Tensor(dtype, shape, GgufBlocks(shape, (blocks,), dtype, block_elements, block_bytes))
