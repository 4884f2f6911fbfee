"""A GGUF's metadata as values. `Checkpoint.metadata` has them as text, and only a sketch of a long array."""

import json
import struct
from typing import Any

from weightlint.formats import limits
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.gguf import ARRAY, STRING, VALUE_CODES
from weightlint.formats.source import corrupt
from weightlint.runtime import files
from weightlint.wording import quoted


def setting(checkpoint: Checkpoint, key: str) -> Any:
    """A number, a boolean or a short array. None where the key is absent, or holds text or a long array."""
    try:
        return json.loads(checkpoint.metadata.get(key, ""))
    except (ValueError, RecursionError):
        return None


def read_array(checkpoint: Checkpoint, key: str) -> list[Any]:
    """All the strings or numbers of an array in a local file, such as its tokens. Empty where the key is absent.

    Raises Fault where the key holds something else, or is past the limit of a vocabulary file.
    """
    if key not in checkpoint.metadata:
        return []
    no_array = corrupt(f"its {quoted(key)} is not an array of strings or numbers")
    place = checkpoint.abridged_metadata.get(key)
    if place is None:
        items = setting(checkpoint, key)
        if not isinstance(items, list):
            raise no_array
        return items

    limits.CONFIG_BYTES.check(place.size)
    with files.open_binary(place.file) as file:
        file.seek(place.start)
        content = file.read(place.size)
    order = ">" if place.big_endian else "<"
    head = struct.Struct(order + "IIQ")
    try:
        kind, item_kind, count = head.unpack_from(content)
        if kind == ARRAY and item_kind == STRING:
            return _strings(content, head.size, count, order)
        if kind == ARRAY and item_kind in VALUE_CODES:
            return list(struct.unpack_from(f"{order}{count}{VALUE_CODES[item_kind]}", content, head.size))
    except (struct.error, OverflowError):
        raise corrupt(f"its {quoted(key)} changed while it was read") from None
    raise no_array


def _strings(content: bytes, position: int, count: int, order: str) -> list[str]:
    length_at = struct.Struct(order + "Q").unpack_from
    strings = []
    for _ in range(count):
        start = position + 8
        position = start + length_at(content, position)[0]
        strings.append(content[start:position].decode(errors="replace"))
    return strings
