"""Turns drafts into ids, and says which of them get loss."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from weightlint.datasets.faults import Fault, Kind
from weightlint.datasets.preparing.drafts import Draft, Refused
from weightlint.datasets.preparing.recipe import Recipe
from weightlint.datasets.settings import IGNORED_LABEL
from weightlint.tokenizer.engine import Engine, Span
from weightlint.wording import quoted

#: How many tokens are quoted on each side of the place where two renderings part.
_CONTEXT_TOKENS = 6
_NO_OFFSETS = "This tokenizer tells no offsets, so transformers can build no assistant mask. Use a fast tokenizer."


@dataclass(slots=True)
class PreparedRow:
    """A row before truncation."""

    draft: Draft
    ids: list[int]
    #: The runs of tokens that get loss, in order.
    loss: list[Span]
    #: How many tokens the row needs for its last answer to be whole, end token included. 0 without an answer.
    answer_end: int
    faults: list[Fault]

    def labels(self) -> list[int]:
        if self.draft.labels is not None:
            return self.draft.labels
        labels = [IGNORED_LABEL] * len(self.ids)
        for start, end in self.loss:
            labels[start:end] = self.ids[start:end]
        return labels

    def loss_tokens(self, max_length: int | None) -> int:
        limit = max_length or len(self.ids)
        return sum(min(end, limit) - min(start, limit) for start, end in self.loss)


class Labeler:
    def __init__(self, engine: Engine, recipe: Recipe) -> None:
        self.engine = engine
        self.recipe = recipe
        self._is_blank = lru_cache(maxsize=2**16)(lambda number: engine.decode([number]).isspace())

    def prepare(self, drafts: Sequence[Draft | Refused]) -> list[PreparedRow | Refused]:
        """All the texts are encoded in a few calls, which the tokenizer spreads over the cores."""
        sound = [draft for draft in drafts if isinstance(draft, Draft) and draft.ids is None]
        marked = [draft.text for draft in sound if draft.generated is not None]
        located = dict(zip(marked, self.engine.locate_many(marked), strict=True))
        encoded = {is_chat: self._encode(sound, is_chat) for is_chat in (False, True)}
        rows: list[PreparedRow | Refused] = []
        for draft in drafts:
            if isinstance(draft, Refused):
                rows.append(draft)
            elif draft.ids is not None:
                rows.append(self._ready_row(draft, draft.ids))
            elif draft.generated is not None:
                ids, offsets = located[draft.text]
                rows.append(self._row(draft, ids, offsets, encoded[True]))
            else:
                texts = encoded[draft.is_chat]
                rows.append(self._row(draft, texts[draft.text], None, texts))
        return rows

    def _encode(self, drafts: list[Draft], is_chat: bool) -> dict[str, list[int]]:
        wanted: set[str] = set()
        for draft in drafts:
            if draft.is_chat == is_chat:
                if draft.generated is None:
                    wanted.add(draft.text)
                wanted.update(text for text in (draft.prompt, draft.answered) if text is not None)
        wrapped = set() if is_chat else set(filter(self.recipe.adds_special_tokens, wanted))
        encoded: dict[str, list[int]] = {}
        for texts, add_special_tokens in (list(wrapped), True), (list(wanted - wrapped), False):
            encoded.update(zip(texts, self.engine.encode_many(texts, add_special_tokens), strict=True))
        return encoded

    def _ready_row(self, draft: Draft, ids: list[int]) -> PreparedRow | Refused:
        size = self.engine.facts.length
        for number in (min(ids), max(ids)) if ids else ():
            if not 0 <= number < 2**32 or (number >= size and not self.engine.tokens([number])[0]):
                reason = f"`input_ids` has the id {number}, which this tokenizer lacks. Tokenize the rows with it."
                return Refused(Fault(Kind.MALFORMED, reason))
        loss = list(_labeled_runs(draft.labels or []))
        return PreparedRow(draft, ids, loss, self._answer_end(ids, loss), [*self._double_bos(draft, ids)])

    def _row(
        self, draft: Draft, ids: list[int], offsets: Sequence[Span] | None, encoded: dict[str, list[int]]
    ) -> PreparedRow:
        faults = [*draft.faults, *self._double_bos(draft, ids)]
        loss = [(0, len(ids))] if ids else []
        if draft.generated is not None:
            loss = list(_token_runs(draft.generated, offsets or []))
            faults += self._mask_faults(ids, loss, has_offsets=offsets is not None)
        if draft.prompt is not None:
            prompt = encoded[draft.prompt]
            shared = _common_prefix(prompt, ids)
            # Where the prompt's layout is our own assumption, its seam says nothing of the user's run.
            if shared < len(prompt) and (draft.is_chat or draft.form != "alpaca"):
                faults.append(Fault(Kind.PREFIX, self._parting(draft, prompt, ids, shared)))
            if self.recipe.settings.loss != "all":
                loss = [(max(start, shared), end) for start, end in loss if end > shared]
        answer_end = self._answer_end(ids, loss)
        if draft.answered is not None and draft.generated is None:
            through_end_token = len(encoded[draft.answered]) + 1 if draft.answered else 0
            answer_end = min(answer_end, through_end_token)
        return PreparedRow(draft, ids, loss, answer_end, faults)

    def _answer_end(self, ids: list[int], loss: list[Span]) -> int:
        """The line break that follows an end token is no part of the answer."""
        if not loss:
            return 0
        start, end = loss[-1]
        while end - 1 > start and self._is_blank(ids[end - 1]):
            end -= 1
        return end

    def _double_bos(self, draft: Draft, ids: list[int]) -> Iterator[Fault]:
        bos = self.engine.facts.roles.get("bos")
        # Where BOS is also the padding, ready ids may start with any number of them.
        is_padding = draft.ids is not None and self.engine.facts.id_of("pad") == self.engine.facts.id_of("bos")
        if not bos or ids[:2] != [bos.id, bos.id] or is_padding:
            return
        if draft.ids is not None:
            cause = "Encode a rendered chat with `add_special_tokens=False`."
        elif draft.is_chat:
            cause = "The chat template writes both, or a message brings one. Remove one of them."
        elif draft.text.startswith(bos.token * 2):
            cause = "The text has both. Remove one of them."
        else:
            cause = (
                "The text has one and the tokenizer adds another, which TRL prevents only from 1.21 on. "
                "Remove it from the text, or give `messages`."
            )
        yield Fault(Kind.DOUBLE_BOS, f"The row starts with BOS {quoted(bos.token)} twice. {cause}")

    def _mask_faults(self, ids: list[int], loss: list[Span], has_offsets: bool) -> Iterator[Fault]:
        if not has_offsets:
            yield Fault(Kind.NO_MASK, _NO_OFFSETS)
            return
        if not loss:
            reason = "The chat template marks nothing in this row as generated, so SFTTrainer raises `RuntimeError`."
            yield Fault(Kind.NO_MASK, f"{reason} Give the row an answer whose role is `assistant`, or remove it.")
            return
        added = self.engine.facts.added_by_id
        end = self._answer_end(ids, loss)
        last = added.get(ids[end - 1])
        following = next((added.get(number) for number in ids[end:] if not self._is_blank(number)), None)
        if following and following.special and not (last and (last.special or last.token == self.recipe.eos)):
            reason = (
                f"The answer's end token {quoted(following.token)} is outside the generation marks, and gets no loss. "
                "Move it before `{% endgeneration %}`."
            )
            yield Fault(Kind.NO_END, reason)

    def _parting(self, draft: Draft, prompt: list[int], ids: list[int], shared: int) -> str:
        before = self.engine.decode(ids[max(shared - _CONTEXT_TOKENS, 0) : shared])
        asked = self.engine.decode(prompt[shared : shared + _CONTEXT_TOKENS])
        trained = self.engine.decode(ids[shared : shared + _CONTEXT_TOKENS])
        place = f"After {quoted(before)}" if before else "At the start"
        fact = f"{place}, the prompt alone has {quoted(asked)}, and the whole row has {quoted(trained)}."
        prompt_text = draft.prompt or ""
        if not draft.text.startswith(prompt_text):
            remedy = "Start each answer as the generation prompt does, or use a template that writes both alike."
        elif draft.is_chat:
            remedy = "The answer's start merges with the header into one token. Strip the white space before it."
        elif prompt[-1] in self.engine.facts.added_by_id and self.engine.decode(prompt[-1:]) not in prompt_text:
            remedy = "The tokenizer appends that token to each text. Leave it off when you generate."
        elif prompt_text[-1:].isspace():
            remedy = "Move the white space at the prompt's end to the start of the completion."
        else:
            remedy = "The two merge into one token. Start the completion with a space, or end the prompt in a marker."
        return f"{fact} {remedy}"


def _common_prefix(prompt: list[int], ids: list[int]) -> int:
    if ids[: len(prompt)] == prompt:
        return len(prompt)
    for index, (asked, trained) in enumerate(zip(prompt, ids, strict=False)):
        if asked != trained:
            return index
    return len(ids)


def _token_runs(generated: list[Span], offsets: Sequence[Span]) -> Iterator[Span]:
    """The tokens that overlap each span of text, as transformers finds them."""
    taken = 0
    for start, end in generated:
        first = bisect_right(offsets, start, lo=taken, key=itemgetter(1))
        taken = bisect_left(offsets, end, lo=taken, key=itemgetter(0))
        if first < taken:
            yield first, taken


def _labeled_runs(labels: list[int]) -> Iterator[Span]:
    start = 0
    for is_labeled, run in groupby(labels, IGNORED_LABEL.__ne__):
        end = start + len(list(run))
        if is_labeled:
            yield start, end
        start = end
