"""What a weight file holds, whatever its format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from weightlint.records import Finding
from weightlint.wording import counted

Format = Literal[
    "safetensors", "torch-zip", "torch-legacy", "torchscript", "gguf", "sharded", "dcp", "dtensor", "deepspeed"
]
#: Only a dense tensor's elements are its values; `coverage.why_unread` words the rest.
#: - "quantized": a type of its own, torch's or a GGUF block type, with the weights' shape.
#: - "packed": an ordinary tensor of a quantized layer's codes. It can be copied and compared, but is not the weights.
#: - "sharded": a DTensor, which states the whole shape and holds one rank's piece.
Layout = Literal["dense", "sparse", "quantized", "packed", "meta", "sharded", "opaque"]


class Storage(NamedTuple):
    """A run of bytes in a file. Tensors that share memory have equal storages."""

    file: str
    #: Where the bytes begin; in a zip, where the entry's local header does.
    start: int
    #: In bytes, once inflated.
    size: int
    #: An old pickle protocol writes bytes as "text": Latin-1 characters in UTF-8.
    packing: Literal["raw", "zip-stored", "zip-deflated", "text", "inline"] = "raw"
    big_endian: bool = False
    #: The bytes themselves, for a small array that lay "inline" in a pickle.
    inline: bytes = b""


class Piece(NamedTuple):
    """A box of a larger tensor, such as one rank's share."""

    #: The position of its first element in the whole.
    corner: tuple[int, ...]
    tensor: "Tensor"


class Pieces(NamedTuple):
    """Stands in for a storage: the row-major elements of a tensor whose pieces lie apart. They never overlap."""

    dtype: str
    shape: tuple[int, ...]
    pieces: tuple[Piece, ...]

    @property
    def parts(self) -> tuple["Tensor", ...]:
        return tuple(piece.tensor for piece in self.pieces)


class Read(Protocol):
    """`data.Reader.read`: the bytes of a small tensor, at the start of `into` if that is given."""

    def __call__(self, tensor: "Tensor", into: memoryview | None = None) -> memoryview: ...


@dataclass(frozen=True)
class Codec(ABC):
    """Stands in for a storage: row-major values that are worked out from stored tensors, such as codes and scales.

    A subclass is a frozen dataclass of plain values, since results are cached under its `repr`.
    """

    #: Of the values.
    shape: tuple[int, ...]
    #: Every stored tensor that the values depend on.
    parts: tuple["Tensor", ...]

    @property
    def dtype(self) -> str:
        """Of the values."""
        return "float32"

    @property
    def unit(self) -> int:
        """How many values are decoded together: a row, unless a subclass says otherwise."""
        return self.shape[-1] if self.shape else 1

    @abstractmethod
    def decode(self, read: Read, start: int, stop: int, into: memoryview) -> None:
        """Fills `into` with the values from `start` to `stop`: whole units, of which the very last may be short."""


class Quantization(NamedTuple):
    """What a tensor is to the quantized layer that it belongs to."""

    scheme: str
    #: How many weights it stands for: none for a scale or a zero point.
    weights: int


class Tensor(NamedTuple):
    #: torch's name without `torch.`; for a GGUF block type, GGUF's; for a tensor with a codec, its scheme's.
    dtype: str
    shape: tuple[int, ...]
    #: None where the file has no bytes for it.
    storage: Storage | Pieces | Codec | None = None
    #: Offset and strides count elements. No strides means row-major.
    offset: int = 0
    strides: tuple[int, ...] | None = None
    layout: Layout = "dense"
    quantization: Quantization | None = None

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def parameters(self) -> int:
        """What it adds to the model's size."""
        return self.quantization.weights if self.quantization else math.prod(self.shape)

    @property
    def value_dtype(self) -> str:
        """The dtype of the bytes that reading it gives. Compute with this one, and show `dtype`."""
        if self.storage is None or isinstance(self.storage, Storage):
            return self.dtype
        return self.storage.dtype

    def storages(self) -> Iterator[Storage]:
        """The runs of bytes that it is made from."""
        if isinstance(self.storage, Storage):
            yield self.storage
        elif self.storage:
            for part in self.storage.parts:
                yield from part.storages()


class Plain(NamedTuple):
    """Any leaf that is not a tensor."""

    type_name: str
    #: Short and ready to show.
    text: str
    #: The value itself, if it is a bool, a number or a string.
    value: bool | int | float | str | None = None
    #: The numbers in it, where it could hold weights: a numpy array, a long list or a run of bytes.
    content: Tensor | None = None


class Branch(NamedTuple):
    """A container. A list's keys are its indexes, an object's its attributes, a module's those of its state dict."""

    kind: Literal["dict", "list", "object", "module"]
    type_name: str
    children: Mapping[str | int, "Node"]


Node = Tensor | Plain | Branch


@dataclass(frozen=True)
class Sharding:
    """How a checkpoint is spread over the ranks of a training job."""

    #: `torch.distributed`, `DTensor`, `DeepSpeed ZeRO-3`.
    library: str
    ranks: int | None = None
    #: A sentence on what joining the ranks leaves out or cannot prove.
    caveat: str | None = None
    #: For one rank's file: which rank, if it says, and the folder that has all of them, if there is one.
    is_part: bool = False
    rank: int | None = None
    whole: str | None = None

    def __str__(self) -> str:
        phrases = [self.library]
        if self.ranks and self.rank is not None:
            phrases.append(f"rank {self.rank:,} of {self.ranks:,}")
        elif self.ranks:
            phrases.append(counted(self.ranks, "rank"))
        return " · ".join(phrases) + (f". {self.caveat}" if self.caveat else "")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    #: As the caller spelled it.
    path: str
    #: None if it is unreadable; `findings` then says why.
    format: Format | None
    #: What the file's loader would return.
    root: Node | None = None
    #: Every tensor under its dotted name, in the file's order.
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    metadata: Mapping[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    #: The weight files that were read, and their bytes in all.
    files: tuple[str, ...] = ()
    size: int = 0
    #: For a folder, the weight file or shard index in it that its loader would pick.
    picked: str = ""
    #: The `config.json` and `adapter_config.json` that describe these weights.
    config: Mapping[str, Any] | None = None
    adapter_config: Mapping[str, Any] | None = None
    #: The globals that `weights_only=True` refuses, and whether allowing them would make it load.
    refused_globals: tuple[str, ...] = ()
    loads_once_allowed: bool = True
    #: The devices that the storages were saved from.
    devices: frozenset[str] = frozenset()
    #: A diffusers pipeline's components, by folder name. `root` has a branch for each.
    parts: Mapping[str, "Checkpoint"] = field(default_factory=dict)
    #: What loads beside an adapter, by file name. Its findings are among these; its tensors only in `bundled`.
    companions: Mapping[str, "Checkpoint"] = field(default_factory=dict)
    #: Each run of numbers in the file, where a reader cannot promise that the tree shows them all. Whatever the tree
    #: lacks of these is still in `coverage.contents`, so a reader's blind spot cannot pass for sameness.
    stored: tuple[Tensor, ...] = ()
    #: Where the whole of a value lies that `metadata` has only a sketch of, such as a vocabulary.
    abridged_metadata: Mapping[str, Storage] = field(default_factory=dict)
    sharding: Sharding | None = None

    @property
    def is_gguf(self) -> bool:
        """In one file, or split."""
        return self.format == "gguf" or (self.format == "sharded" and "split.count" in self.metadata)
