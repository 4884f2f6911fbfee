"""A model folder as one thing: the weights that a loader would pick, with the configs that describe them."""

import errno
import os
import re
from dataclasses import replace
from typing import Any

from weightlint.formats import distributed, names
from weightlint.formats.architecture import quoted_figures
from weightlint.formats.checkpoint import Checkpoint, Node
from weightlint.formats.json_file import read_json
from weightlint.formats.quantization import with_quantization
from weightlint.formats.shards import combined, read_index, read_numbered, read_whole
from weightlint.formats.source import Disk, Fault, unreadable
from weightlint.formats.weight_file import refused
from weightlint.runtime import files
from weightlint.wording import listed, quoted

_PIPELINE_INDEX = "model_index.json"
_CONFIG, _ADAPTER_CONFIG = "config.json", "adapter_config.json"
_ADAPTER_STEM = names.STEMS[0]
#: A folder such as `2_Dense`, in which sentence-transformers keeps a later layer.
_NUMBERED_MODULE = re.compile(r"\d+_[A-Z]")


def is_model_folder(path: files.AnyPath) -> bool:
    """Whether it is one model, and not merely a folder with weight files in it. It goes by names where it can."""
    entries = files.entries(path)
    if _PIPELINE_INDEX in entries:
        return True
    if _may_be_distributed(entries) and distributed.is_distributed(os.fspath(path), entries, files):
        return True
    if (main := _main_weights(entries)) is None:
        return False
    described = _CONFIG in entries or _ADAPTER_CONFIG in entries or names.is_shard_index(main)
    return described or all(map(_is_standard, _weight_files(entries)))


def read_model(path: str, disk: Disk) -> Checkpoint:
    if not disk.is_dir(path):
        return _read_file(path, disk)
    entries = disk.entries(path)
    return _read_pipeline(path, disk) if _PIPELINE_INDEX in entries else _read_folder(path, entries, disk)


def _read_file(path: str, disk: Disk) -> Checkpoint:
    if names.is_shard_index(path):
        return _with_configs(read_index(path, disk), disk)
    if whole := distributed.read_from_part(path, disk):
        return _with_configs(whole, disk, folder=whole.path)
    return _with_configs(distributed.as_part(read_whole(path, disk), disk), disk)


def side_files(checkpoint: Checkpoint) -> list[str]:
    """The weight files in a model's folder that are not read with it, and are neither copies of it nor a trainer's."""
    entries = files.entries(checkpoint.path) if files.is_dir(checkpoint.path) else []
    read = {os.path.basename(path) for path in checkpoint.files}
    others = []
    for name in entries:
        if _NUMBERED_MODULE.match(name):
            inner = files.entries(os.path.join(checkpoint.path, name))
            others += [f"{name}/{file}" for file in _weight_files(inner)]
        elif name not in read and _weight_files([name]) and not (_is_standard(name) or names.is_shard_index(name)):
            others.append(name)
    return others


def _weight_files(entries: list[str]) -> list[str]:
    """Of numbered shards, only the first that is there."""
    found: dict[str, str] = {}
    for name in entries:
        is_weights = name.lower().endswith(names.WEIGHT_SUFFIXES) or names.is_shard_index(name)
        if is_weights and not name.lower().startswith((".", names.UNFROZEN_WEIGHTS, *names.TRAINING_STEMS)):
            found.setdefault(names.NUMBERED_SHARD.sub("-N", name), name)
    return list(found.values())


def _may_be_distributed(entries: list[str]) -> bool:
    """A trainer may keep the ranks' files beside gathered weights, and then those are the model."""
    return not any(map(_is_standard, _weight_files(entries)))


def _is_standard(name: str) -> bool:
    return names.stem(name) in names.STEMS and name.lower().endswith((".safetensors", ".bin", ".json"))


def _main_weights(entries: list[str]) -> str | None:
    """As `from_pretrained` chooses: no variant before `.fp16`, safetensors before a pickle, one file before shards."""

    def preference(name: str) -> tuple[bool, ...]:
        words = set(names.NUMBERED_SHARD.sub("", name).lower().split(".")[1:])
        return (
            names.stem(name) != _ADAPTER_STEM,
            names.NUMBERED_SHARD.search(name) is not None,
            names.stem(name) == "consolidated",
            not words <= {"safetensors", "bin", "index", "json"},
            "safetensors" not in words,
            names.is_shard_index(name),
            "fp16" not in words,
        )

    weights = _weight_files(entries)
    if standard := list(filter(_is_standard, weights)):
        return min(standard, key=preference)
    others = list(filter(names.is_shard_index, weights)) or weights
    return others[0] if len(others) == 1 else None


