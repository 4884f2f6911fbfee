"""A loaded tokenizer, whichever route it came by."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from weightlint.records import UsageError, WeightlintError
from weightlint.wording import quoted

if TYPE_CHECKING:
    import tokenizers

#: `tokenizers` needs some 150 bytes of memory for each character.
MAX_CHARACTERS = 10_000_000
ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")
_CLEAN_UPS = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")

Route = Literal["direct", "snapshot", "live", "gguf"]
Span = tuple[int, int]


@dataclass(frozen=True)
class SpecialToken:
    token: str
    id: int | None


class AddedToken(NamedTuple):
    id: int
    token: str
    #: Whether `skip_special_tokens` drops it.
    special: bool


@dataclass(frozen=True)
class Facts:
    """All that is known of a tokenizer without encoding anything."""

    route: Route
    class_name: str
    length: int
    vocab_size: int
    #: By role, such as `bos` or `image`.
    roles: dict[str, SpecialToken]
    added: list[AddedToken]
    #: What a chat template sees of the special tokens.
    template_variables: dict[str, Any]
    max_length: int | None
    splits_special_tokens: bool = False
    cleans_up_spaces: bool = False
    #: A text that the class encodes otherwise than `tokenizer.json` does, and the tokens of each.
    departure: tuple[str, list[str], list[str]] | None = None

    @cached_property
    def added_by_id(self) -> dict[int, AddedToken]:
        return {token.id: token for token in self.added}

    @cached_property
    def added_by_text(self) -> dict[str, AddedToken]:
        return {token.token: token for token in self.added}

    def id_of(self, role: str) -> int | None:
        return self.roles[role].id if role in self.roles else None


def stated_length(setting: object) -> int | None:
    """transformers writes a `model_max_length` of 10**30 for no limit."""
    return int(setting) if isinstance(setting, int | float) and 0 < setting < 10**9 else None


def checked_text(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UsageError(f"The text is not valid Unicode: character {error.start + 1:,} is a lone surrogate.") from None
    return text


class LibraryError(WeightlintError):
    """transformers or `tokenizers` raised. Its one argument is what they said."""

    def __str__(self) -> str:
        return f"The tokenizer fails on this input: {quoted(self.args[0], 420)}"


@contextmanager
def library_errors() -> Iterator[None]:
    """The libraries raise bare `Exception`, and for a panic in Rust not even that."""
    try:
        yield
    except (WeightlintError, ModuleNotFoundError, MemoryError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise LibraryError(f"{type(error).__name__}: {' '.join(str(error).split())[:400]}") from None


class Engine(ABC):
    """Each method gives what AutoTokenizer gives, with `add_special_tokens=False` unless it is asked for."""

    facts: Facts

    @abstractmethod
    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]: ...

    @abstractmethod
    def locate(self, text: str) -> tuple[list[int], list[Span] | None]:
        """The ids, and the code points that each covers. Pure-Python classes do not tell those."""

    def encode_many(self, texts: list[str], add_special_tokens: bool = False) -> list[list[int]]:
        return [self.encode(text, add_special_tokens) for text in texts]

    def locate_many(self, texts: list[str]) -> list[tuple[list[int], list[Span] | None]]:
        return [self.locate(text) for text in texts]

    @abstractmethod
    def count(self, texts: list[str]) -> list[int]: ...

    @abstractmethod
    def tokens(self, ids: Sequence[int]) -> list[str]:
        """The raw forms; empty for an id that has none."""

    @abstractmethod
    def decode(self, ids: list[int], skip_special_tokens: bool = False) -> str: ...

    @abstractmethod
    def vocabulary(self) -> dict[str, int]: ...


class BackendEngine(Engine):
    """The `tokenizers` library alone."""

    def __init__(self, backend: "tokenizers.Tokenizer", facts: Facts) -> None:
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = facts.splits_special_tokens
        self._backend: Any = backend
        self.facts = facts

    @library_errors()
    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        return list(self._backend.encode_batch_fast([checked_text(text)], add_special_tokens=add_special_tokens)[0].ids)

    @library_errors()
    def locate(self, text: str) -> tuple[list[int], list[Span] | None]:
        encoding = self._backend.encode(checked_text(text), add_special_tokens=False)
        return encoding.ids, encoding.offsets

    @library_errors()
    def encode_many(self, texts: list[str], add_special_tokens: bool = False) -> list[list[int]]:
        checked = list(map(checked_text, texts))
        encodings = self._backend.encode_batch_fast(checked, add_special_tokens=add_special_tokens)
        return [encoding.ids for encoding in encodings]

    @library_errors()
    def locate_many(self, texts: list[str]) -> list[tuple[list[int], list[Span] | None]]:
        encodings = self._backend.encode_batch(list(map(checked_text, texts)), add_special_tokens=False)
        return [(encoding.ids, encoding.offsets) for encoding in encodings]

    @library_errors()
    def count(self, texts: list[str]) -> list[int]:
        return list(map(len, self._backend.encode_batch_fast(list(map(checked_text, texts)), add_special_tokens=False)))

    def tokens(self, ids: Sequence[int]) -> list[str]:
        return [token or "" for token in map(self._backend.id_to_token, ids)]

    @library_errors()
    def decode(self, ids: list[int], skip_special_tokens: bool = False) -> str:
        text: str = self._backend.decode(ids, skip_special_tokens=skip_special_tokens)
        for spaced in _CLEAN_UPS if self.facts.cleans_up_spaces else ():
            text = text.replace(spaced, spaced.strip())
        return text

    def vocabulary(self) -> dict[str, int]:
        return dict(self._backend.get_vocab(with_added_tokens=True))
