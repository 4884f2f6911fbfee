"""`unknown-key`: a key that a checkpoint lacks, and the one that may have been meant."""

import ast
from collections.abc import Collection, Hashable

from weightlint.code.domain.abstract import Const, Container, Dict, Load, Value, Weight
from weightlint.code.editing import fixes
from weightlint.code.results import Edit, Fix, Span
from weightlint.code.state.frame import Frame
from weightlint.code.state.report import Violation
from weightlint.wording import listed, quoted, string_literal

KEYS_SHOWN = 10
#: What checkpoints call the entry that holds the model.
_MODEL_KEYS = ("state_dict", "model", "net", "weights", "params")


def unknown_key(frame: Frame, owner: Dict, load: Load, key: Const, node: ast.expr) -> Violation:
    """The finding for a key that `owner` lacks, with the key that was likeliest meant."""
    wanted = str(key.value)
    keys = [name for name in owner.slots if isinstance(name, str)]
    means_model = any(word in wanted for word in _MODEL_KEYS)
    prefixed = next((name for name in keys if name.endswith(f".{wanted}") or wanted.endswith(f".{name}")), None)
    close = fixes.nearest(wanted, keys, 0.8)
    parent = next((name for name in keys if wanted in _keys_of(owner.slots[name])), None)

    nearest = prefixed or close
    if not nearest and not parent:
        if means_model:
            state_dicts = [name for name in keys if _holds_tensors(owner.slots[name])]
            nearest = fixes.nearest(wanted, state_dicts, 0)
        nearest = nearest or fixes.nearest(wanted, keys)

    span = frame.span(node)
    message = f"There is no key {quoted(key.value)} in {place_of(owner, load)}."
    offered = []
    if nearest:
        message += f" Did you mean {quoted(nearest)}?"
        offered = _replacements(key, nearest, span)
    elif parent:
        message += f" It lies one level down, in {quoted(parent)}."
        if frame.block.text[span.start - 1] == "[":
            edit = Edit(span, f"{string_literal(parent)}][{frame.block.source(node)}")
            offered.append(Fix(f"Look in {quoted(parent)}", (edit,)))
    elif means_model and _is_flat(owner):
        message += " It is a plain state dict already."
    message += _keys_there(owner, keys, nearest)

    typo = bool(close and not prefixed and _is_slip(wanted, close) and not _is_spelled(frame, close))
    return Violation("unknown-key", message, span, fixes=offered, guessed=key.guessed or owner.guessed, typo=typo)


def mistyped_option(frame: Frame, owner: Dict, load: Load, key: Const, node: ast.expr) -> Violation | None:
    """For `get` and `in`, which raise nothing: the weights lie under almost this key, and the code never names it."""
    wanted = str(key.value)
    with_weights = [name for name, value in owner.slots.items() if isinstance(name, str) and _holds_tensors(value)]
    meant = fixes.nearest(wanted, with_weights, 0.8)
    # `model_g` and `model_d` are two things.
    if not meant or meant[-1] != wanted[-1:] or not _is_slip(wanted, meant) or _is_spelled(frame, meant):
        return None
    return unknown_key(frame, owner, load, key, node)._replace(severity="warning")


def _is_spelled(frame: Frame, key: str) -> bool:
    """Code that also asks for the right key tries several spellings on purpose."""
    return f'"{key}"' in frame.block.text or f"'{key}'" in frame.block.text


def _replacements(key: Const, nearest: str, span: Span) -> list[Fix]:
    """Where the key is written, and at its use if that is another place."""
    title = f"Replace with {quoted(nearest)}"
    offered = []
    edit = fixes.replace_text(key, str(key.value), nearest)
    if edit:
        offered.append(Fix(title, (edit,), changes_literals=True))
    if not (edit and span.contains(edit.span)):
        offered.append(Fix(f"{title} here", (Edit(span, string_literal(nearest)),), is_fallback=True))
    return offered


def _keys_there(owner: Dict, keys: list[str], nearest: str | None) -> str:
    """The keys around the nearest one are the likeliest to be meant."""
    if not owner.slots:
        return " It is empty."
    first = 0
    if nearest:
        centered = keys.index(nearest) - KEYS_SHOWN // 2
        first = max(0, min(centered, len(keys) - KEYS_SHOWN))
    every_key = list(owner.slots)
    shown = every_key[first:] + every_key[:first]
    return f" It has {listed(map(quoted, shown), KEYS_SHOWN)}."


def place_of(owner: Dict, load: Load) -> str:
    """The file, and the entry in it, as a message names them."""
    if not owner.trail:
        return quoted(load.name)
    entry = ".".join(map(str, owner.trail))
    return f"{quoted(load.name)} under {quoted(entry)}"


def _is_flat(owner: Dict) -> bool:
    return bool(owner.slots) and not any(isinstance(value, Container) for value in owner.slots.values())


def _is_slip(wanted: str, near: str) -> bool:
    """`layers.7` for `layers.1`, or `model_ema` for `model`, is no slip."""
    digits = str.maketrans("", "", "0123456789")
    return wanted.translate(digits) != near.translate(digits) and abs(len(wanted) - len(near)) < 2


def _keys_of(value: Value) -> Collection[Hashable]:
    return value.slots.keys() if isinstance(value, Dict) else ()


def _holds_tensors(value: Value) -> bool:
    return isinstance(value, Dict) and any(isinstance(entry, Weight) for entry in value.slots.values())
