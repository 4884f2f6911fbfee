"""A model beside its GGUF: which tensors belong together, once the model's are laid out as llama.cpp stores them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from weightlint.conversion.gguf_layouts import CHANGES, change_of, head_count
from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Codec, Read, Tensor
from weightlint.runtime import packages
from weightlint.values import numbers
from weightlint.values.outcomes import Outcomes

_EXPERT = re.compile(r"(.+\.experts)\.(\d{1,6})(\..+)")
_BLOCK = re.compile(r"blk\.(\d{1,4})\.")
_HEAD, _EMBEDDING = "output.weight", "token_embd.weight"
#: No quantization loses this share of a tensor's norm, and any other order of its values does.
_REORDERED = 0.7


class Pairing(NamedTuple):
    """Both sides, under the first side's names wherever two tensors belong together."""

    first: dict[str, Tensor]
    second: dict[str, Tensor]
    #: For those names, what each side's own file calls the tensor.
    own_names: dict[str, tuple[str, str]]
    is_layout_known: bool


class _Twin(NamedTuple):
    """The GGUF's side of a pair."""

    name: str
    tensor: Tensor
    #: The stored tensor, of which `tensor` may be one expert.
    stored_name: str


def pair_with_gguf(
    first: Checkpoint, second: Checkpoint, old: Mapping[str, Tensor], new: Mapping[str, Tensor]
) -> Pairing | None:
    """None unless one side has llama.cpp's names, and the other has names that its converter knows."""
    if first.is_gguf == second.is_gguf or old.keys() & new.keys() - {_HEAD}:
        return None
    metadata = first.metadata if first.is_gguf else second.metadata
    stored, model = (old, new) if first.is_gguf else (new, old)
    twins = _twins(model, stored, metadata.get("general.architecture", ""))
    if not twins:
        return None
    used = {twin.stored_name for twin in twins.values()}
    model_side, gguf_side, own_names = {}, {}, {}
    for name, tensor in model.items():
        twin = twins.get(name)
        if twin is None:
            model_side[name] = tensor
            continue
        label = twin.name if first.is_gguf else name
        model_side[label] = _as_stored(tensor, name, twin.stored_name, metadata)
        gguf_side[label] = twin.tensor
        own_names[label] = (twin.stored_name, name) if first.is_gguf else (name, twin.stored_name)
    gguf_side |= {name: tensor for name, tensor in stored.items() if name not in used}
    is_known = metadata.get("general.architecture") in CHANGES
    if first.is_gguf:
        return Pairing(gguf_side, model_side, own_names, is_known)
    return Pairing(model_side, gguf_side, own_names, is_known)


def without_reordered(outcomes: Outcomes) -> Outcomes:
    """For an architecture whose layout is not known, where a large distance may be no error at all."""
    reason = "llama.cpp may store it in another order or with an offset, which is not known for this architecture"
    far = [name for name, distance in outcomes.distances.items() if distance.norm > _REORDERED * distance.old_norm]
    distances = {name: distance for name, distance in outcomes.distances.items() if name not in far}
    unread = {**outcomes.unread, **dict.fromkeys([*far, *outcomes.reshaped], reason)}
    return replace(outcomes, distances=distances, unread=unread)


def _twins(model: Mapping[str, Tensor], stored: Mapping[str, Tensor], architecture: str) -> dict[str, _Twin]:
    blocks = [int(match[1]) for name in stored if (match := _BLOCK.match(name))]
    if not blocks:
        return {}
    packages.require("gguf")
    import gguf

    known = {name: member for member, name in gguf.MODEL_ARCH_NAMES.items()}
    if architecture not in known:
        return {}
    name_map = gguf.get_tensor_name_map(known[architecture], max(blocks) + 1)

    def gguf_name(name: str) -> str:
        # Some models are saved without their trunk's prefix, and a vision model has a level more.
        bare = name.replace("language_model.", "", 1)
        for spelling in bare, f"model.{bare}", f"transformer.{bare}", bare.removeprefix("transformer."):
            if found := name_map.get_name(spelling, try_suffixes=(".weight", ".bias")):
                return str(found)
        return ""

    twins = {}
    taken: set[str] = set()
    for name in model:
        expert = _EXPERT.fullmatch(name)
        own_name = gguf_name(expert[1] + expert[3] if expert else name)
        twin = _expert(stored, own_name, int(expert[2])) if expert else _whole(stored, own_name)
        if twin and twin.name not in taken:
            twins[name] = twin
            taken.add(twin.name)
    return twins


def _whole(stored: Mapping[str, Tensor], name: str) -> _Twin | None:
    """Without a head, llama.cpp uses the embedding."""
    stored_name = _EMBEDDING if name == _HEAD and name not in stored else name
    return _Twin(name, stored[stored_name], stored_name) if stored_name in stored else None


def _expert(stored: Mapping[str, Tensor], name: str, number: int) -> _Twin | None:
    """A GGUF stacks a layer's experts in one tensor."""
    stack = stored.get(name)
    if not stack or len(stack.shape) != 3 or number >= stack.shape[0] or stack.layout != "dense":
        return None
    size = math.prod(stack.shape[1:])
    return _Twin(f"{name}[{number}]", stack._replace(shape=stack.shape[1:], offset=stack.offset + number * size), name)


def _as_stored(tensor: Tensor, name: str, gguf_name: str, metadata: Mapping[str, str]) -> Tensor:
    change = change_of(metadata.get("general.architecture", ""), gguf_name)
    if change is None or tensor.layout != "dense" or not tensor.elements or not tensor.shape:
        return tensor
    if change == "transposed":
        return numbers.permuted(tensor, [1, 0]) if len(tensor.shape) == 2 else tensor
    if change == "plus one":
        return Tensor("float32", tensor.shape, _PlusOne(tensor.shape, (tensor,)))
    heads = head_count(metadata, change)
    has_metas_order = not {"wq", "wk"}.isdisjoint(name.split("."))
    if has_metas_order or not heads or tensor.shape[0] % (2 * heads):
        return tensor
    return Tensor(tensor.dtype, tensor.shape, _Interleaved(tensor.shape, (tensor,), heads))


@dataclass(frozen=True)
class _Interleaved(Codec):
    heads: int

    @property
    def dtype(self) -> str:
        return self.parts[0].value_dtype

    @property
    def unit(self) -> int:
        return math.prod(self.shape) // self.heads

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        row_length = math.prod(self.shape[1:])
        rows = range(start // row_length, stop // row_length)
        content = np.frombuffer(read(data.view(self.parts[0], (rows, *map(range, self.shape[1:])))), np.uint8)
        halves = content.reshape((stop - start) // self.unit, 2, -1, row_length * data.item_size(self.dtype))
        interleaved = halves.swapaxes(1, 2)
        np.frombuffer(into, np.uint8).reshape(interleaved.shape)[:] = interleaved


@dataclass(frozen=True)
class _PlusOne(Codec):
    @property
    def unit(self) -> int:
        return math.prod(self.shape)

    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        weights = numbers.decode(read(self.parts[0]), self.parts[0].value_dtype)
        np.frombuffer(into, np.float32)[:] = weights.astype(np.float32) + 1
