"""What a scheme's reader is given: one layer's stored tensors, and the model's settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor

WIDE_FLOATS = frozenset(("float16", "bfloat16", "float32", "float64"))


class Unreadable(Exception):
    """A layer's tensors are not laid out as its scheme is known to lay them out. It is then listed as stored."""


def require(condition: object) -> None:
    if not condition:
        raise Unreadable


class StoredLayer(NamedTuple):
    codes: Tensor
    scales: Tensor
    #: All its tensors, by the endings of their names.
    parts: Mapping[str, Tensor]
    #: The model's `quantization_config`; empty where there is none.
    config: Mapping[str, Any]
    #: For the few bytes in which a layer states its shape.
    reader: data.Reader

    def part(self, ending: str) -> Tensor:
        require(ending in self.parts)
        return self.parts[ending]

    def content(self, ending: str, most_elements: int) -> bytes:
        """The bytes of a small part."""
        part = self.part(ending)
        require(part.elements <= most_elements)
        try:
            return bytes(self.reader.read(part))
        except (data.NoData, OSError):
            raise Unreadable from None


def stated(config: Mapping[str, Any], field: str) -> list[Any]:
    """The values of a field in each of compressed-tensors' groups of layers."""
    groups = config.get("config_groups")
    values = []
    for group in groups.values() if isinstance(groups, dict) else ():
        if isinstance(group, dict) and isinstance(group.get("weights"), dict):
            values.append(group["weights"].get(field))
    return values


def positive(values: list[Any]) -> list[int]:
    """Those of a file's values that can be a size."""
    return [value for value in values if type(value) is int and value > 0]
