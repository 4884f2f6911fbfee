"""`.safetensors`: a length, a JSON header of that length, then the data."""

import json
import math
from typing import Any

from weightlint.formats import limits
from weightlint.formats.checkpoint import Checkpoint, Storage, Tensor
from weightlint.formats.dtypes import ITEM_SIZES, MAX_ELEMENTS, are_sizes
from weightlint.formats.source import Fault, Source, corrupt, lacking
from weightlint.formats.tree import state_dict
from weightlint.wording import counted, quoted, shape_text

DTYPES = {
    "BOOL": "bool",
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn_x2",
}
_BITS = {name: 8 * ITEM_SIZES[dtype] for name, dtype in DTYPES.items()} | {"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6}
_LENGTH_BYTES = 8


def read(source: Source) -> Checkpoint:
    length = int.from_bytes(source.read(0, _LENGTH_BYTES), "little")
    limits.JSON_BYTES.check(length)
    data_start = _LENGTH_BYTES + length
    text = source.read(_LENGTH_BYTES, length)
    if len(text) < length:
        source.report(lacking(source.size, data_start, exact=False))
        text = text[: text.rfind(b"]}") + 2] + b"}"  # The entries that arrived whole.
    header = _parse(text, source)
    metadata = _metadata(header.pop("__metadata__", None), source)
    tensors = {}
    for name, entry in header.items():
        try:
            tensors[name] = _tensor(name, entry, data_start, source)
        except (TypeError, KeyError, ValueError):
            source.report(corrupt(f"the header's entry for {quoted(name)} is not a dtype, a shape and two offsets"))
    if not source.faults:
        _check_coverage(tensors, data_start, source)
    return Checkpoint(source.path, "safetensors", state_dict(tensors), metadata=metadata)


def _parse(text: bytes, source: Source) -> dict[str, Any]:
    try:
        header: dict[str, Any] = json.loads(text.decode())
    except RecursionError:
        raise limits.NESTING.exceeded() from None
    except ValueError:
        raise source.faults.get("truncated") or corrupt("its header is not valid JSON") from None
    if not isinstance(header, dict):
        raise corrupt("its header is not a JSON object")
    return header


def _metadata(entries: object, source: Source) -> dict[str, str]:
    given = entries if isinstance(entries, dict) else {} if entries is None else {"__metadata__": [entries]}
    if wrong := [key for key, value in given.items() if not isinstance(value, str)]:
        fact = f"has metadata that is not text ({quoted(wrong[0])}), so the safetensors library refuses it."
        source.report(Fault("corrupt", f"{fact} Save it again with strings as the values."))
    return {key: value for key, value in given.items() if isinstance(value, str)}


def _tensor(name: str, entry: Any, data_start: int, source: Source) -> Tensor:
    code, shape, offsets = entry["dtype"], entry["shape"], entry["data_offsets"]
    begin, end = offsets
    if not (type(code) is str and are_sizes(shape) and are_sizes(offsets) and begin <= end):
        raise ValueError
    if (elements := math.prod(shape)) >= MAX_ELEMENTS:
        raise ValueError
    storage = Storage(source.location, data_start + begin, end - begin)
    if code not in _BITS:
        fact = f"gives {quoted(name)} the dtype {quoted(code[:40])}, which safetensors does not define."
        source.report(Fault("corrupt", f"{fact} It is damaged, or from a newer release: update, or fetch it again."))
    elif elements * _BITS[code] != 8 * storage.size:
        claim = f"{quoted(name)} is {code} {shape_text(shape)}"
        source.report(corrupt(f"{claim}, which does not agree with its {counted(storage.size, 'byte')}"))
    elif code == "F4" and shape and shape[-1] % 2 == 0:
        return Tensor(DTYPES[code], (*shape[:-1], shape[-1] // 2), storage)  # torch counts pairs.
    elif _BITS[code] >= 8:
        return Tensor(DTYPES[code], tuple(shape), storage)
    return Tensor(code[:40], tuple(shape), storage, layout="opaque")


def _check_coverage(tensors: dict[str, Tensor], data_start: int, source: Source) -> None:
    """The library wants each byte after the header in exactly one tensor."""
    reached, previous = data_start, ""
    spans = sorted((run.start, run.size, name) for name, tensor in tensors.items() for run in tensor.storages())
    for start, size, name in spans:
        if start < reached:
            source.report(corrupt(f"{quoted(name)} and {quoted(previous)} claim the same bytes"))
        elif start > reached:
            source.report(corrupt(f"no tensor claims the {counted(start - reached, 'byte')} before {quoted(name)}"))
        reached, previous = max(reached, start + size), name
    if reached > source.size:
        source.report(lacking(source.size, reached))
    elif reached < source.size:
        extra = counted(source.size - reached, "byte")
        source.report(corrupt(f"it goes on for {extra} after its last tensor, which the safetensors library refuses"))
