"""What transformers' `from_pretrained` does to a checkpoint's keys before it loads them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from weightlint.matching.comparison import Keys
from weightlint.matching.forms import SpecialShape
from weightlint.matching.target import Pretrained, Saved, Target

#: Endings that TensorFlow and torch's older weight norm gave, with today's.
LEGACY_ENDINGS = {
    "gamma": "weight",
    "beta": "bias",
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}
_NOTHING = "(?!)"


def as_loaded(keys: Keys, target: Target) -> tuple[Keys, Target]:
    """The pair that `from_pretrained` compares in the end. Unchanged where the target is no transformers model."""
    pretrained = target.pretrained
    if pretrained is None:
        return keys, target
    ignored = any_of(pretrained.may_be_unexpected)
    loaded = {}
    for name, shape in keys.items():
        saved = saved_form(name, target, pretrained)
        if saved is None:
            if not ignored(name):
                loaded[name] = shape
            continue
        for filled in saved.fills:
            if shape != saved.shape or (isinstance(shape, SpecialShape) and not saved.converted):
                loaded[filled] = shape
            else:
                loaded.setdefault(filled, target.shapes[filled])
    excused = filter(any_of(pretrained.may_be_missing), target.shapes)
    return loaded, replace(target, optional=target.optional.union(excused))


def saved_form(name: str, target: Target, pretrained: Pretrained) -> Saved | None:
    """Where `from_pretrained` puts the key, if anywhere."""
    module, _, leaf = name.rpartition(".")
    if leaf in LEGACY_ENDINGS and name not in target.shapes and (module.endswith("LayerNorm") or "_" in leaf):
        name = f"{module}.{LEGACY_ENDINGS[leaf]}"
    prefix = f"{pretrained.base_prefix}."
    for candidate in (name, name.removeprefix(prefix), prefix + name):
        saved = pretrained.saved.get(candidate)
        if saved and (saved.converted or candidate not in target.shapes):
            return saved
        if candidate in target.shapes:
            return Saved(target.shapes[candidate] or (), (candidate,))
    return None


def any_of(patterns: Iterable[str]) -> Callable[[str], object]:
    """A test of whether a name holds any of these regular expressions."""
    alternatives = "|".join(f"(?:{pattern})" for pattern in patterns)
    return re.compile(alternatives or _NOTHING).search
