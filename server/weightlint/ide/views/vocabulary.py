"""A vocabulary as a list that is searched and paged."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Literal

from weightlint.ide.views import Heading, Row, TreePage, TreeQuery
from weightlint.tokenizer.engine import Engine
from weightlint.tokenizer.spelling import speller
from weightlint.wording import counted, printable

Scope = Literal["All tokens", "Added tokens", "Special tokens"]

_HEADINGS = (Heading("Text", 22, False, True), Heading("Id", 7, True, True), Heading("Kind", 20, False, False))


class _Vocabulary:
    """In columns, since a record for each of 250,000 tokens is slow to make. A token is its place in them."""

    def __init__(self, engine: Engine) -> None:
        ids = engine.vocabulary()
        self.raws = sorted(ids, key=ids.__getitem__)
        self.ids = sorted(ids.values())
        self.spell = speller(engine)

    @cached_property
    def texts(self) -> list[str]:
        return list(map(self.spell, self.raws))

    @cached_property
    def searched(self) -> list[str]:
        return [f"{raw}\0{text}".lower() for raw, text in zip(self.raws, self.texts, strict=True)]


_vocabulary = lru_cache(maxsize=1)(_Vocabulary)


def vocabulary_page(engine: Engine, query: TreeQuery, scope: Scope) -> TreePage:
    words, shown = _vocabulary(engine), _matches(engine, query.filter, scope, query.sort, query.descending)
    start = max(0, min(query.start, len(shown) - query.count))
    rows = [_row(engine, words, at) for at in shown[start : start + query.count]]
    total = counted(len(words.ids), "token")
    return TreePage(
        _HEADINGS, rows, start, len(shown), total if len(shown) == len(words.ids) else f"{len(shown):,} of {total}"
    )


def _row(engine: Engine, words: _Vocabulary, at: int) -> Row:
    raw, number = words.raws[at], words.ids[at]
    added = engine.facts.added_by_id.get(number)
    roles = [role for role, token in engine.facts.roles.items() if token.id == number]
    kind = ("special" if added.special else "added") if added else ""
    cells = [f'"{printable(words.spell(raw))}"', str(number), ": ".join(filter(None, [kind, ", ".join(roles)]))]
    return Row(str(at), raw, printable(raw), 0, cells)


@lru_cache(maxsize=1)
def _matches(engine: Engine, search: str, scope: Scope, sort: str | None, descending: bool) -> Sequence[int]:
    words = _vocabulary(engine)
    rows: Sequence[int] = range(len(words.ids))
    if scope != "All tokens":
        wanted = {token.id for token in engine.facts.added if token.special or scope == "Added tokens"}
        rows = [at for at in rows if words.ids[at] in wanted]
    if search:
        folded, searched, texts = search.lower(), words.searched, words.texts
        named = [at for at in rows if str(words.ids[at]) == search.strip()] if search.strip().isdecimal() else []
        containing = [at for at in rows if folded in searched[at] and at not in named]
        # The id that was asked for, then the very text, then the shortest that hold it.
        rows = named + sorted(containing, key=lambda at: 0 if search in (words.raws[at], texts[at]) else len(texts[at]))
    if sort:
        return sorted(rows, key=(words.texts if sort == "Text" else words.ids).__getitem__, reverse=descending)
    return rows
