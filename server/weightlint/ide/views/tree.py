"""Dotted keys as a tree that is paged, filtered and sorted, with its repeated blocks folded."""

import fnmatch
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from weightlint.ide.views import Heading, Row, Tone, TreePage, TreeQuery
from weightlint.wording import counted, printable

#: Groups start open for as long as the tree stays within so many rows.
_FIRST_ROWS = 60
_FIRST_ROWS_FILTERED = 500
#: `conv1` and `conv2` are not worth folding; `0` and `1` are.
_FEWEST_NAMED_REPEATS = 4
_NUMBERED = re.compile(r"(\D*)(\d{1,9})(.*)", re.DOTALL)


@dataclass(frozen=True)
class Column:
    title: str
    #: In characters.
    width: int
    #: A key's cell.
    text: Callable[[str], str]
    #: The cell of a row that stands for several keys. Without it a group's is empty, and a folded key's is the first's.
    total: Callable[[Sequence[str]], str] | None = None
    #: What a key sorts by; None sorts last.
    order: Callable[[str], Any] | None = None
    numeric: bool = False
    #: Whether its totals never change, so that the tree may keep them.
    fixed: bool = False


class Tree:
    """Keep one for as long as its keys stay the same: it remembers the groups that it has worked out."""

    def __init__(self, keys: Mapping[str, Hashable]) -> None:
        """Numbered blocks fold where they hold the same keys with equal values, such as dtype and shape."""
        self._keys = keys
        self._last_root: tuple[object, _Node] | None = None
        self._last_rows: tuple[object, list[_Node]] = None, []

    def page(
        self, query: TreeQuery, columns: Sequence[Column] = (), tone: Callable[[str], Tone | None] | None = None
    ) -> TreePage:
        """A group takes the gravest `tone` of its keys."""
        root = self._root(query)
        keys = root.endings or []
        is_open = _opening(root, query)
        order = next((column.order for column in columns if column.title == query.sort), None)
        shown = _sorted(keys, order, query.descending) if order else self._visible(root, query, is_open)
        start = max(0, min(query.start, len(shown) - query.count))
        nodes = (_Node(item, [item]) if isinstance(item, str) else item for item in shown[start : start + query.count])
        rows = [node.row(is_open(node), columns, tone) for node in nodes]
        headings = [Heading(column.title, column.width, column.numeric, column.order is not None) for column in columns]
        note = f"{len(keys):,} of {counted(len(self._keys), 'key')}" if query.filter.strip() else ""
        return TreePage(headings, rows, start, len(shown), note)

    def below(self, ids: Sequence[str], columns: Sequence[Column], count: int) -> TreePage:
        """The first rows directly under the group that a chain of ids leads to."""
        nodes = self._root(TreeQuery()).children
        for wanted in ids:
            nodes = next((node.children for node in nodes if node.id == wanted), [])
        note = f"{len(nodes) - count:,} more…" if len(nodes) > count else ""
        return TreePage([], [node.row(False, columns, None) for node in nodes[:count]], 0, len(nodes), note)

    def _root(self, query: TreeQuery) -> "_Node":
        if not self._last_root or self._last_root[0] != (query.filter, query.fold):
            keys = list(self._keys)
            for word in query.filter.casefold().split():
                if "*" in word or "?" in word:
                    pattern = re.compile(fnmatch.translate(f"*{word}*"))
                    keys = [key for key in keys if pattern.match(key.casefold())]
                else:
                    keys = [key for key in keys if word in key.casefold()]
            self._last_root = (query.filter, query.fold), _Node("", [""], keys, self._keys if query.fold else None)
        return self._last_root[1]

    def _visible(self, root: "_Node", query: TreeQuery, is_open: Callable[["_Node"], bool]) -> list["_Node"]:
        """Scrolling asks for the same rows again and again."""
        if self._last_rows[0] != (state := (root, query.opened, query.open_all)):
            rows, waiting = [], root.children[::-1]
            while waiting:
                rows.append(node := waiting.pop())
                if is_open(node):
                    waiting += reversed(node.children)
            self._last_rows = state, rows
        return self._last_rows[1]


