"""Where a checkpoint's parameters and bytes are: by dtype, and by part."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from weightlint.formats.checkpoint import Branch, Checkpoint, Tensor
from weightlint.formats.dtypes import byte_size

_MOST_PARTS = 12
_MOST_SPLITS = 8


@dataclass(frozen=True)
class Share:
    name: str
    tensor_count: int
    parameter_count: int
    #: In bytes.
    size: int


class Tally:
    """A tensor that has several names is counted under the first."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._tensors = tensors
        #: Each later name, with the first.
        self.tied: dict[str, str] = {}
        self._parameters: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        first_names: dict[Tensor, str] = {}
        for name, tensor in tensors.items():
            first = first_names.setdefault(tensor, name)
            if first is not name and tensor.elements and any(tensor.storages()):
                self.tied[name] = first
            else:
                self._parameters[name], self._sizes[name] = tensor.parameters, byte_size(tensor)

    def share(self, label: str, names: Iterable[str]) -> Share:
        every = list(names)
        own = [name for name in every if name not in self.tied] if self.tied else every
        parameters, size = (sum(map(amounts.__getitem__, own)) for amounts in (self._parameters, self._sizes))
        return Share(label, len(every), parameters, size)

    def by(self, label_of: Callable[[str], str]) -> list[Share]:
        """The largest first."""
        groups = defaultdict(list)
        for name in self._tensors:
            groups[label_of(name)].append(name)
        return sorted((self.share(*group) for group in groups.items()), key=lambda share: -share.parameter_count)

    def by_dtype(self) -> list[Share]:
        """A quantized layer's tensors go under its scheme."""

        def label(name: str) -> str:
            tensor = self._tensors[name]
            return tensor.quantization.scheme if tensor.quantization else tensor.dtype

        return self.by(label)

    def by_part(self, checkpoint: Checkpoint) -> list[Share]:
        """Top-level names. One that holds most of a state dict, as `model` does, is split down to its layer list."""
        groups = _split("", list(self._tensors))
        shares = {label: self.share(label, names) for label, names in groups.items()}
        total = sum(share.parameter_count for share in shares.values())
        root = checkpoint.root
        nested = isinstance(root, Branch) and any(isinstance(child, Branch) for child in root.children.values())
        for _ in range(_MOST_SPLITS if 0 < len(shares) <= (1 if nested else _MOST_PARTS) else 0):
            label = max(shares, key=lambda name: shares[name].parameter_count)
            if 2 * shares[label].parameter_count <= total or len(groups[label]) == 1 or label in self._tensors:
                break
            finer = _split(f"{label}.", groups[label])
            numbered = any(name.rpartition(".")[2].isdigit() for name in finer)
            if numbered or len(shares) + len(finer) > _MOST_PARTS + 1:
                break
            del shares[label]
            groups |= finer
            shares |= {name: self.share(name, names) for name, names in finer.items()}
        largest = sorted(shares.values(), key=lambda share: -share.parameter_count)
        if len(largest) > _MOST_PARTS:
            rest = largest[_MOST_PARTS - 1 :]
            names = (name for share in rest for name in groups[share.name])
            largest[_MOST_PARTS - 1 :] = [self.share(f"{len(rest):,} others", names)]
        return largest


def _split(prefix: str, names: list[str]) -> dict[str, list[str]]:
    """By the word that follows the prefix."""
    groups, start = defaultdict(list), len(prefix)
    for name in names:
        groups[name[:end] if (end := name.find(".", start)) >= 0 else name].append(name)
    return dict(groups)
