"""Completion inside a string: a checkpoint's keys, a model's modules, or the path of a weight file."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from weightlint.code.results import Analysis, Span
from weightlint.formats.checkpoint import Branch
from weightlint.ide.code.candidates import candidates
from weightlint.ide.code.hover import describe
from weightlint.ide.code.scene import Scene
from weightlint.ide.code.unfinished import string_at
from weightlint.wording import counted, file_size, printable

_MAX_ITEMS = 400
_CONFIG_VALUE = re.compile(r"[\w.]*")

Kind = Literal["key", "module", "file", "folder"]


class Item(NamedTuple):
    name: str
    detail: str
    kind: Kind

    @property
    def label(self) -> str:
        return printable(self.name)


class Completion(NamedTuple):
    #: What an item replaces.
    start: int
    end: int
    #: Each with the text to put there.
    items: list[tuple[Item, str]]
    #: Whether typing on may bring other items.
    is_cut: bool


def complete(scene: Scene, offset: int) -> Completion | None:
    text = scene.text
    if not scene.path.endswith((".yaml", ".yml", ".json")):
        if not (string := string_at(text, offset)):
            return None
        start, end, written, scene = string.start, string.end, string.written, scene.with_text(string.finished)
    else:
        word = next(
            word for word in _CONFIG_VALUE.finditer(text, text.rfind("\n", 0, offset) + 1) if word.end() >= offset
        )
        start, end, written = word.start(), word.end(), str
    items = {item.name: item for analysis in scene.analyses() for item in _items(scene, analysis, start, end)}
    if not items:
        return None
    # A list that is sent whole is filtered by the client as the user types.
    typed = text[start:offset].lower() if len(items) > _MAX_ITEMS else ""
    shown = islice((item for item in items.values() if typed in item.name.lower()), _MAX_ITEMS)
    return Completion(start, end, [(item, written(item.name)) for item in shown], len(items) > _MAX_ITEMS)


def _items(scene: Scene, analysis: Analysis, start: int, end: int) -> Iterator[Item]:
    def is_here(span: Span) -> bool:
        """The string itself, give or take its quotes and prefix, and no larger expression."""
        return scene.touches(span, start, end) and span.start >= start - 2 and span.end <= end + 2

    for span, branch in analysis.key_choices:
        if is_here(span):
            yield from _keys(branch)
    for span, names in analysis.module_choices:
        if is_here(span):
            yield from _modules(names)
    for load in analysis.loads:
        if is_here(load.argument):
            for each in candidates(load, scene.editor.project(scene.path).roots):
                yield (
                    Item(each.name, "", "folder")
                    if each.size is None
                    else Item(each.name, file_size(each.size), "file")
                )


def _keys(branch: Branch) -> Iterator[Item]:
    return (Item(key, describe(child), "key") for key, child in branch.children.items() if isinstance(key, str))


def _modules(names: tuple[str, ...]) -> Iterator[Item]:
    """The last part of a name is what people write; it selects that module in every layer."""
    for ending, count in Counter(name.rpartition(".")[2] for name in names).items():
        if not ending.isdigit():
            yield Item(ending, counted(count, "module"), "module")
    yield from (Item(name, counted(1, "module"), "module") for name in names if "." in name)
