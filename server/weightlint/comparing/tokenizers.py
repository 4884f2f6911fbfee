"""Whether two models' tokenizers, chat templates and ends of generation agree."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from weightlint.formats.checkpoint import Checkpoint
from weightlint.records import WeightlintError
from weightlint.runtime import files
from weightlint.tokenizer.engine import Engine
from weightlint.tokenizer.folder import GENERATION_CONFIG, is_tokenizer_file, is_tokenizer_folder
from weightlint.tokenizer.loading import load
from weightlint.tokenizer.model import stop_ids
from weightlint.tokenizer.templates import read_templates
from weightlint.values.settings import OtherChange
from weightlint.wording import quoted

#: Where tokenizers with one vocabulary part: spaces, digits, contractions, line ends and other scripts.
_TEXTS = ("Hello world", "It's 12345.67, isn't it?", "def f(x):\n    return  x\n\n", "naïve 你好 привет 🙂")


class Agreement(NamedTuple):
    #: Whether both sides have a tokenizer, so that there was something to compare.
    applies: bool = False
    changes: tuple[OtherChange, ...] = ()
    #: Why they were not compared.
    obstacle: str = ""


def compare_tokenizers(first: Checkpoint, second: Checkpoint) -> Agreement:
    """Two GGUFs are left to the comparison of their metadata."""
    if not (_has_tokenizer(first) and _has_tokenizer(second)) or (first.is_gguf and second.is_gguf):
        return Agreement()
    a, b = Path(first.path), Path(second.path)
    are_folders = not (first.is_gguf or second.is_gguf)
    try:
        changes = list(_template_changes(a, b))
        if are_folders:
            changes += _stop_changes(a, b)
        if not (are_folders and _tokenizer_files(a) == _tokenizer_files(b)):
            changes += _encoding_changes(load(a), load(b), are_folders)
    except WeightlintError as error:
        return Agreement(True, obstacle=str(error).rstrip("."))
    return Agreement(True, tuple(changes))


def _has_tokenizer(checkpoint: Checkpoint) -> bool:
    if checkpoint.is_gguf:
        return "tokenizer.ggml.tokens" in checkpoint.metadata and files.is_file(checkpoint.path)
    return is_tokenizer_folder(checkpoint.path)


def _tokenizer_files(folder: Path) -> dict[str, bytes]:
    paths = (folder / name for name in files.entries(folder))
    return {path.name: files.read_bytes(path) for path in paths if is_tokenizer_file(path) and files.is_file(path)}


def _template_changes(a: Path, b: Path) -> Iterator[OtherChange]:
    old = {name: template.source for name, template in read_templates(a).items()}
    new = {name: template.source for name, template in read_templates(b).items()}
    for name in dict.fromkeys([*old, *new]):
        if old.get(name) != new.get(name):
            label = "chat template" if name == "default" else f"chat template {name}"
            yield OtherChange(label, old.get(name), new.get(name))


def _stop_changes(a: Path, b: Path) -> Iterator[OtherChange]:
    """Without that file on either side, the configs' own comparison covers it."""
    old, new = stop_ids(a)[1], stop_ids(b)[1]
    if set(old) != set(new) and any(files.is_file(folder / GENERATION_CONFIG) for folder in (a, b)):
        yield OtherChange("eos_token_id", json.dumps(old), json.dumps(new))


def _encoding_changes(old: Engine, new: Engine, are_folders: bool) -> Iterator[OtherChange]:
    if old.facts.id_of("eos") != new.facts.id_of("eos"):
        yield OtherChange("EOS", _eos(old), _eos(new))
    before, after = _tokens_by_id(old), _tokens_by_id(new)
    # llama.cpp pads the vocabulary to the embedding's rows.
    ids = before.keys() | after.keys() if are_folders else min(before, after, key=len).keys()
    differing = sorted(number for number in ids if before.get(number) != after.get(number))
    if differing:
        number = differing[0]
        others = f" and {len(differing) - 1:,} more" if differing[1:] else ""
        yield OtherChange(f"token {number}{others}", before.get(number), after.get(number))
        return
    for text in _TEXTS:
        old_ids, new_ids = old.encode(text, add_special_tokens=True), new.encode(text, add_special_tokens=True)
        if old_ids != new_ids:
            yield OtherChange(f"the ids of {text!r}", json.dumps(old_ids), json.dumps(new_ids))
            return


def _tokens_by_id(engine: Engine) -> dict[int, str]:
    """llama.cpp writes the spaces of an added token as spaces."""
    return {number: token.replace("▁", " ") for token, number in engine.vocabulary().items()}


def _eos(engine: Engine) -> str | None:
    eos = engine.facts.roles.get("eos")
    return f"{quoted(eos.token)} (id {eos.id})" if eos else None
