"""A text's tokens as the panel draws them, a page at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from weightlint.tokenizer.engine import Engine, Span
from weightlint.tokenizer.spelling import speller
from weightlint.wording import counted, printable, quoted, shortened

PAGE_TOKENS = 2000
#: One token can cover any length of text, where it is unknown.
_MOST_RUN_CHARACTERS = 2000
#: The panel draws the other white space itself.
_UNSEEN = re.compile(r"[^ -~\t\r\n]+")

Kind = Literal["plain", "special", "added", "unknown", "dropped"]


@dataclass(frozen=True)
class Run:
    """A token; the tokens that share a character; or text that no token covers."""

    text: str
    #: The place of its first token on the page, and how many it has.
    index: int
    count: int
    kind: Kind
    #: Whether the chat template marks it as generated.
    trained: bool
    #: Its code points in the text, where those are known.
    span: Span | None = None


@dataclass(frozen=True)
class Strip:
    runs: list[Run]
    #: Of each token on the page: its id, its raw form, and the text or bytes that it stands for.
    ids: list[int]
    raws: list[str]
    pieces: list[str]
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
        at = _first_mismatch(text, decoded)
        before, after = (quoted(side[at : at + 20]) if side[at:] else "nothing" for side in (text, decoded))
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
        counts.append(f"{sum(_overlaps(span, trained) for span in source.spans):,} trained on (underlined)")
    ids = source.ids[start : start + PAGE_TOKENS]
    raws, kinds = source.engine.tokens(ids), _kinds(source.engine)
    pieces = list(map(speller(source.engine), raws))
    runs = []
    for tokens, span in _grouped(source, start, raws):
        text = source.text[span[0] : span[1]] if span else pieces[tokens.start - start]
        kind = kinds.get(source.ids[tokens[-1]], "plain") if tokens else "dropped"
        is_trained = bool(trained and tokens and span and _overlaps(span, trained))
        runs.append(Run(_visible(text), tokens.start - start, len(tokens), kind, is_trained, span))
    return Strip(runs, ids, raws, pieces, start, PAGE_TOKENS, total, counts, list(source.notes))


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


def _visible(text: str) -> str:
    text = shortened(text, _MOST_RUN_CHARACTERS)
    return text if text.isprintable() else _UNSEEN.sub(lambda match: printable(match[0]), text)


@lru_cache(maxsize=2)
def _kinds(engine: Engine) -> dict[int | None, Kind]:
    """Of the tokens that are not plain."""
    facts, unk = engine.facts, engine.facts.id_of("unk")
    marks = (token for token in facts.added if not token.token.isspace())
    kinds: dict[int | None, Kind] = {token.id: "special" if token.special else "added" for token in marks}
    # A vocabulary with every byte may name a marker as unk, though nothing is unknown to it.
    if unk is not None and "unk" in facts.roles["unk"].token.lower():
        kinds[unk] = "unknown"
    return kinds


def _overlaps(span: Span, others: Sequence[Span]) -> bool:
    return any(span[0] < end and span[1] > begin for begin, end in others)


def first_difference(first: Tokenized, second: Tokenized) -> tuple[int | None, str]:
    """The token at which two encodings part, and a sentence on it."""
    pieces, second_pieces = _pieces(first), _pieces(second)
    if pieces != second_pieces:
        at = _first_mismatch(pieces, second_pieces)
        return at, f"The first difference is at token {at:,}: {_describe(first, at)} against {_describe(second, at)}."
    if first.ids != second.ids:
        at = _first_mismatch(first.ids, second.ids)
        return at, f"They split alike, but the ids differ from token {at:,}: {first.ids[at]} against {second.ids[at]}."
    return None, "Both give the same tokens and the same ids."


def _describe(source: Tokenized, index: int) -> str:
    """A token by the text that it stands for. One that splits a character is told by that character and its bytes."""
    if index >= len(source.ids):
        return "the end"
    number = source.ids[index]
    piece = speller(source.engine)(source.engine.tokens([number])[0])
    text = piece.removeprefix("##").removesuffix("</w>") or piece
    if source.spans and "\ufffd" in source.engine.decode([number]) and "\ufffd" not in text:
        begin, end = source.spans[index]
        return f"part of {quoted(source.text[begin:end])} (bytes {quoted(text)})"
    return quoted(text)


def _first_mismatch(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(first), len(second)))


def _pieces(source: Tokenized) -> list[str]:
    """Without each vocabulary's own way of marking where a word starts or ends."""
    distinct, spell = list(set(source.ids)), speller(source.engine)
    bare = [spell(raw).removeprefix("##").removesuffix("</w>").strip(" ") for raw in source.engine.tokens(distinct)]
    return list(map(dict(zip(distinct, bare, strict=True)).__getitem__, source.ids))