@dataclass(eq=False)
class _Node:
    """Stands for every key that is one of `starts` followed by one of `endings`."""

    label: str
    #: Several where the node is a fold, or inside one.
    starts: list[str]
    #: None for a leaf.
    endings: list[str] | None = None
    #: None where nothing is to fold.
    likeness: Mapping[str, Hashable] | None = None
    repeats: int = 1
    #: The root is at 0, and so are the keys of a flat list.
    level: int = 0
    #: By the column's title.
    _totals: dict[str, str] | None = None

    @property
    def id(self) -> str:
        return ("=" if self.endings is None else "/") + self.starts[0]

    @cached_property
    def keys(self) -> list[str]:
        return [start + ending for start in self.starts for ending in self.endings or [""]]

    @cached_property
    def children(self) -> list["_Node"]:
        return [child._joined() for child in self._split()]

    def row(self, is_open: bool, columns: Sequence[Column], tone: Callable[[str], Tone | None] | None) -> Row:
        leaf = self.endings is None
        tones = set(map(tone, self.keys)) if tone else set()
        if len(tones) > 1:
            tones -= {"muted", "good"}  # These hold for a group only if they do for all of it.
        repeats = len(self.starts) if leaf else self.repeats
        return Row(
            self.id,
            key=self.starts[0] if leaf else self.starts[0][:-1],
            label=printable(self.label if leaf else self.label[:-1]) or "(no name)",
            depth=max(self.level - 1, 0),
            cells=[printable(self._cell(column)) for column in columns],
            open=None if leaf else is_open,
            repeats=f"×{repeats:,}" if repeats > 1 else None,
            tone=next((grave for grave in reversed(get_args(Tone)) if grave in tones), None),
        )

    def _cell(self, column: Column) -> str:
        if not column.total or len(self.keys) == 1:
            return column.text(self.starts[0]) if self.endings is None else ""
        self._totals = self._totals or {}
        if column.fixed and column.title not in self._totals:
            self._totals[column.title] = column.total(self.keys)
        return self._totals[column.title] if column.fixed else column.total(self.keys)

    def _joined(self) -> "_Node":
        """A chain of only children is one row."""
        node = self
        while node.endings and len(below := node._split()) == 1:
            below[0].label = node.label + below[0].label
            below[0].repeats *= node.repeats
            below[0].level = node.level
            node = below[0]
        return node

    def _split(self) -> list["_Node"]:
        parts: dict[str, list[str]] = {}  # A group's part keeps its dot, so `a` and `a.b` can both be keys.
        for ending in self.endings or ():
            head, dot, rest = ending.partition(".")
            parts.setdefault(head + dot, []).append(rest)
        nodes = []
        for label, run in self._runs(parts):
            starts = [start + part for start in self.starts for part in run]
            endings = parts[run[0]] if label.endswith(".") else None
            nodes.append(_Node(label, starts, endings, self.likeness, len(run), self.level + 1))
        return nodes

    def _runs(self, parts: Mapping[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
        """The parts with their labels, in the file's order but with 2 before 10, and equal neighbors together."""
        families: dict[tuple[str, str | None], list[tuple[int, str]]] = {}
        for part in parts:
            if numbered := _NUMBERED.fullmatch(part):
                families.setdefault((numbered[1], numbered[3]), []).append((int(numbered[2]), part))
            else:
                families[part, None] = [(0, part)]
        for (before, after), members in families.items():
            runs: list[list[tuple[int, str]]] = []
            previous = None
            for number, part in sorted(members):
                content = self._content(part, parts[part]) if len(members) > 1 else None
                if content and previous == (number - 1, content):
                    runs[-1].append((number, part))
                else:
                    runs.append([(number, part)])
                previous = number, content
            for run in runs:
                if len(run) >= (_FEWEST_NAMED_REPEATS if before else 2):
                    yield f"{before}{run[0][0]}…{run[-1][0]}{after}", [part for _, part in run]
                else:
                    yield from ((part, [part]) for _, part in run)

    def _content(self, part: str, endings: list[str]) -> dict[str, Hashable] | None:
        start = self.starts[0] + part
        return {ending: self.likeness[start + ending] for ending in endings} if self.likeness else None


def _opening(root: _Node, query: TreeQuery) -> Callable[[_Node], bool]:
    """Whether a node is open."""
    first = _first_open(root, _FIRST_ROWS_FILTERED if query.filter else _FIRST_ROWS) if query.open_all is None else ()
    return lambda node: node.endings is not None and query.opened.get(node.id, query.open_all or node in first)


def _first_open(root: _Node, room: int) -> set[_Node]:
    """The groups with the most keys come first."""
    opened = set()
    waiting = list(root.children)
    rows = len(waiting)
    while waiting and rows < room:
        node = max(waiting, key=lambda node: len(node.starts) * len(node.endings or ()))
        waiting.remove(node)
        if rows == 1 or rows + len(node.children) <= room:
            opened.add(node)
            waiting += node.children
            rows += len(node.children)
    return opened


def _sorted(keys: Sequence[str], order: Callable[[str], Any], descending: bool) -> list[str]:
    values = {key: order(key) for key in keys}
    known = sorted((key for key in keys if values[key] is not None), key=values.__getitem__, reverse=descending)
    return known + [key for key in keys if values[key] is None]
