"""Targets from the disk: a weight file, a model folder, its config.json, or the user's own code."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from weightlint import formats
from weightlint.formats import coverage
from weightlint.formats.checkpoint import Branch, Checkpoint
from weightlint.formats.json_file import read_json
from weightlint.formats.source import Fault
from weightlint.formats.vocabulary import generates_text, is_token_embedding
from weightlint.matching.comparison import Keys, flat_shapes, tensor_shape
from weightlint.matching.entries import entries_of
from weightlint.matching.forms import SpecialShape
from weightlint.matching.key_rules import Rule, apply
from weightlint.matching.target import Shape, Target
from weightlint.matching.targets import builder, models, usercode
from weightlint.matching.targets.models import NotBuilt
from weightlint.records import Finding, serious
from weightlint.runtime import files, progress
from weightlint.runtime.cache import cached
from weightlint.runtime.worker import Worker
from weightlint.wording import counted

RUN_SECONDS = 600
_CALLABLE = re.compile(r"(.+\.py):([\w.]+)", re.IGNORECASE | re.DOTALL)
_ENTRY = re.compile(rf"(.+(?:{'|'.join(map(re.escape, formats.WEIGHT_SUFFIXES))})):(.+)", re.IGNORECASE | re.DOTALL)


def callable_in(text: files.AnyPath) -> tuple[str, str] | None:
    """The file and the name in `file.py:callable`."""
    if match := _CALLABLE.fullmatch(os.fspath(text)):
        return match[1], match[2]
    return None


def entry_in(text: files.AnyPath) -> tuple[str, str] | None:
    """The file and the key in `last.pt:model`."""
    match = _ENTRY.fullmatch(os.fspath(text))
    if match and not files.exists(text):
        return match[1], match[2]
    return None


def entry_target(path: str, key: str) -> Target:
    """One entry of a training checkpoint."""
    checkpoint = formats.read(path)
    if not checkpoint.root:
        return _file_target(checkpoint, {})
    selected = apply([Rule("select", key)], checkpoint.root)
    return _file_target(checkpoint, flat_shapes(selected.entries))


def run_target(script: files.AnyPath, name: str, keys: Keys | None = None) -> Target:
    """Runs the user's code, in a process of its own. Call it only on their command.

    Given a source's `keys`, it also learns what the model's own hooks do with them.
    """
    job = partial(usercode.build_from_code, os.fspath(files.existing(script)), name, keys or {})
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
    if built.is_rejected:
        if faults := [fault for fault in formats.read(folder or ".").findings if fault.path == config_path]:
            return Target({}, findings=tuple(faults))
        message = f"No weights can load into this model, as {built.reason}. Correct its config."
        return Target({}, findings=(Finding("no-model", "error", message, config_path),))
    headers = _from_headers(folder or ".")
    if not headers.shapes:
        message = f"There are no weights to compare with, and the model was not built: {built.reason}."
        return replace(headers, findings=(Finding("no-model", "error", message, config_path), *headers.findings))
    message = f"Compared with the headers of its weights, not with the model itself: {built.reason}."
    note = Finding("no-model", "info", message, config_path)
    return replace(_with_tied_head(headers, config), findings=(*headers.findings, note))


def target_for(config: Mapping[str, Any], class_name: str = "", build: bool = True) -> Target | NotBuilt:
    """The transformers model with this config, or the reason why it cannot be had."""
    if not isinstance(config.get("model_type"), str):
        return NotBuilt("its config is not one of transformers")
    if config.get("quantization_config"):
        return NotBuilt("a quantized model has other keys than its config describes")
    settings = {key: value for key, value in config.items() if key != "quantization_config"}
    return builder.ask(models.build_from_config, settings, class_name, build=build)


def _from_headers(path: files.AnyPath) -> Target:
    checkpoint = formats.read(path)
    top = entries_of(checkpoint.root) or {}
    entries = tuple(str(key) for key, node in top.items() if isinstance(node, Branch) and flat_shapes(node))
    target = _file_target(checkpoint, saved_shapes(checkpoint), entries)
    if unnamed := coverage.unnamed(checkpoint):
        message = (
            f"The target holds {counted(len(unnamed), 'tensor')} without a name, such as a quantized layer's packed "
            "weights, so nothing can be compared with that part. Name the model itself, as `file.py:callable`."
        )
        finding = Finding("unsupported-format", "error", message, checkpoint.path)
        return replace(target, findings=(*target.findings, finding))
    return target


def saved_shapes(checkpoint: Checkpoint) -> dict[str, Shape]:
    """The shape of each tensor and numpy array in a file, under its dotted name."""
    shapes = {name: tensor_shape(tensor) for name, tensor in checkpoint.tensors.items()}
    if checkpoint.stored and checkpoint.root:  # Only a pickle has arrays.
        shapes = flat_shapes(checkpoint.root) | shapes
    return shapes


def _file_target(checkpoint: Checkpoint, shapes: Mapping[str, Shape], entries: tuple[str, ...] = ()) -> Target:
    """Arrays stand for a model's tensors, except in a training checkpoint, which may keep state of its own in them."""
    ordinary = ("meta",) if entries else ("meta", "numpy")
    forms = {}
    for name, shape in shapes.items():
        if isinstance(shape, SpecialShape) and shape.form not in ordinary:
            forms[name] = shape.form
    plain_shapes = {name: tuple(shape) for name, shape in shapes.items()}
    return Target(plain_shapes, entries=entries, findings=tuple(serious(checkpoint.findings)), forms=forms)


def _with_tied_head(headers: Target, config: Mapping[str, Any]) -> Target:
    """`save_pretrained` leaves out a language model's head where it is the embedding."""
    head = "lm_head.weight"
    shapes: dict[str, Shape | None] = dict(headers.shapes)
    embedding = next(filter(is_token_embedding, shapes), None)
    absent = not any("lm_head" in name for name in shapes) and generates_text(config)
    if embedding and absent and config.get("tie_word_embeddings", True):
        headers = replace(headers, shapes=shapes | {head: shapes[embedding]}, ties=((embedding, head),))
    return replace(headers, model_type=str(config.get("model_type", "")))
