"""The memory that a language model needs for a context: its weights and its KV cache. It reads only headers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Memory:
    """In bytes. A figure that cannot be known is None, and `assumes` then says why."""

    context: int
    batch: int
    weights: int | None
    kv_cache: int | None
    total: int | None
    assumes: str
