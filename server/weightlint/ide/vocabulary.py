"""A vocabulary as a list that is searched and paged."""

from functools import lru_cache
from typing import Literal, NamedTuple

from weightlint.ide.views import Heading, Row, TreePage, TreeQuery
from weightlint.tokenizer.engine import Engine
from weightlint.tokenizer.spelling import speller
from weightlint.wording import counted, printable

Scope = Literal["All tokens", "Added tokens", "Special tokens"]

_HEADINGS = (Heading("Text", 22, False, True), Heading("Id", 7, True, True), Heading("Kind", 20, False, False))


class _Entry(NamedTuple):
    id: int
    raw: str
    text: str
    #: What a search looks in.
    folded: str


def vocabulary_page(engine: Engine, query: TreeQuery, scope: Scope) -> TreePage:
    shown = _matches(engine, query.filter, scope, query.sort, query.descending)
    start = max(0, min(query.start, len(shown) - query.count))
    rows = [
        Row(f"{entry.id} {entry.raw}", entry.raw, printable(entry.raw), 0, _cells(engine, entry))
        for entry in shown[start : start + query.count]
    ]
    total = counted(len(_entries(engine)), "token")
    return TreePage(
        _HEADINGS, rows, start, len(shown), f"{len(shown):,} of {total}" if shown is not _entries(engine) else total
    )


def _cells(engine: Engine, entry: _Entry) -> list[str]:
    added = engine.facts.added_by_id.get(entry.id)
    roles = [role for role, token in engine.facts.roles.items() if token.id == entry.id]
    kind = ("special" if added.special else "added") if added else ""
    return [f'"{printable(entry.text)}"', str(entry.id), f"{kind}: {', '.join(roles)}" if kind and roles else kind]


@lru_cache(maxsize=1)
def _entries(engine: Engine) -> list[_Entry]:
    spell = speller(engine)
    spelt = ((number, raw, spell(raw)) for raw, number in engine.vocabulary().items())
    return sorted(_Entry(number, raw, text, f"{raw}\0{text}".lower()) for number, raw, text in spelt)


@lru_cache(maxsize=1)
def _matches(engine: Engine, search: str, scope: Scope, sort: str | None, descending: bool) -> list[_Entry]:
    entries = _entries(engine)
    if scope != "All tokens":
        wanted = {token.id for token in engine.facts.added if token.special or scope == "Added tokens"}
        entries = [entry for entry in entries if entry.id in wanted]
    if search:
        folded, word = search.lower(), search.strip()
        number = int(word) if word.isdecimal() and len(word) < 10 else None
        entries = [entry for entry in entries if folded in entry.folded or entry.id == number]
        # The id that was asked for, then the very text, then the shortest that hold it.
        entries.sort(key=lambda entry: (entry.id != number, search not in (entry.raw, entry.text), len(entry.text)))
    if sort:
        return sorted(entries, key=(lambda entry: entry.text) if sort == "Text" else None, reverse=descending)
    return entries
