"""Completion inside a string: a checkpoint's keys, a model's modules, or the path of a weight file."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from weightlint.code.results import Analysis, Goal, Span
from weightlint.ide.code.candidates import candidates
from weightlint.ide.code.context import CONFIG_SUFFIXES, DocumentContext
from weightlint.ide.code.summaries import describe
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


def complete(context: DocumentContext, offset: int) -> Completion | None:
    text = context.text
    written: Callable[[str], str] = str
    if context.path.endswith(CONFIG_SUFFIXES):
        words = _CONFIG_VALUE.finditer(text, text.rfind("\n", 0, offset) + 1)
        start, end = next(word for word in words if word.end() >= offset).span()
        items = _offered(context, start, end, text[start:offset])
    elif string := string_at(text, offset):
        start, end, written = string.start, string.end, string.written
        # A string's choices do not depend on its content, so one analysis serves for all that is typed in it.
        emptied = context.with_text(string.finished[:start] + string.finished[end:])
        items = _offered(emptied, start, start, text[start:offset])
    else:
        return None
    shown = [(item, written(item.name)) for item in islice(items.values(), _MAX_ITEMS)]
    return Completion(start, end, shown, len(items) > _MAX_ITEMS) if shown else None


def _offered(context: DocumentContext, start: int, end: int, typed: str) -> dict[str, Item]:
    items: dict[str, Item] = {}
    quickest_first: tuple[Goal, ...] = ("choices", "everything")
    for goal in quickest_first:
        for analysis in context.analyses(goal):
            for item in _items(context, analysis, start, end, typed.lower()):
                items[item.name] = item
        if items:
            break
    return items


def _items(context: DocumentContext, analysis: Analysis, start: int, end: int, typed: str) -> Iterator[Item]:
    def is_here(span: Span) -> bool:
        """The string itself, give or take its quotes and prefix, and no larger expression."""
        return context.touches(span, start, end) and span.start >= start - 2 and span.end <= end + 2

    for span, branch in analysis.key_choices:
        if is_here(span):
            keys = _narrowed([key for key in branch.children if isinstance(key, str)], typed)
            yield from (Item(key, describe(branch.children[key]), "key") for key in keys)
    for span, names in analysis.module_choices:
        if is_here(span):
            # The last part of a name is what people write: it selects that module in every layer.
            endings = Counter(ending for name in names if not (ending := name.rpartition(".")[2]).isdigit())
            for name in (*endings, *_narrowed([name for name in names if "." in name], typed)):
                yield Item(name, counted(endings.get(name, 1), "module"), "module")
    for load in analysis.loads:
        if is_here(load.argument):
            for _, name, size in candidates(load, context.editor.project(context.path).roots):
                yield Item(name, "", "folder") if size is None else Item(name, file_size(size), "file")


def _narrowed(names: list[str], typed: str) -> Iterable[str]:
    """A short list goes whole, for the client to filter as the user types."""
    if len(names) <= _MAX_ITEMS:
        return names
    return islice((name for name in names if typed in name.lower()), _MAX_ITEMS + 1)
