"""A GGUF's SentencePiece vocabulary, as llama.cpp applies it.

Neighbors are joined in the order of the joined token's score, and ties go to the left. A list of merges cannot state
that, so `tokenizers` would give other ids for runs of spaces.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from weightlint.tokenizer.engine import Engine, Span, checked_text
from weightlint.tokenizer.gguf.vocabulary import Vocabulary

_SPACE = "▁"
_ASCII_SPACES = re.compile(r"\s*", re.ASCII)
_CACHED_WORDS = 50_000
#: An id, and where its text starts and ends.
Located = tuple[int, int, int]


class SentencePieceEngine(Engine):
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.facts = vocabulary.facts
        self._vocabulary = vocabulary
        self._ids = vocabulary.ids
        self._scores = vocabulary.array("scores", float) or [0.0] * len(vocabulary.tokens)
        if len(self._scores) < len(vocabulary.tokens):
            raise vocabulary.damaged("it has fewer scores than tokens")
        self._byte_ids = _byte_ids(vocabulary)
        self._bytes = {number: bytes([byte]) for byte, number in enumerate(self._byte_ids)}
        self._adds_space = vocabulary.setting("add_space_prefix") is not False
        self._stripping_markers = _stripping_markers(vocabulary)
        self._word = _word_pattern(vocabulary.tokens)
        self._pieces_of_word = lru_cache(_CACHED_WORDS)(self._pieces)
        longest_first = sorted(self.facts.added_by_text, key=len, reverse=True)
        self._marker = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        ids = [number for number, _, _ in self._located(checked_text(text))]
        if add_special_tokens:
            return [*self._vocabulary.prefix, *ids, *self._vocabulary.suffix]
        return ids

    def locate(self, text: str) -> tuple[list[int], list[Span] | None]:
        located = list(self._located(checked_text(text)))
        return [number for number, _, _ in located], [(start, end) for _, start, end in located]

    def count(self, texts: list[str]) -> list[int]:
        return [len(self.encode(text)) for text in texts]

    def tokens(self, ids: Sequence[int]) -> list[str]:
        tokens = self._vocabulary.tokens
        return [tokens[number] if 0 <= number < len(tokens) else "" for number in ids]

    def decode(self, ids: list[int], skip_special_tokens: bool = False) -> str:
        parts = []
        for number, token in zip(ids, self.tokens(ids), strict=True):
            marker = self.facts.added_by_id.get(number)
            if marker is None:
                parts.append(self._bytes.get(number) or token.replace(_SPACE, " ").encode())
            elif not (marker.special and skip_special_tokens):
                parts.append(token.encode())
        text = b"".join(parts).decode(errors="replace")
        return text.removeprefix(" ") if self._adds_space else text

    def vocabulary(self) -> dict[str, int]:
        return dict(self._ids)

    def _located(self, text: str) -> Iterator[Located]:
        position = 0
        while marker := self._marker.search(text, position):
            yield from self._plain(text, position, marker.start())
            position = marker.end()
            if marker[0] in self._stripping_markers and (spaces := _ASCII_SPACES.match(text, position)):
                position = spaces.end()
            yield self._ids[marker[0]], marker.start(), position
        yield from self._plain(text, position, len(text))

    def _plain(self, text: str, start: int, end: int) -> Iterator[Located]:
        """The tokens of a stretch between markers. Each such stretch gets the leading space."""
        if start == end:
            return
        lead = _SPACE if self._adds_space else ""
        for word in self._word.finditer(lead + text[start:end].replace(" ", _SPACE)):
            offset = start + word.start() - len(lead)
            for number, left, right in self._pieces_of_word(word[0]):
                yield number, max(offset + left, start), offset + right

    def _pieces(self, word: str) -> list[Located]:
        pieces = []
        for start, end in self._joined(word):
            number = self._ids.get(word[start:end])
            if number is None:
                pieces += [(self._byte_ids[byte], start, end) for byte in word[start:end].encode()]
            else:
                pieces.append((number, start, end))
        return pieces

    def _joined(self, word: str) -> list[Span]:
        """The word's characters, with neighbors joined for as long as they spell a token."""
        end_of = {start: start + 1 for start in range(len(word))}
        start_of = {end: start for start, end in end_of.items()}
        queue: list[tuple[float, int, int]] = []

        def offer(middle: int) -> None:
            if middle in start_of and middle in end_of:
                start, end = start_of[middle], end_of[middle]
                number = self._ids.get(word[start:end])
                if number is not None:
                    heapq.heappush(queue, (-self._scores[number], start, end))

        for middle in range(1, len(word)):
            offer(middle)
        while queue:
            _, start, end = heapq.heappop(queue)
            middle = end_of.get(start, -1)
            if end_of.get(middle) != end:  # One of the two has been joined to another since.
                continue
            del end_of[middle], start_of[middle]
            end_of[start], start_of[end] = end, start
            offer(start)
            offer(end)
        return list(end_of.items())


def _byte_ids(vocabulary: Vocabulary) -> list[int]:
    """The tokens that spell a character that has none of its own."""
    byte_ids = []
    for byte in range(256):
        number = vocabulary.ids.get(f"<0x{byte:02X}>")
        if number is None and byte < 128:
            number = vocabulary.ids.get(chr(byte))
        if number is None:
            raise vocabulary.not_reproduced("a SentencePiece vocabulary without a token for each byte")
        byte_ids.append(number)
    return byte_ids


def _word_pattern(tokens: list[str]) -> re.Pattern[str]:
    """Cuts before a space where no token could reach across, so that a word's pieces can be remembered."""
    before_space = {_SPACE}
    for token in tokens:
        if _SPACE in token[1:]:
            before_space.update(re.findall(f"(.)(?={_SPACE})", token, re.DOTALL))
    joining = re.escape("".join(sorted(before_space)))
    return re.compile(f".(?:[^{_SPACE}]+|(?<=[{joining}]){_SPACE})*", re.DOTALL)


def _stripping_markers(vocabulary: Vocabulary) -> set[str]:
    """Those that swallow the white space after them. A GGUF cannot say so, and llama.cpp goes by the model's name."""
    name = vocabulary.checkpoint.metadata.get("general.name", "").lower()
    if "phi-3" not in name and "phi3" not in name:
        return set()
    return vocabulary.facts.added_by_text.keys() - {"<unk>", "<s>", "<|endoftext|>"}
