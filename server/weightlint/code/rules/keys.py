"""`unknown-key`: a key that a checkpoint lacks, and the one that may have been meant."""

import ast
from collections.abc import Collection, Hashable

from weightlint.code.domain.abstract import Const, Container, Dict, Load, Value, Weight
from weightlint.code.editing import fixes
from weightlint.code.results import Edit, Fix
from weightlint.code.state.frame import Frame
from weightlint.code.state.report import Violation
from weightlint.wording import listed, quoted, string_literal

KEYS_SHOWN = 10
#: What checkpoints call the entry that holds the model.
_MODEL_KEYS = ("state_dict", "model", "net", "weights", "params")


def unknown_key(frame: Frame, owner: Dict, load: Load, key: Const, node: ast.expr) -> Violation:
    wanted, keys = str(key.value), [name for name in owner.slots if isinstance(name, str)]
    holders = [name for name in keys if _holds_tensors(owner.slots[name])]
    close = fixes.nearest(wanted, keys, 0.8)
    prefixed = next((name for name in keys if name.endswith(f".{wanted}") or wanted.endswith(f".{name}")), None)
    by_role = fixes.nearest(wanted, holders, 0) if any(word in wanted for word in _MODEL_KEYS) else None
    deeper = next((name for name in keys if wanted in _keys_of(owner.slots[name])), None)
    near = prefixed or close or (None if deeper else by_role or fixes.nearest(wanted, keys))
    message = f"There is no key {quoted(key.value)} in {place_of(owner, load)}."
    offered = []
    if near:
        message += f" Did you mean {quoted(near)}?"
        title = f"Replace with {quoted(near)}"
        if edit := fixes.respelt(key, wanted, near):
            offered.append(Fix(title, (edit,), changes_literals=True))
        if not (edit and frame.span(node).contains(edit.span)):
            offered.append(Fix(f"{title} here", (Edit(frame.span(node), string_literal(near)),), is_fallback=True))
    elif deeper:
        message += f" It lies one level down, in {quoted(deeper)}."
        if frame.block.text[frame.span(node).start - 1] == "[":
            edit = Edit(frame.span(node), f"{string_literal(deeper)}][{frame.block.source(node)}")
            offered.append(Fix(f"Look in {quoted(deeper)}", (edit,)))
    elif owner.slots and not any(isinstance(one, Container) for one in owner.slots.values()):
        message += " It is a plain state dict already." if any(word in wanted for word in _MODEL_KEYS) else ""
    # The keys around the nearest one are the likeliest to be meant.
    first = max(0, min(keys.index(near) - KEYS_SHOWN // 2, len(keys) - KEYS_SHOWN)) if near else 0
    shown = [*list(owner.slots)[first:], *list(owner.slots)[:first]]
    message += f" It has {listed(map(quoted, shown), KEYS_SHOWN)}." if shown else " It is empty."
    guessed = key.guessed or owner.guessed
    return Violation(
        "unknown-key",
        message,
        frame.span(node),
        fixes=offered,
        guessed=guessed,
        typo=bool(close and not prefixed and _is_slip(wanted, close)),
    )


def place_of(owner: Dict, load: Load) -> str:
    return quoted(load.name) + (f" under {quoted('.'.join(map(str, owner.trail)))}" if owner.trail else "")


def _is_slip(wanted: str, near: str) -> bool:
    """`layers.7` for `layers.1`, or `model_ema` for `model`, is no slip."""
    digits = str.maketrans("", "", "0123456789")
    return wanted.translate(digits) != near.translate(digits) and abs(len(wanted) - len(near)) < 2


def _keys_of(value: Value) -> Collection[Hashable]:
    return value.slots.keys() if isinstance(value, Dict) else ()


def _holds_tensors(value: Value) -> bool:
    return isinstance(value, Dict) and any(isinstance(one, Weight) for one in value.slots.values())
