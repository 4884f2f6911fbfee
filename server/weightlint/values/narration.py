"""The sentences that say what changed between two checkpoints. Each is empty where it has nothing to say."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from weightlint.formats.checkpoint import Branch, Node, Plain, Tensor
from weightlint.values import layers
from weightlint.values.changes import Distance
from weightlint.values.settings import OtherChange
from weightlint.wording import counted, listed, quoted, short_dtype

_ENTRIES_NAMED = 2


def values(moved: Sequence[str], same: Sequence[str], alone: bool) -> str:
    """`alone` where there is no other tensor. An optimizer's state always moves, so it is told apart."""
    weights = [[name for name in names if not layers.is_optimizer_state(name)] for names in (moved, same)]
    if any(weights) and (states := len(moved) + len(same) - sum(map(len, weights))):
        of_state = f"In the optimizer's state, {len(moved) - len(weights[0]):,} of {counted(states, 'tensor')} changed."
        return f"{_which(weights[0], weights[1], 'model tensor')} {of_state}"
    return _which(moved, same, "tensor" if alone else "compared tensor")


def _which(moved: Sequence[str], same: Sequence[str], noun: str) -> str:
    names = [*moved, *same]
    every = f"All {counted(len(names), noun)}" if names[1:] else f"The one {noun}"
    if not names:
        return "No tensor was compared."
    if not moved:
        return f"{every} {'are' if same[1:] else 'is'} identical."
    if not same:
        return f"{every} changed."
    count = f"{len(moved):,} of {counted(len(names), noun)}"
    which, others = layers.describe(moved, names), layers.describe(same, names)
    if others and len(same) < len(moved) and (not which or len(others) < len(which)):
        return f"All but {others} changed: {count}."
    if which:
        rest = f"the other {counted(len(same), noun)} are" if same[1:] else f"{quoted(same[0])} is"
        return f"Only {which} changed; {rest} identical."
    return f"{count} changed; the others are identical."


def non_finite(distances: Mapping[str, Distance]) -> str:
    by_side: dict[str, list[str]] = {}
    for name, distance in distances.items():
        if sides := distance.non_finite_sides:
            by_side.setdefault(sides, []).append(quoted(name))
    sentences = []
    for sides, names in by_side.items():
        subject = "Both have" if sides == "both" else f"Only {sides} has"
        sentences.append(f"{subject} NaN or infinity in {listed(names, 2)}.")
    return " ".join(sentences)


def settings(changes: Sequence[OtherChange]) -> str:
    names = [quoted(change.name) for change in changes]
    return f"Outside the tensors, {listed(names)} changed." if names else ""


def keys(groups: Mapping[str, Sequence[str]]) -> str:
    """`groups` has the names by what happened to them."""
    parts = [
        f"{counted(len(names), 'tensor')} were {word}" if names[1:] else f"{quoted(names[0])} was {word}"
        for word, names in groups.items()
        if names
    ]
    return f"{listed(parts)}." if parts else ""


def dtypes(pairs: Iterable[tuple[Tensor, Tensor]]) -> str:
    casts = [f"{short_dtype(old.dtype)} to {short_dtype(new.dtype)}" for old, new in pairs if old.dtype != new.dtype]
    return f"The dtype of {counted(len(casts), 'tensor')} went from {listed(dict.fromkeys(casts))}." if casts else ""


def entries(old: Node, new: Node) -> str:
    """Of what is no tensor, such as the epoch or a learning rate."""
    phrases = [_entry(*moved) for moved in _moved_entries(old, new)]
    return f"Other entries changed: {listed(phrases, _ENTRIES_NAMED)}." if phrases else ""


def _entry(name: str, old: Plain, new: Plain) -> str:
    """Text may be a local path or a caption, and summaries get pasted into bug reports."""
    if not (isinstance(old.value, int | float) and isinstance(new.value, int | float)):
        return quoted(name)
    short = [f"{side.value:.4g}" if isinstance(side.value, float) else side.text for side in (old, new)]
    before, after = short if short[0] != short[1] else (old.text, new.text)
    return f"{quoted(name)} from {before} to {after}"


def _has_moved(old: Plain, new: Plain) -> bool:
    """An array is compared with the tensors. By `repr`, a NaN is itself."""
    return not (old.content or new.content) and repr(old) != repr(new)


def _moved_entries(old: Node, new: Node) -> Iterator[tuple[str, Plain, Plain]]:
    """The shallowest first."""
    waiting = deque([("", old, new)])
    while waiting:
        name, before, after = waiting.popleft()
        if isinstance(before, Branch) and isinstance(after, Branch):
            shared = (key for key in after.children if key in before.children)
            waiting += ((f"{name}.{key}", before.children[key], after.children[key]) for key in shared)
        elif isinstance(before, Plain) and isinstance(after, Plain) and _has_moved(before, after):
            yield name[1:], before, after
