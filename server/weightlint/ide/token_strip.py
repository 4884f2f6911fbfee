"""A text's tokens as the panel draws them, a page at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from weightlint.tokenizer.engine import Engine, Span
from weightlint.tokenizer.spelling import speller
from weightlint.wording import counted, printable, quoted

PAGE_TOKENS = 2000
#: One token can cover any length of text, where it is unknown.
_MOST_RUN_CHARACTERS = 2000
#: The panel draws the other white space itself.
_UNSEEN = re.compile(r"[^ -~\t\r\n]+")

Kind = Literal["plain", "special", "added", "unknown", "dropped"]
_KIND_WORDS: dict[Kind, str] = {
    "special": "special",
    "added": "added, not special",
    "unknown": "unknown to the vocabulary",
}


@dataclass(frozen=True)
class Run:
    """A token; the tokens that share a character; or text that no token covers."""

    text: str
    #: The place of its first token among all.
    index: int
    ids: list[int]
    raws: list[str]
    kind: Kind
    #: Whether the chat template marks it as generated.
    trained: bool
    #: Sentences, to show while it is pointed at.
    tip: list[str]


@dataclass(frozen=True)
class Strip:
    runs: list[Run]
    #: The page's first token, the tokens on a page, and those in all.
    start: int
    page: int
    total: int
    counts: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Tokenized:
    engine: Engine
    text: str
    ids: list[int]
    #: None where the tokens' places in the text are unknown.
    spans: list[Span] | None
    notes: tuple[str, ...] = ()


@lru_cache(maxsize=2)  # Turning a page, or comparing, encodes nothing again.
def tokenized(engine: Engine, text: str) -> Tokenized:
    ids, spans = engine.locate(text)
    notes = []
    if (limit := engine.facts.max_length) and len(ids) > limit:
        notes.append(f"That is more than `model_max_length`, {limit:,}.")
    if (decoded := engine.decode(ids)) != text:
        at = _parting(text, decoded)
        before, after = (quoted(each[at : at + 20]) if each[at:] else "nothing" for each in (text, decoded))
        notes.append(f"Decoding does not give the text back: from character {at:,}, {before} returns as {after}.")
    return Tokenized(engine, text, ids, spans, tuple(notes))


def strip(source: Tokenized, start: int = 0, trained: Sequence[Span] = ()) -> Strip:
    """The page that holds token `start`."""
    total, characters = len(source.ids), len(source.text)
    start = max(0, min(start, total - 1)) // PAGE_TOKENS * PAGE_TOKENS
    counts = [counted(total, "token"), counted(characters, "character")]
    if total:
        counts.append(f"{characters / total:.2f} characters per token")
    if trained and source.spans:
        counts.append(f"{sum(_overlaps(span, trained) for span in source.spans):,} trained on")
    raws = source.engine.tokens(source.ids[start : start + PAGE_TOKENS])
    groups = _grouped(source, start, raws)
    runs = [
        _run(source, tokens, raws[tokens.start - start : tokens.stop - start], span, trained) for tokens, span in groups
    ]
    return Strip(runs, start, PAGE_TOKENS, total, counts, list(source.notes))


def _grouped(source: Tokenized, start: int, raws: list[str]) -> Iterator[tuple[range, Span | None]]:
    """Stretches of text that follow each other with no gap, each with the tokens that it gives."""
    if source.spans is None:
        yield from ((range(index, index + 1), None) for index in range(start, start + len(raws)))
        return
    first = start
    left = right = source.spans[start - 1][1] if start else 0
    for index, raw in enumerate(raws, start):
        begin, end = source.spans[index]
        # Some post-processors trim a token's space from its offsets.
        if begin > right and raw[:1] in "Ġ▁" and source.text[right:begin].isspace():
            begin = right
        if begin >= right and end > begin:
            if index > first and right > left:
                yield range(first, index), (left, right)
                first, left = index, right
            if begin > right and index == first:
                yield range(index, index), (right, begin)
                left = begin
        left, right = min(left, begin) if index == start else left, max(right, end)
    stop = start + len(raws)
    if stop > first:
        yield range(first, stop), (left, right)
    if stop == len(source.ids) and right < len(source.text):
        yield range(stop, stop), (right, len(source.text))


def _run(source: Tokenized, tokens: range, raws: list[str], span: Span | None, trained: Sequence[Span]) -> Run:
    ids, spell = source.ids[tokens.start : tokens.stop], speller(source.engine)
    kind = _kind(source.engine, ids)
    text = source.text[span[0] : span[1]] if span else spell(raws[0])
    is_trained = bool(span and ids and _overlaps(span, trained))
    tip = [f"id {number} · {quoted(raw)}" for number, raw in zip(ids[:8], raws, strict=False)]
    if len(ids) > 1:
        tip = [f"{line} · {quoted(spell(raw))}" for line, raw in zip(tip, raws, strict=False)]
    facts = [
        _numbered("token", tokens.start, tokens.stop) if ids else "No token: the tokenizer drops this",
        span and _numbered("character", *span),
        _KIND_WORDS.get(kind),
        is_trained and "trained on",
    ]
    shown = text if len(text) <= _MOST_RUN_CHARACTERS else f"{text[:_MOST_RUN_CHARACTERS]}…"
    shown = _UNSEEN.sub(lambda found: printable(found[0]), shown)
    return Run(shown, tokens.start, ids, raws, kind, is_trained, [*tip, " · ".join(filter(None, facts))])


def _kind(engine: Engine, ids: list[int]) -> Kind:
    if not ids:
        return "dropped"
    facts = engine.facts
    # Where unk is also a marker such as EOS, the vocabulary has every byte and nothing is unknown.
    if (unk := facts.id_of("unk")) in ids and unk not in map(facts.id_of, ("bos", "eos", "pad")):
        return "unknown"
    added = facts.added_by_id.get(ids[-1])
    return "plain" if not added or added.token.isspace() else "special" if added.special else "added"


def _numbered(noun: str, start: int, stop: int) -> str:
    return f"{noun} {start:,}" if stop - start <= 1 else f"{noun}s {start:,}–{stop - 1:,}"


def _overlaps(span: Span, others: Sequence[Span]) -> bool:
    return any(span[0] < end and span[1] > begin for begin, end in others)


def first_difference(one: Tokenized, other: Tokenized) -> tuple[int | None, str]:
    """The token at which two encodings part, and a sentence on it."""
    pieces, other_pieces = _pieces(one), _pieces(other)
    if pieces != other_pieces:
        at = _parting(pieces, other_pieces)
        left, right = (
            quoted(*each.engine.tokens([each.ids[at]])) if each.ids[at:] else "the end" for each in (one, other)
        )
        return at, f"The first difference is at token {at:,}: {left} against {right}."
    if one.ids != other.ids:
        at = _parting(one.ids, other.ids)
        return at, f"They split alike, but the ids differ from token {at:,}: {one.ids[at]} against {other.ids[at]}."
    return None, "Both give the same tokens and the same ids."


def _parting(one: Sequence[object], other: Sequence[object]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


def _pieces(source: Tokenized) -> list[str]:
    """Without each vocabulary's own way of marking where a word starts or ends."""
    distinct, spell = list(set(source.ids)), speller(source.engine)
    bare = [spell(raw).removeprefix("##").removesuffix("</w>").strip(" ") for raw in source.engine.tokens(distinct)]
    return list(map(dict(zip(distinct, bare, strict=True)).__getitem__, source.ids))
