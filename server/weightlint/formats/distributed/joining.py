"""What all kinds share: a whole tensor from its pieces, and a whole checkpoint from its files."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

from weightlint.formats import rank_limits
from weightlint.formats.checkpoint import Checkpoint, Format, Node, Piece, Pieces, Sharding, Tensor
from weightlint.formats.source import Disk, Fault
from weightlint.formats.tree import flatten
from weightlint.formats.weight_file import read_file
from weightlint.records import Finding
from weightlint.runtime import progress
from weightlint.wording import listed, quoted

#: These are about loading one file with `torch.load`, which is not how the whole is loaded.
_ONLY_OF_A_FILE = ("weights-only-fails", "wrong-extension")


def misjoined(fact: str) -> Fault:
    remedy = "Its files are damaged or from different saves. Copy it again, or use an earlier checkpoint."
    return Fault("corrupt", f"does not fit together: {fact}. {remedy}")


def lacks(what: str) -> Fault:
    remedy = "Let the save or the copy finish. With several nodes, collect the files from each node's own disk."
    return Fault("missing-shard", f"lacks {what}. {remedy}")


def lacks_ranks(absent: Iterable[int], ranks: int) -> Fault:
    numbers = list(map(str, absent))
    files = "the files of ranks" if numbers[1:] else "the file of rank"
    return lacks(f"{files} {listed(numbers, 8)}, of {ranks:,} ranks")


def lacks_pieces(names: Iterable[str]) -> Fault:
    return lacks(f"a rank's pieces of {listed(map(quoted, names))}")


class Joiner:
    """Makes whole tensors, and notes those that have a hole."""

    def __init__(self) -> None:
        self.incomplete: list[str] = []
        self._comparisons = 0

    def join(self, name: str, dtype: str, shape: tuple[int, ...], pieces: Iterable[Piece]) -> Tensor:
        """Of replicas, the first is taken. Raises a Fault where the pieces cannot be of one tensor."""
        by_place: dict[tuple[tuple[int, ...], tuple[int, ...]], Piece] = {}
        for piece in pieces:
            if 0 not in piece.tensor.shape:
                by_place.setdefault((piece.corner, piece.tensor.shape), piece)
        distinct = [by_place[place] for place in sorted(by_place)]
        if any(piece.tensor.dtype != dtype or len(piece.corner) != len(shape) for piece in distinct):
            raise misjoined(f"the pieces of {quoted(name)} differ in dtype or in their number of axes")
        if any(len(piece.tensor.shape) != len(shape) for piece in distinct) or not self._tile(distinct, shape):
            raise misjoined(f"the pieces of {quoted(name)} overlap, or lie outside it")
        if sum(piece.tensor.elements for piece in distinct) < math.prod(shape):
            self.incomplete.append(name)
        elif len(distinct) == 1:
            return distinct[0].tensor
        return Tensor(dtype, shape, Pieces(dtype, shape, tuple(distinct)))

    def _tile(self, pieces: Sequence[Piece], shape: tuple[int, ...]) -> bool:
        """Whether they lie within the shape and apart. Nearly always they are cells of one grid, which is quick."""
        is_grid = True
        for axis, size in enumerate(shape):
            spans = sorted({_span(piece, axis) for piece in pieces})
            if any(stop > size for _, stop in spans):
                return False
            is_grid = is_grid and all(first[1] <= second[0] for first, second in itertools.pairwise(spans))
        return is_grid or not self._any_overlap(pieces)

    def _any_overlap(self, pieces: Sequence[Piece]) -> bool:
        """They are sorted, so each is compared only with those that reach as far along the first axis."""
        reaching: list[Piece] = []
        for piece in pieces:
            reaching = [other for other in reaching if _span(other, 0)[1] > piece.corner[0]]
            self._comparisons += len(reaching)
            rank_limits.PIECE_COMPARISONS.check(self._comparisons)
            if any(_overlap(piece, other) for other in reaching):
                return True
            reaching.append(piece)
        return False


def _span(piece: Piece, axis: int) -> tuple[int, int]:
    return piece.corner[axis], piece.corner[axis] + piece.tensor.shape[axis]


def _overlap(first: Piece, second: Piece) -> bool:
    for axis in range(len(first.corner)):
        (start, stop), (other_start, other_stop) = _span(first, axis), _span(second, axis)
        if stop <= other_start or other_stop <= start:
            return False
    return True


def read_files(paths: Sequence[str], disk: Disk) -> list[Checkpoint]:
    ranks = []
    for done, path in enumerate(paths):
        progress.report("Reading the ranks' files", done, len(paths))
        ranks.append(read_file(path, disk))
    return ranks


def findings_of(files: Iterable[Checkpoint]) -> list[Finding]:
    return [finding for file in files for finding in file.findings if finding.code not in _ONLY_OF_A_FILE]


def whole_checkpoint(
    folder: str,
    kind: Format,
    root: Node | None,
    sharding: Sharding,
    sizes: Mapping[str, int],
    findings: Iterable[Finding],
) -> Checkpoint:
    """`sizes` has the bytes of each file that was read. Without a root, it is unreadable."""
    return Checkpoint(
        folder,
        kind if root else None,
        root,
        flatten(root),
        findings=tuple(findings),
        files=tuple(sizes),
        size=sum(sizes.values()),
        sharding=sharding,
    )


def sizes_of(files: Iterable[Checkpoint]) -> dict[str, int]:
    return {file.path: file.size for file in files}
