"""The weights editor's Memory tab."""

from dataclasses import dataclass
from pathlib import Path

from weightlint.api.inspection import memory_needed
from weightlint.ide.panels import request
from weightlint.wording import file_size


@dataclass(frozen=True)
class MemoryPart:
    label: str
    size: str
    #: Of the total, from 0 to 1.
    share: float


@dataclass(frozen=True)
class MemoryView:
    #: Those that are known.
    parts: list[MemoryPart]
    total: str | None
    assumes: str


@request
def needed(uri: str | Path, context: int, batch: int = 1) -> MemoryView:
    memory = memory_needed(uri, context, batch)
    parts = []
    for label, size in (("Weights", memory.weights), ("KV cache", memory.kv_cache)):
        if size is not None:
            parts.append(MemoryPart(label, file_size(size), size / (memory.total or size or 1)))
    total = None if memory.total is None else file_size(memory.total)
    return MemoryView(parts, total, memory.assumes)
