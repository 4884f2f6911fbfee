"""What a GGUF's metadata says of its tokenizer, with llama.cpp's defaults for what it leaves out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weightlint import formats
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.gguf_metadata import read_array, setting
from weightlint.formats.source import Fault, corrupt
from weightlint.runtime.cache import cached
from weightlint.tokenizer.engine import AddedToken, Facts, SpecialToken, stated_length
from weightlint.tokenizer.folder import Unloadable, unloadable
from weightlint.tokenizer.gguf.named_tokens import control_tokens, plain_tokens
from weightlint.tokenizer.gguf.splitters import SPLITTERS
from weightlint.wording import quoted

_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED = 1, 2, 3, 4
#: Each role's word in `tokenizer.ggml.WORD_token_id`. The misspelling is the format's.
_ROLE_WORDS = {"bos": "bos", "eos": "eos", "pad": "padding", "unk": "unknown", "sep": "seperator", "mask": "mask"}
_SENTENCE_PIECE_ROLES = {"unk": 0, "bos": 1, "eos": 2}
#: What llama.cpp adds to a text in a BPE file that asks for BOS or EOS and names none.
_FALLBACK_ID = 11
_TEMPLATE_KEY = "tokenizer.chat_template"


@dataclass(frozen=True)
class Vocabulary:
    path: Path
    checkpoint: Checkpoint
    #: `llama` for SentencePiece, `gpt2` for byte-level BPE, and so on.
    model: str
    #: The pre-tokenizer's name, or `default` where the file has none.
    pre: str
    tokens: list[str]
    ids: dict[str, int]
    facts: Facts
    #: What goes before and after a text that is encoded with special tokens.
    prefix: list[int]
    suffix: list[int]

    def array(self, name: str, kind: type) -> list[Any]:
        return _array(self.checkpoint, name, kind)

    def setting(self, name: str) -> Any:
        return setting(self.checkpoint, f"tokenizer.ggml.{name}")

    def not_reproduced(self, what: str) -> Unloadable:
        message = (
            f"{quoted(self.path.name)} has {what}, which weightlint cannot reproduce, so it gives no ids. "
            "Use llama.cpp's `llama-tokenize`, or name the folder that the file was converted from."
        )
        return unloadable("unsupported-format", message, self.path)

    def damaged(self, fact: str) -> Unloadable:
        return _damaged(self.checkpoint, fact)


def template_sources(path: Path) -> dict[str, str]:
    """The chat templates by name. The unnamed one is `default`."""
    sources = {}
    for key, source in formats.read(path).metadata.items():
        if key == _TEMPLATE_KEY:
            sources["default"] = source
        elif key.startswith(f"{_TEMPLATE_KEY}."):
            sources[key.removeprefix(f"{_TEMPLATE_KEY}.")] = source
    return sources


@cached(2)
def read_vocabulary(path: Path) -> Vocabulary:
    """Raises Unloadable where the file has none, or a damaged one."""
    checkpoint = formats.read(path)
    tokens = _tokens(checkpoint)
    ids = {token: number for number, token in enumerate(tokens)}
    if len(ids) < len(tokens):
        twice = next(token for number, token in enumerate(tokens) if ids[token] != number)
        raise _damaged(checkpoint, f"its vocabulary has the token {quoted(twice)} twice, which llama.cpp refuses")

    model = checkpoint.metadata.get("tokenizer.ggml.model", "")
    pre = "gemma4" if model == "gemma4" else checkpoint.metadata.get("tokenizer.ggml.pre") or "default"
    roles = _roles(checkpoint, model, tokens)
    facts = Facts(
        route="gguf",
        class_name=_class_name(model, pre),
        length=len(tokens),
        vocab_size=len(tokens),
        roles=roles,
        added=_markers(checkpoint, tokens, ids),
        template_variables={f"{role}_token": roles[role].token for role in ("bos", "eos") if role in roles},
        max_length=stated_length(
            setting(checkpoint, f"{checkpoint.metadata.get('general.architecture')}.context_length")
        ),
    )

    adds_bos = setting(checkpoint, "tokenizer.ggml.add_bos_token")
    if adds_bos is None or pre == "gemma4":  # llama.cpp overrules a Gemma 4 file that asks for none.
        adds_bos = model == "llama" or (pre in SPLITTERS and SPLITTERS[pre].adds_bos)
    prefix = [_id_or_fallback(facts, "bos")] if adds_bos else []
    suffix = [_id_or_fallback(facts, "eos")] if setting(checkpoint, "tokenizer.ggml.add_eos_token") else []
    return Vocabulary(path, checkpoint, model, pre, tokens, ids, facts, prefix, suffix)


def _tokens(checkpoint: Checkpoint) -> list[str]:
    tokens = _array(checkpoint, "tokens", str)
    errors = [finding for finding in checkpoint.findings if finding.severity == "error"]
    # A header that is cut short may have lost the merges or the template, and would give other ids in silence.
    if errors and not (tokens and checkpoint.tensors):
        raise Unloadable(errors[0])
    if not tokens:
        message = (
            f"{quoted(Path(checkpoint.path).name)} holds no tokenizer, as is normal for an adapter, a projector or an "
            "image model. Name the language model's own file."
        )
        raise unloadable("no-tokenizer", message, Path(checkpoint.path))
    return [token or f"[EMPTY_{number}]" for number, token in enumerate(tokens)]


def _array(checkpoint: Checkpoint, name: str, kind: type) -> list[Any]:
    key = f"tokenizer.ggml.{name}"
    try:
        items = read_array(checkpoint, key)
    except Fault as fault:
        raise Unloadable(fault.finding(checkpoint.path)) from None
    if items and not isinstance(items[0], kind):
        raise _damaged(checkpoint, f"its `{key}` holds items of the wrong type")
    return items


def _damaged(checkpoint: Checkpoint, fact: str) -> Unloadable:
    return Unloadable(corrupt(fact).finding(checkpoint.path))


def _class_name(model: str, pre: str) -> str:
    if model == "llama":
        return "GGUF SentencePiece"
    if model in ("gpt2", "gemma4"):
        return f"GGUF BPE ({pre})"
    return f"GGUF {model}"


def _roles(checkpoint: Checkpoint, model: str, tokens: list[str]) -> dict[str, SpecialToken]:
    """llama.cpp ignores an id that is past the vocabulary."""
    defaults = _SENTENCE_PIECE_ROLES if model == "llama" else {}
    roles = {}
    for role, word in _ROLE_WORDS.items():
        for number in (setting(checkpoint, f"tokenizer.ggml.{word}_token_id"), defaults.get(role)):
            if type(number) is int and 0 <= number < len(tokens):
                roles[role] = SpecialToken(tokens[number], number)
                break
    return roles


def _id_or_fallback(facts: Facts, role: str) -> int:
    number = facts.id_of(role)
    return min(_FALLBACK_ID, facts.length - 1) if number is None else number


def _markers(checkpoint: Checkpoint, tokens: list[str], ids: dict[str, int]) -> list[AddedToken]:
    """The tokens that are found in a text before it is cut into words."""
    kinds = _array(checkpoint, "token_type", int) or [_NORMAL] * len(tokens)
    if len(kinds) < len(tokens):
        raise _damaged(checkpoint, "it has fewer token types than tokens")
    for token in control_tokens(checkpoint, ids):
        kinds[ids[token]] = _CONTROL
    for token in plain_tokens(ids):
        kinds[ids[token]] = _NORMAL
    markers = []
    for number, (token, kind) in enumerate(zip(tokens, kinds, strict=False)):
        if kind in (_UNKNOWN, _CONTROL, _USER_DEFINED):
            markers.append(AddedToken(number, token, special=kind != _USER_DEFINED))
    return markers
