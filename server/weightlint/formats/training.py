"""How far training had come when a checkpoint was saved, and how much of the file is the optimizer's."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Plain, Tensor
from weightlint.formats.json_file import read_json
from weightlint.formats.shares import Tally
from weightlint.formats.source import Fault
from weightlint.runtime import files
from weightlint.wording import file_size

_EPOCH_KEYS = ("epoch", "current_epoch", "cur_epoch")
_STEP_KEYS = ("global_step", "global_steps", "step", "steps", "iteration", "iter", "iter_num", "num_updates")
_LOSS_KEYS = ("loss", "train_loss", "val_loss")
#: Where mmengine, fairseq and others keep those counters.
_COUNTER_HOMES = ("meta", "extra_state", "trainer_state", "train_state", "state")
_OPTIMIZER_DEPTH = 3


@dataclass(frozen=True)
class Training:
    epoch: float | None
    step: float | None
    #: The bytes of the optimizer's state, and their part of the file, from 0 to 1.
    optimizer_size: int
    optimizer_share: float

    def __str__(self) -> str:
        counters = {"epoch": self.epoch, "step": self.step}
        phrases = [f"{noun} {round(value, 2):,.12g}" for noun, value in counters.items() if value is not None]
        if self.optimizer_size:
            phrases.append(f"optimizer state {file_size(self.optimizer_size)}, {self.optimizer_share:.0%} of the file")
        return " · ".join(phrases)


def training(checkpoint: Checkpoint, tally: Tally) -> Training | None:
    counters = _counters(checkpoint.root) or _trainer_state(checkpoint.path) or _deepspeed_step(checkpoint)
    epoch, step = (next(filter(_is_count, map(counters.get, keys)), None) for keys in (_EPOCH_KEYS, _STEP_KEYS))
    prefixes = _optimizer_prefixes(checkpoint)
    size = tally.share("", (name for name in checkpoint.tensors if name.startswith(prefixes))).size if prefixes else 0
    if not checkpoint.tensors or (epoch is None and step is None and not size):
        return None
    return Training(epoch, step, size, min(size / checkpoint.size, 1.0))


def kind_of(checkpoint: Checkpoint, progress: Training | None) -> str:
    """What to call it, if it is no adapter."""
    root = checkpoint.root
    kinds = (
        ("Unreadable", root is None),
        ("One rank's part", checkpoint.sharding and checkpoint.sharding.is_part),
        ("Diffusers pipeline", checkpoint.parts),
        ("Training checkpoint", progress),
        ("TorchScript model", checkpoint.format == "torchscript"),
        ("Pickled model", isinstance(root, Branch) and root.kind == "module"),
        ("Model", checkpoint.config or checkpoint.is_gguf),
        ("Tensor", isinstance(root, Tensor)),
        ("Saved object", not checkpoint.tensors and checkpoint.format != "safetensors"),
    )
    return next((kind for kind, applies in kinds if applies), "Weights")


def model_tensors(checkpoint: Checkpoint) -> Mapping[str, Tensor]:
    """All but an optimizer's state."""
    prefixes = _optimizer_prefixes(checkpoint)
    return {name: tensor for name, tensor in checkpoint.tensors.items() if not name.startswith(prefixes)}


def last_loss(checkpoint: Checkpoint) -> float | None:
    """The last one that Trainer logged, or one that a checkpoint holds as a number."""
    history = _trainer_state(checkpoint.path).get("log_history")
    for entry in reversed(history) if isinstance(history, list) else ():
        if isinstance(entry, dict) and isinstance(entry.get("loss"), int | float):
            # Trainer logs a NaN loss as 0, and only the gradient's norm tells.
            is_hidden_nan = not entry["loss"] and str(entry.get("grad_norm")) == "nan"
            return math.nan if is_hidden_nan else float(entry["loss"])
    entries = checkpoint.root.children if isinstance(checkpoint.root, Branch) else {}
    for node in map(entries.get, _LOSS_KEYS):
        if isinstance(node, Plain) and isinstance(node.value, float):
            return node.value
    return None


def _optimizer_prefixes(checkpoint: Checkpoint) -> tuple[str, ...]:
    return tuple(islice(_optimizers(checkpoint.root, "", _OPTIMIZER_DEPTH), 100))


def _is_count(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**63


def _counters(root: Node | None) -> Mapping[Any, Any]:
    if not isinstance(root, Branch):
        return {}
    homes = [home for key in _COUNTER_HOMES if isinstance(home := root.children.get(key), Branch)]
    found = ((key, home.children.get(key)) for home in (*homes, root) for key in _EPOCH_KEYS + _STEP_KEYS)
    return {key: node.value for key, node in found if isinstance(node, Plain)}


def _trainer_state(folder: str) -> Mapping[str, Any]:
    """What transformers' Trainer writes into a `checkpoint-500` folder."""
    try:
        return read_json(os.path.join(folder, "trainer_state.json"), files) if files.is_dir(folder) else {}
    except Fault:
        return {}


def _deepspeed_step(checkpoint: Checkpoint) -> Mapping[str, int]:
    step = checkpoint.metadata.get("global_steps", "")
    return {"step": int(step)} if checkpoint.format == "deepspeed" and step.isdecimal() and len(step) < 20 else {}


def _optimizers(node: Node | None, prefix: str, depth: int) -> Iterator[str]:
    """By the keys of `Optimizer.state_dict()`, whatever it is saved under; else by a telling name."""
    if not isinstance(node, Branch):
        return
    if ("state" in node.children and "param_groups" in node.children) or prefix.lower().startswith("optim"):
        yield prefix
    elif depth:
        for key, child in islice(node.children.items(), 100):
            yield from _optimizers(child, f"{prefix}{key}.", depth - 1)