def _named_weights(path: str, entries: list[str], disk: Disk) -> str | None:
    """The file that the config's `transformers_weights` names, which `from_pretrained` takes before any other."""
    if _CONFIG not in entries or _ADAPTER_CONFIG in entries or len(_weight_files(entries)) < 2:
        return None
    try:
        named = read_json(os.path.join(path, _CONFIG), disk).get("transformers_weights")
    except Fault:
        return None
    return named if named in entries else None


def _read_folder(path: str, entries: list[str], disk: Disk) -> Checkpoint:
    if _may_be_distributed(entries) and (whole := distributed.read(path, entries, disk)):
        return _with_configs(whole, disk, folder=path)
    if (main := _named_weights(path, entries, disk) or _main_weights(entries)) is None:
        return _with_configs(refused(path, _no_model(path, entries)), disk, folder=path)
    checkpoint = _with_configs(_read_weights(os.path.join(path, main), disk), disk, folder=path)
    beside = [names.UNFROZEN_WEIGHTS] if names.UNFROZEN_WEIGHTS in entries else []
    if names.stem(main) == _ADAPTER_STEM:
        base = _main_weights([name for name in entries if _is_standard(name) and names.stem(name) != _ADAPTER_STEM])
        beside += [base] if base else []
    companions = {name: with_quantization(_read_weights(os.path.join(path, name), disk)) for name in beside}
    findings = checkpoint.findings + tuple(finding for other in companions.values() for finding in other.findings)
    return replace(checkpoint, path=path, picked=os.path.join(path, main), companions=companions, findings=findings)


def _read_weights(path: str, disk: Disk) -> Checkpoint:
    if names.is_shard_index(path):
        return read_index(path, disk)
    if not names.NUMBERED_SHARD.search(os.path.basename(path)):
        return read_whole(path, disk)
    whole = read_numbered(path, disk)
    if not _is_standard(path):
        return whole
    cause = "is a shard whose `.index.json` is missing, and `from_pretrained` needs that. Download the index too."
    return replace(whole, findings=(*whole.findings, Fault("missing-shard", cause).finding(path)))


def _no_model(path: str, entries: list[str]) -> Fault:
    if not entries and os.path.isdir(path) and not os.access(path, os.R_OK):
        return unreadable(PermissionError(errno.EACCES, os.strerror(errno.EACCES)))
    if weights := _weight_files(entries):
        return Fault("not-a-model", f"is not one model: it holds {listed(map(quoted, weights))}. Name one of them.")
    remedy = "Download the weights too." if _CONFIG in entries else "Name a weight file, or the folder that holds it."
    return Fault("not-a-model", f"is a folder with no safetensors, torch or GGUF weights in it. {remedy}")


def _read_pipeline(path: str, disk: Disk) -> Checkpoint:
    try:
        index = read_json(index_path := os.path.join(path, _PIPELINE_INDEX), disk)
    except Fault as fault:
        return Checkpoint(path, None, findings=(fault.finding(index_path),))
    parts = {}
    for name in disk.entries(path):
        if isinstance(component := index.get(name), list) and any(component):
            entries = disk.entries(folder := os.path.join(path, name))
            if _CONFIG in entries or _weight_files(entries):  # A scheduler or tokenizer has neither.
                parts[name] = _read_folder(folder, entries, disk)
    if not parts:
        return replace(refused(path, _no_model(path, [_CONFIG])), config=index)
    kinds = {part.format for part in parts.values() if part.format}
    roots: dict[str | int, Node] = {name: part.root for name, part in parts.items() if part.root}
    whole = combined(path, kinds.pop() if len(kinds) == 1 else "sharded", roots, list(parts.values()))
    return replace(whole, config=index, parts=parts)


def _with_configs(checkpoint: Checkpoint, disk: Disk, folder: str | None = None) -> Checkpoint:
    """A config says nothing of the other files in its folder, such as an optimizer's."""
    home, own_name = os.path.split(checkpoint.path) if folder is None else (folder, None)
    findings = list(checkpoint.findings)

    def config(name: str) -> dict[str, Any] | None:
        if not disk.is_file(path := os.path.join(home, name)):
            return None
        if (
            own_name
            and names.stem(own_name) not in names.STEMS
            and own_name != _main_weights(disk.entries(home or "."))
        ):
            return None
        try:
            return read_json(path, disk)
        except Fault as fault:
            if not own_name:
                findings.append(fault.finding(path))
            elif name == _ADAPTER_CONFIG:  # The file itself is sound, but has lost its alphas.
                findings.append(replace(fault.finding(path), severity="warning"))
            return None

    model, adapter = config(_CONFIG), config(_ADAPTER_CONFIG)
    if not own_name and (keys := quoted_figures(model or {})):
        fact = f"has text for a number in {listed(map(quoted, keys))}, which transformers refuses. Remove the quotes."
        findings.append(Fault("corrupt", fact).finding(os.path.join(home, _CONFIG)))
    return with_quantization(replace(checkpoint, config=model, adapter_config=adapter, findings=tuple(findings)))
