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


def as_loaded(keys: Keys, target: Target) -> tuple[Keys, Target]:
    """The pair that `from_pretrained` compares in the end. Unchanged where the target is no transformers model."""
    if (habits := target.pretrained) is None:
        return keys, target
    ignored = any_of(habits.may_be_unexpected)
    loaded = {}
    for name, shape in keys.items():
        if (saved := saved_form(name, target, habits)) is None:
            if not ignored(name):
                loaded[name] = shape
            continue
        for filled in saved.fills:
            if shape != saved.shape or (isinstance(shape, SpecialShape) and not saved.converted):
                loaded[filled] = shape
            else:
                loaded.setdefault(filled, target.shapes[filled])
    excused = filter(any_of(habits.may_be_missing), target.shapes)
    return loaded, replace(target, optional=target.optional.union(excused))


def saved_form(name: str, target: Target, habits: Pretrained) -> Saved | None:
    """Where `from_pretrained` puts the key, if anywhere."""
    module, _, leaf = name.rpartition(".")
    if leaf in LEGACY_ENDINGS and name not in target.shapes and (module.endswith("LayerNorm") or "_" in leaf):
        name = f"{module}.{LEGACY_ENDINGS[leaf]}"
    prefix = f"{habits.base_prefix}."
    for spelling in (name, name.removeprefix(prefix), prefix + name):
        saved = habits.saved.get(spelling)
        if saved and (saved.converted or spelling not in target.shapes):
            return saved
        if spelling in target.shapes:
            return Saved(target.shapes[spelling] or (), (spelling,))
    return None


def any_of(patterns: Iterable[str]) -> Callable[[str], object]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)").search
