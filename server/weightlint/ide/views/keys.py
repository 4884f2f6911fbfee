"""A checkpoint's keys, with the columns that show what each holds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from weightlint import formats
from weightlint.formats.checkpoint import Branch, Node, Plain, Tensor
from weightlint.formats.optimizers import state_owners
from weightlint.ide.views.tree import Column, Tree
from weightlint.runtime.cache import cached
from weightlint.wording import abbreviated, printable, shape_text, short_dtype

_WIDEST_COLUMN = 36


class Keys:
    def __init__(self, root: Node | None, owners: Mapping[str, str]) -> None:
        """`owners` has the parameter that each of an optimizer's tensors belongs to."""
        self._owners = owners
        self.tensors = formats.flatten(root)
        leaves = _leaves(root) | self.tensors
        #: The keys whose values can be shown: the tensors, and such leaves as numpy arrays.
        self.with_values = {key for key, leaf in leaves.items() if isinstance(leaf, Tensor) or leaf.content}
        # Equal cells are shared, since a large file has few kinds of tensor.
        kinds = {(tensor.dtype, tensor.shape) for tensor in self.tensors.values()}
        texts = {(dtype, shape): (short_dtype(dtype), shape_text(shape)) for dtype, shape in kinds}
        self._cells = cells = {
            key: texts[leaf.dtype, leaf.shape] if isinstance(leaf, Tensor) else (leaf.type_name, leaf.text)
            for key, leaf in leaves.items()
        }
        self._elements = {key: tensor.parameters for key, tensor in self.tensors.items()}
        distinct = set(cells.values())
        self._widths = [min(max((len(cell[at]) for cell in distinct), default=0), _WIDEST_COLUMN) for at in (0, 1)]
        self._last: tuple[frozenset[str], Tree] = frozenset(), self._tree(frozenset())

    @property
    def columns(self) -> list[Column]:
        """Not kept: they refer back to this, and a cycle would hold an outdated file's keys until a full collection."""
        cells, widths = self._cells, self._widths
        shape_title = "Shape" if len(cells) == len(self.tensors) else "Shape or value"
        columns = [
            Column("Type", max(widths[0], 5), lambda key: cells[key][0], self._common_type, fixed=True),
            Column(shape_title, max(widths[1], len(shape_title)), lambda key: cells[key][1]),
            Column(
                "Parameters",
                11,
                lambda key: self._count([key]),
                self._count,
                self._elements.get,
                numeric=True,
                fixed=True,
            ),
        ]
        if owners := self._owners:
            width = min(max(map(len, owners.values())), _WIDEST_COLUMN)
            columns.append(Column("State of", max(width, 8), lambda key: owners.get(key, ""), self._common_owner))
        return columns

    def _common_owner(self, keys: Sequence[str]) -> str:
        owners = {self._owners.get(key, "") for key in keys}
        return owners.pop() if len(owners) == 1 else ""

    def tree(self, apart: frozenset[str] = frozenset()) -> Tree:
        """A block that holds one of the keys in `apart` folds with no other."""
        if apart != self._last[0]:
            self._last = apart, self._tree(apart)
        return self._last[1]

    def _tree(self, apart: frozenset[str]) -> Tree:
        """Nor does a parameter's state fold with another's."""
        if not (apart or self._owners):
            return Tree(self._cells)
        return Tree({**self._cells, **{key: key for key in (apart | self._owners.keys()) & self._cells.keys()}})

    def _common_type(self, keys: Sequence[str]) -> str:
        types = {cells[0] for cells in set(map(self._cells.__getitem__, keys))}
        return types.pop() if len(types) == 1 else ""

    def _count(self, keys: Sequence[str]) -> str:
        counts = [count for count in map(self._elements.get, keys) if count is not None]
        return abbreviated(sum(counts)) if counts else ""


@cached(size=4)
def keys_of(path: str | Path, stored: bool = False) -> Keys:
    """`stored` gives a quantized layer's codes and scales in place of its weight."""
    checkpoint = formats.read(path)
    shown = formats.bundled(checkpoint if stored else formats.dequantized(checkpoint))
    return Keys(shown.root, {key: printable(name) for key, name in state_owners(shown).items()})


def _leaves(root: Node | None) -> dict[str, Tensor | Plain]:
    """Plain values and empty containers too, in the file's order."""
    leaves: dict[str, Tensor | Plain] = {}
    waiting = [("", root)] if root else []
    while waiting:
        start, node = waiting.pop()
        if not isinstance(node, Branch):
            leaves[start[:-1]] = node
        elif node.children:
            waiting += reversed([(f"{start}{key}.", child) for key, child in node.children.items()])
        elif start:
            leaves[start[:-1]] = Plain(node.type_name, "empty")
    return leaves
