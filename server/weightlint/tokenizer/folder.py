"""The files of a tokenizer folder, and what keeps transformers from reading them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from weightlint.code_names import FindingCode
from weightlint.records import Finding, WeightlintError
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.wording import quoted

CONFIG = "tokenizer_config.json"
BACKEND = "tokenizer.json"
TOKEN_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
MODEL_CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
TEMPLATE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
PROCESSOR_TEMPLATE = "chat_template.json"

_SURE_SIGNS = (CONFIG, BACKEND, "tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "tekken.json")
#: Any project may have these, so they count only beside a model's config.
_WEAK_SIGNS = ("vocab.txt", "vocab.json")
_PARTS = {*_SURE_SIGNS, *_WEAK_SIGNS, "merges.txt", TOKEN_MAP, ADDED_TOKENS, TEMPLATE, PROCESSOR_TEMPLATE}
_LOOKS_LIKE_A_PART = re.compile(r".*tokenizer.*\.json|.*\.jinja2?", re.IGNORECASE)
#: Covers the `vocab_files_names` of transformers' classes.
_VOCABULARY = re.compile(
    r"(.*vocab.*|merges|dict|tekken|tokenizer(\.[\d.]+)?|normalizer|emoji|byte_maps|word_\w+)\.(json|txt)"
    r"|.*\.(model|spm|codes|tokenizer|tiktoken)"
)


class Unloadable(WeightlintError):
    """The folder's or the GGUF's tokenizer does not load. Its one argument is the finding that says why."""

    @property
    def finding(self) -> Finding:
        found: Finding = self.args[0]
        return found

    def __str__(self) -> str:
        return self.finding.message


def unloadable(
    code: FindingCode, message: str, path: Path, line: int | None = None, column: int | None = None
) -> Unloadable:
    return Unloadable(Finding(code, "error", message, str(path), line, column))


def is_tokenizer_folder(path: files.AnyPath) -> bool:
    def has(*names: str) -> bool:
        return any(files.is_file(Path(path, name)) for name in names)

    return files.is_dir(path) and (has(*_SURE_SIGNS) or (has(*_WEAK_SIGNS) and has(MODEL_CONFIG)))


def has_tokenizer_name(names: Iterable[str]) -> bool:
    """Whether a folder of these entries is worth asking `is_tokenizer_folder` about."""
    return any(name.lower() in _SURE_SIGNS + _WEAK_SIGNS for name in names)


def is_tokenizer_file(path: files.AnyPath) -> bool:
    """Whether it is a vocabulary, config or template that stands for the tokenizer folder that holds it."""
    path = Path(path)
    return (path.name in _PARTS or path.parent.name == TEMPLATE_FOLDER) and is_tokenizer_folder(folder_of(path))


def folder_of(path: files.AnyPath) -> Path:
    """The folder that is meant by a folder or by one of its files. A GGUF is a tokenizer's folder in one file."""
    path = Path(path)
    if files.is_dir(path) or is_gguf(path):
        return path
    return path.parent.parent if path.parent.name == TEMPLATE_FOLDER else path.parent


def named_folder(path: Path) -> Path:
    """Like `folder_of`, but a file with a vocabulary or template that the folder does not use is refused."""
    is_used = path.name in _PARTS or path.parent.name == TEMPLATE_FOLDER
    if files.is_file(path) and _LOOKS_LIKE_A_PART.fullmatch(path.name) and not is_used:
        message = (
            f"AutoTokenizer reads no file named {quoted(path.name)}. "
            f"Put it in a tokenizer folder of its own, as `{BACKEND}`, `{CONFIG}` or `{TEMPLATE}`."
        )
        raise unloadable("no-tokenizer", message, path)
    return folder_of(path)


def is_gguf(path: Path) -> bool:
    """By its name or its first bytes, since Ollama and the Hub's cache name a file by its hash."""
    if path.name in _PARTS or not files.is_file(path):
        return False
    if path.suffix.lower() == ".gguf":
        return True
    try:
        with files.open_binary(path) as file:
            return file.read(4) == b"GGUF"
    except OSError:
        return False


def vocabulary_files(folder: Path) -> list[Path]:
    """With `tokenizer.json` first, since it wins over the others."""
    from weightlint.formats import limits

    names = sorted(filter(_VOCABULARY.fullmatch, files.entries(folder)), key=lambda name: name != BACKEND)
    paths = []
    for path in map(folder.joinpath, names):
        is_weights = path.suffix == ".model" and _size(path) > limits.CONFIG_BYTES.most
        if files.is_file(path) and not is_weights:
            paths.append(path)
    return paths


def _size(path: Path) -> int:
    stamp = files.stamp(path)
    return stamp.size if stamp else 0


def read_content(path: Path) -> bytes:
    # The server and the template worker import this module as they start, and read no file.
    from weightlint.formats import limits
    from weightlint.formats.impostors import check_is_no_placeholder
    from weightlint.formats.source import Fault

    try:
        limits.CONFIG_BYTES.check(_size(path))
        if content := files.read_bytes(path):  # An empty template or list of merges is no fault.
            check_is_no_placeholder(content[:1024], len(content))
    except OSError as error:
        raise unloadable("unreadable", f"{quoted(path.name)} cannot be read: {error.strerror}.", path) from None
    except Fault as fault:
        raise Unloadable(fault.finding(str(path))) from None
    return content


def read_text(path: Path) -> str:
    """As transformers reads it: strict UTF-8, with a byte order mark left in."""
    try:
        return read_content(path).decode()
    except UnicodeDecodeError as error:
        message = f"{quoted(path.name)} is not UTF-8 (at byte {error.start:,}). Save it as UTF-8."
        raise unloadable("corrupt", message, path, error.object.count(b"\n", 0, error.start) + 1, 1) from None


def read_object(path: Path) -> dict[str, Any]:
    """A JSON object; an empty one where there is no such file."""
    from weightlint.formats.json_file import parse_object
    from weightlint.formats.source import Fault

    if not files.is_file(path):
        return {}
    text, name = read_text(path), quoted(path.name)
    if text.startswith("\ufeff"):
        message = f"{name} starts with a byte order mark (BOM), which transformers refuses. Save it as plain UTF-8."
        raise unloadable("corrupt", message, path, 1, 1)
    try:
        return parse_object(text)
    except Fault as fault:
        raise Unloadable(fault.finding(str(path))) from None


read_config = cached(32)(read_object)


def token_settings(folder: Path) -> dict[str, Any]:
    """The tokenizer's config, under the older `special_tokens_map.json` where transformers still reads that."""
    config = read_config(folder / CONFIG)
    return config if "added_tokens_decoder" in config else config | read_config(folder / TOKEN_MAP)


def token_text(setting: object) -> str | None:
    """A token is saved as its text, or as an object with flags."""
    text = setting.get("content") if isinstance(setting, dict) else setting
    return text if isinstance(text, str) else None
