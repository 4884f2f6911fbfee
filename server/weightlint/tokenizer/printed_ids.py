"""Token ids as programs print them: bare numbers, lists, tensors, arrays, batches, and a tokenizer's whole output."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from weightlint.records import UsageError
from weightlint.wording import listed, quoted

#: The label that the loss leaves out.
IGNORED_LABEL = -100

#: A dict's key or a keyword, up to the bracket that opens its value: `'input_ids': tensor(`.
_FIELD = re.compile(
    r"""\b(?P<name>\w+)(?P<quote>['"]?)\s*[:=]\s*(?:<tf\.Tensor:[^\[<]*|[\w.]+\(\s*)?(?=\[)""",
)
#: The names of fields that hold token ids, the likeliest first.
_ID_FIELDS = (r"input_ids", r"(?!(token_type|position|word|sequence)_ids)\w*ids", r"sequences|tokens", r"\w*labels")
#: What surrounds the numbers: a size, a keyword such as `device='cuda:0'`, and a call such as `tensor(`.
_DECORATION = re.compile(r"torch\.Size\(\[[\d, ]*\]\)|\b\w+=(\([\d, ]*\)|[^\s,()\[\]]+)|\b[A-Za-z_][\w.]*\(")
_WORD = re.compile(r"[^\s,()]+")
_ID = re.compile(rf"[0-9]{{1,9}}|{IGNORED_LABEL}")


class PrintedIds(NamedTuple):
    rows: list[list[int]]
    #: The field that they were taken from, where a dict was printed.
    field: str | None


def parse(printed: str) -> PrintedIds:
    fields = list(_FIELD.finditer(printed))
    name = _field_with_ids(fields)
    if name:
        values = [_bracketed(printed, field.end()) for field in fields if field["name"] == name]
    else:
        values = list(_lists_of_numbers(_DECORATION.sub(" ", printed))) or [printed]
    rows = []
    for value in values:
        for row in re.split(r"[\[\]]", _DECORATION.sub(" ", value)):
            if words := _WORD.findall(row):
                rows.append([_as_id(word) for word in words])
    return PrintedIds(rows, name)


def _field_with_ids(fields: list[re.Match[str]]) -> str | None:
    for pattern in _ID_FIELDS:
        for field in fields:
            if re.fullmatch(pattern, field["name"]):
                return field["name"]
    if keys := dict.fromkeys(quoted(field["name"]) for field in fields if field["quote"]):
        raise UsageError(f"This has no `input_ids`, only {listed(keys)}. Paste just the list that you want decoded.")
    return None


def _lists_of_numbers(printed: str) -> Iterator[str]:
    """The outermost lists, without such brackets as a log's `[INFO]`."""
    position = 0
    while (start := printed.find("[", position)) >= 0:
        value = _bracketed(printed, start)
        position = start + len(value)
        if re.search(r"\d", value):
            yield value


def _bracketed(printed: str, start: int) -> str:
    """From the bracket at `start` to its partner, or to the end of a text that was cut."""
    depth = 0
    for bracket in re.compile(r"[\[\]]").finditer(printed, start):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            return printed[start : bracket.end()]
    return printed[start:]


def _as_id(word: str) -> int:
    if word == "...":
        raise UsageError("`...` is not a token id: the printout leaves some out. Print `ids.tolist()` instead.")
    if not _ID.fullmatch(word):
        raise UsageError(f"{quoted(word)} is not a token id. Paste whole numbers, such as `[1, 832, 311]`.")
    return int(word)
