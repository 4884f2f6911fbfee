"""The weights editor and the side bar's keys."""

from collections.abc import Callable, Sequence
from pathlib import Path

from weightlint.ide.keys import keys_of
from weightlint.ide.panels import request
from weightlint.ide.tree import Column
from weightlint.ide.views import Tone, TreePage, TreeQuery


@request
def tree(uri: str | Path, query: TreeQuery) -> TreePage:
    return key_page(uri, query)


def key_page(
    uri: str | Path, query: TreeQuery, more: Sequence[Column] = (), tone: Callable[[str], Tone | None] | None = None
) -> TreePage:
    """A page of the key tree with `more` columns, which are also asked about keys that hold no tensor."""
    keys = keys_of(uri)
    return keys.tree.page(query, [*keys.columns, *more], tone)
