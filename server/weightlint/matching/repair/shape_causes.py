"""Sentences for tensors of the right name and the wrong shape."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from weightlint.formats.vocabulary import may_have_token_rows
from weightlint.matching.comparison import ShapeMismatch
from weightlint.matching.entries import parent
from weightlint.matching.key_templates import by_template, label, template
from weightlint.matching.repair.heads import is_head
from weightlint.wording import counted, listed, quoted, shape_text

_POSITIONS = re.compile(r"pos|wpe", re.IGNORECASE)
_KEYS_AND_VALUES = re.compile(r"(^|\.)(k_proj|v_proj|wk|wv)\.")
#: A change of size in more modules than this is of the whole model.
_MAX_RESIZED_MODULES = 4

#: A size in the checkpoint, and the one that the model has there.
SizeChange = tuple[int, int]


def shape_causes(mismatches: Sequence[ShapeMismatch]) -> Iterator[str]:
    """A sentence for each kind of difference."""
    transposed = list(filter(is_transposed, mismatches))
    if transposed:
        yield f"A weight is transposed: {_shapes(transposed)}. Transpose it before loading; no rule can."

    by_row_change: dict[SizeChange, list[ShapeMismatch]] = {}
    others = []
    for mismatch in mismatches:
        if _differs_in_rows_alone(mismatch):
            by_row_change.setdefault((mismatch.source[0], mismatch.target[0]), []).append(mismatch)
        elif not is_transposed(mismatch):
            others.append(mismatch)

    width_changes = _size_changes(others)
    for change, group in by_row_change.items():
        if change not in width_changes and (sentence := _resized(group, *change)):
            yield sentence
        else:
            others += group
    if others:
        yield _another_size(others)


def is_transposed(mismatch: ShapeMismatch) -> bool:
    """Whether the model's shape is the checkpoint's reversed, or with its first two sizes swapped."""
    if len(mismatch.source) < 2:
        return False
    rows, columns, *rest = mismatch.source
    return mismatch.target in (mismatch.source[::-1], (columns, rows, *rest))


def _differs_in_rows_alone(mismatch: ShapeMismatch) -> bool:
    return len(mismatch.source) == len(mismatch.target) > 0 and mismatch.source[1:] == mismatch.target[1:]


def _size_changes(mismatches: list[ShapeMismatch]) -> Counter[SizeChange]:
    """How many tensors show each change."""
    counts: Counter[SizeChange] = Counter()
    for mismatch in mismatches:
        if len(mismatch.source) == len(mismatch.target):
            counts.update({(old, new) for old, new in zip(mismatch.source, mismatch.target, strict=True) if old != new})
    return counts


def _resized(group: list[ShapeMismatch], old: int, new: int) -> str | None:
    """For tensors whose first size alone differs, where their names say what that size counts."""
    names = [mismatch.name for mismatch in group]
    modules = set(map(parent, names))
    shapes = _shapes(group)
    if all(map(_KEYS_AND_VALUES.search, names)):
        return (
            f"The attention has another number of key and value heads: {shapes}. Build the model with the number "
            "that it was trained with; in transformers, `num_key_value_heads`."
        )
    if len(modules) > _MAX_RESIZED_MODULES or any("token_type" in name for name in names):
        return None
    if all(map(_POSITIONS.search, names)):
        return f"The checkpoint has {old:,} positions and the model {new:,}: {shapes}. Give the model {old:,}."
    if any(map(may_have_token_rows, names)):
        return (
            f"The embedding was resized: the checkpoint has {old:,} tokens and the model {new:,}. {shapes}. "
            f"Give the model that vocabulary first; in transformers, `resize_token_embeddings({old})`."
        )
    recurs_in_layers = len(set(map(template, modules))) < len(modules)
    if recurs_in_layers and not is_head(names):
        return None
    return (
        f"The head has another size: {counted(old, 'output')} in the checkpoint and {new:,} in the model. "
        f"{shapes}. Build it with {old:,}, or drop these keys to train a new head."
    )


def _another_size(mismatches: list[ShapeMismatch]) -> str:
    changes = []
    for (old, new), _ in _size_changes(mismatches).most_common(2):
        changes.append(f"{old:,} where the model has {new:,}")
    lead = "Shapes differ"
    if changes and len(mismatches) > 2:
        lead = f"The checkpoint is of another size, with {listed(changes)}"
    return f"{lead}: {_shapes(mismatches)}. Build the model with the sizes that it was trained with."


def _shapes(mismatches: list[ShapeMismatch]) -> str:
    """The first few mismatches, with what recurs in every layer said once."""
    shapes = {mismatch.name: (mismatch.source, mismatch.target) for mismatch in mismatches}
    phrases = []
    untold = len(shapes)
    for names in list(by_template(shapes).values())[:3]:
        source, target = shapes[names[0]]
        alike = [name for name in names if shapes[name] == (source, target)]
        phrases.append(f"{quoted(label(alike))} is {shape_text(source)}, not {shape_text(target)}")
        untold -= len(alike)
    if untold:
        phrases.append(f"and {untold:,} more")
    return "; ".join(phrases)
