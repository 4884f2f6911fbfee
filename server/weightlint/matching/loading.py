"""Targets from the disk: a weight file, a model folder, its config.json, or the user's own code."""

import json
import os
import pickle
import re
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from weightlint import formats
from weightlint.formats.checkpoint import Branch
from weightlint.formats.json_file import read_json
from weightlint.formats.source import Fault
from weightlint.formats.vocabulary import generates_text, is_token_embedding
from weightlint.matching import models, usercode
from weightlint.matching.rules import Rule, apply, entries_of, tensors_of
from weightlint.matching.target import Shape, Target
from weightlint.records import Finding, serious
from weightlint.runtime import files, packages, progress, store
from weightlint.runtime.cache import cached
from weightlint.runtime.worker import Worker, WorkerDied, WorkerTimeout
from weightlint.wording import listed

BUILD_SECONDS = 120
RUN_SECONDS = 600
_LINGER_SECONDS = 60
_CALLABLE = re.compile(r"(.+\.py):([\w.]+)", re.IGNORECASE | re.DOTALL)
_ENTRY = re.compile(rf"(.+(?:{'|'.join(map(re.escape, formats.WEIGHT_SUFFIXES))})):(.+)", re.IGNORECASE | re.DOTALL)
_ENDLESS = re.compile(r'(_layers?|_experts|"depth)": [0-9]{5}')


class _Builder:
    """Keeps torch imported for the next config, and gives the memory back when none comes."""

    def __init__(self) -> None:
        self._worker = Worker()
        self._timer = threading.Timer(0, self._worker.stop)

    def build(self, config: str, class_name: str) -> Target | str:
        self._timer.cancel()
        try:
            return self._worker.call(partial(models.build_from_config, config, class_name), BUILD_SECONDS)
        finally:
            self._timer = threading.Timer(_LINGER_SECONDS, self._worker.stop)
            self._timer.daemon = True
            self._timer.start()


_builder = _Builder()


def callable_in(text: files.AnyPath) -> tuple[str, str] | None:
    """The file and the name in `file.py:callable`."""
    found = _CALLABLE.fullmatch(os.fspath(text))
    return (found[1], found[2]) if found else None


def entry_in(text: files.AnyPath) -> tuple[str, str] | None:
    """The file and the key in `last.pt:model`."""
    found = _ENTRY.fullmatch(os.fspath(text))
    return (found[1], found[2]) if found and not files.exists(text) else None


def entry_target(path: str, key: str) -> Target:
    checkpoint = formats.read(path)
    tensors = tensors_of(apply([Rule("select", key)], checkpoint.root).entries) if checkpoint.root else {}
    return Target({name: one.shape for name, one in tensors.items()}, findings=tuple(serious(checkpoint.findings)))


def run_target(script: files.AnyPath, name: str) -> Target:
    """Runs the user's code, in a process of its own. Call it only on their command."""
    job = partial(usercode.build_from_code, os.fspath(files.existing(script)), name)
    progress.report(f"Running {name}", 0, 1)
    worker = Worker()
    try:
        return worker.call(job, RUN_SECONDS)
    finally:
        worker.stop()


@cached(16)
def load_target(
    path: files.AnyPath, class_name: str = "", overrides: tuple[tuple[str, Any], ...] = (), build: bool = True
) -> Target:
    """Runs none of the user's code, and gives findings where it cannot read.

    `class_name` is a class of transformers to use instead of the config's, such as `AutoModelForCausalLM`,
    and `overrides` are changes to the config, such as `num_labels`.
    With `build` off, a model that no earlier run has built is known by its headers alone.
    """
    folder, name = os.path.split(os.fspath(path))
    if files.is_dir(path):
        folder, name = os.fspath(path), "config.json"
    elif not name.lower().endswith("config.json") or "://" in folder:
        return _from_headers(path)
    config_path = os.path.join(folder, name)
    if not files.exists(config_path):
        return _from_headers(path)
    try:
        config = read_json(config_path, files) | dict(overrides)
    except Fault as fault:
        return Target({}, findings=(fault.finding(config_path),))
    built = target_for(config, class_name, build)
    if isinstance(built, Target):
        return built
    headers = _from_headers(folder or ".")
    if not headers.shapes:
        message = f"There are no weights to compare with, and the model was not built: {built}."
        return replace(headers, findings=(Finding("no-model", "error", message, config_path), *headers.findings))
    message = f"Compared with the headers of its weights, not with the model itself: {built}."
    note = Finding("no-model", "info", message, config_path)
    return replace(_with_tied_head(headers, config), findings=(*headers.findings, note))


def target_for(config: Mapping[str, Any], class_name: str = "", build: bool = True) -> Target | str:
    """The transformers model with this config, or the reason why it cannot be had."""
    if not isinstance(config.get("model_type"), str):
        return "its config is not one of transformers"
    if config.get("quantization_config"):
        return "a quantized model has other keys than its config describes"
    libraries = {name: packages.identity(name) for name in ("torch", "transformers")}
    if absent := [name for name, identity in libraries.items() if not identity]:
        return f"{listed(absent)} must be installed for that"
    text = json.dumps({key: value for key, value in config.items() if key != "_name_or_path"}, sort_keys=True)
    if _ENDLESS.search(text):
        return "it has 10,000 or more layers or experts, which is past weightlint's limit"
    key = ("target", text, class_name, libraries)
    if kept := store.load(key):
        built: Target | str = pickle.loads(kept)  # Written by us, never a user's file.
        return built
    if not build:
        return "it has not been built yet"
    progress.report("Building the model", 0, 1)
    try:
        built = _builder.build(text, class_name)
    except (WorkerDied, WorkerTimeout):
        return "building it took too much time or memory"
    if isinstance(built, Target) or "ImportError" not in built:  # An install would mend that one.
        store.save(key, pickle.dumps(built))
    return built


def _from_headers(path: files.AnyPath) -> Target:
    checkpoint = formats.read(path)
    shapes = {name: tensor.shape for name, tensor in checkpoint.tensors.items()}
    top = entries_of(checkpoint.root) or {}
    entries = tuple(str(key) for key, node in top.items() if isinstance(node, Branch) and formats.flatten(node))
    return Target(shapes, entries=entries, findings=tuple(serious(checkpoint.findings)))


def _with_tied_head(headers: Target, config: Mapping[str, Any]) -> Target:
    """`save_pretrained` leaves out a language model's head where it is the embedding."""
    head = "lm_head.weight"
    shapes: dict[str, Shape | None] = dict(headers.shapes)
    embedding = next(filter(is_token_embedding, shapes), None)
    absent = not any("lm_head" in name for name in shapes) and generates_text(config)
    if embedding and absent and config.get("tie_word_embeddings", True):
        headers = replace(headers, shapes=shapes | {head: shapes[embedding]}, ties=((embedding, head),))
    return replace(headers, model_type=str(config.get("model_type", "")))
