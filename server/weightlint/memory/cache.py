"""A model's KV cache, layer by layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from weightlint.wording import quoted

_MOST_LAYERS = 10_000
_LARGEST_SIZE = 2**31


class UnknownCache(Exception):
    """Its one argument is a clause that says why no figure can be given."""


class Layer(NamedTuple):
    """What one layer keeps for one sequence."""

    bytes_per_token: int = 0
    #: The most tokens that a sliding layer keeps.
    window: int | None = None
    #: A linear-attention layer's state, which does not grow.
    state_bytes: int = 0

    def size(self, tokens: int) -> int:
        kept = tokens if self.window is None else min(tokens, self.window)
        return self.state_bytes + kept * self.bytes_per_token


@dataclass(frozen=True)
class Cache:
    #: The program whose cache this is, and the type of its keys and values.
    engine: str
    dtype: str
    #: Without those that read another layer's cache.
    layers: list[Layer]
    is_latent: bool = False
    #: The engine rounds a context up to a multiple of this.
    step: int = 1

    def size(self, context: int) -> int:
        """For one sequence."""
        tokens = round_up(context, self.step)
        return sum(layer.size(tokens) for layer in self.layers)


class Sizes:
    """A config's or a GGUF's settings, of which a size must be a positive whole number."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings

    def get(self, *names: str) -> int | None:
        """The first that is set. 0 counts as not set."""
        for name in names:
            value = self.settings.get(name)
            if value is None or value == 0:
                continue
            if type(value) is not int or not 0 < value < _LARGEST_SIZE:
                raise UnknownCache(f"its {quoted(name)} is not a positive whole number")
            return value
        return None

    def require(self, *names: str) -> int:
        size = self.get(*names)
        if size is None:
            raise UnknownCache(f"it does not state {quoted(names[0])}")
        return size

    def layer_count(self, *names: str) -> int:
        count = self.require(*names)
        if count > _MOST_LAYERS:
            raise UnknownCache(f"it claims {count:,} layers")
        return count


def round_up(number: int, step: int) -> int:
    return -(-number // step) * step
