"""Sentences for the misfits that no rule fixes."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from weightlint.formats.vocabulary import may_have_token_rows
from weightlint.matching import peft_layout
from weightlint.matching.comparison import ShapeMismatch
from weightlint.matching.forms import Form
from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import INDEX, by_template, indices, label, summary
from weightlint.matching.repair.attempt import Attempt
from weightlint.matching.report import Cause
from weightlint.wording import counted, listed, quoted, shape_text

_POSITIONS = re.compile(r"pos|wpe", re.IGNORECASE)
_HEAD = re.compile(r"head|classif|score|logits|qa_outputs|pooler|^(cls|fc|out|output)\.", re.IGNORECASE)
#: What unexpected keys give away about a checkpoint, and what to do about it.
_SIGNS = {
    peft_layout.UNMERGED.pattern: "It was saved with peft's layers in place: merge them first, or wrap the model.",
    r"\.(qweight|qzeros|absmax|quant_map|SCB|weight_scale(_inv)?)$": "It is quantized: the model must be too.",
    r"\.weight_(orig|mask)$": "It was saved with pruning or spectral norm applied: apply that first, or remove it.",
}
#: What the checkpoint holds where the model wants a tensor, and what to do about it.
_FORMS: dict[Form, tuple[str, str]] = {
    "numpy": ("numpy arrays", "Turn each into a tensor with `torch.from_numpy`."),
    "value": ("something other than a tensor", "Turn each into a tensor with `torch.as_tensor`."),
    "meta": ("`meta` tensors, which have no values", "Save the model again after its weights are loaded."),
    "sharded": (
        "DTensors, each with one rank's piece of the values",
        "Gather them before saving, with `get_model_state_dict` and `full_state_dict=True`.",
    ),
    "sparse": ("sparse tensors", "Call `to_dense()` on each."),
    "quantized": ("quantized tensors", "Quantize the model in the same way, or dequantize the checkpoint."),
    "dense": ("ordinary tensors where the model has sparse ones or DTensors", "Load before you convert or shard it."),
}
_ANY_FORM = ("a tensor subclass, such as torchao's", "Prepare the model in the same way, or save plain tensors.")


def remaining(attempt: Attempt) -> list[Cause]:
    """What still keeps the keys from loading, the root first."""
    if attempt.comparison.fits:
        return []
    values = unloadable(attempt.comparison.unloadable)
    shapes = [Cause("shape-mismatch", text) for text in misshapen(attempt.comparison.shape_mismatches)]
    names = [Cause("key-mismatch", text) for text in _misnamed(attempt)]
    if 2 * attempt.placed > len(attempt.keys):
        return values + shapes + names
    return names + values + shapes


def unloadable(forms: Mapping[str, Form]) -> list[Cause]:
    """A cause for each form of value that torch does not copy into the model."""
    by_form: dict[Form, list[str]] = {}
    for name, form in forms.items():
        by_form.setdefault(form, []).append(name)
    causes = []
    for form, names in by_form.items():
        held, remedy = _FORMS.get(form, _ANY_FORM)
        message = f"The checkpoint holds {held}, so loading raises: {summary(names, 2)}. {remedy}"
        causes.append(Cause("unloadable-value", message))
    return causes


def tied(copies: Sequence[Rule]) -> Cause:
    """The note on tied names that the checkpoint holds once. `copies` are the rules that add the other names."""
    return Cause(
        "key-mismatch",
        f"The checkpoint leaves out {summary([rule.new for rule in copies])}, which the model ties to what it does "
        f"hold. `load_state_dict(strict=True)` raises on that: for such a load, add {listed(map(quoted, copies), 2)}.",
    )


def misshapen(mismatches: Sequence[ShapeMismatch]) -> Iterator[str]:
    flipped = [one for one in mismatches if len(one.source) > 1 and _is_transposed(one)]
    if flipped:
        yield f"A weight is transposed: {_shapes(flipped)}. Transpose it before loading; no rule can."
    resized: dict[tuple[int, int], list[ShapeMismatch]] = {}
    others = []
    for one in mismatches:
        if one.source and len(one.source) == len(one.target) and one.source[1:] == one.target[1:]:
            resized.setdefault((one.source[0], one.target[0]), []).append(one)
        elif len(one.source) < 2 or not _is_transposed(one):
            others.append(one)
    widths = Counter(change for one in others for change in _changes(one))
    for change, group in resized.items():
        if change not in widths and (text := _resized(group, *change)):
            yield text
        else:
            others += group
    if others:
        sizes = Counter(change for one in others for change in _changes(one)).most_common(2)
        how = listed(f"{old:,} where the model has {new:,}" for (old, new), _ in sizes)
        lead = f"The checkpoint is of another size, with {how}" if how and len(others) > 2 else "Shapes differ"
        yield f"{lead}: {_shapes(others)}. Build the model with the sizes that it was trained with."


def _is_transposed(one: ShapeMismatch) -> bool:
    return one.target in (one.source[::-1], (one.source[1], one.source[0], *one.source[2:]))


def _changes(one: ShapeMismatch) -> set[tuple[int, int]]:
    sizes = zip(one.source, one.target, strict=True) if len(one.source) == len(one.target) else ()
    return {(old, new) for old, new in sizes if old != new}


def _resized(group: list[ShapeMismatch], old: int, new: int) -> str | None:
    """For tensors whose first size alone differs."""
    names = [one.name for one in group]
    if len({name.rpartition(".")[0] for name in names}) > 4 or any("token_type" in name for name in names):
        return None
    if all(map(_POSITIONS.search, names)):
        return f"The checkpoint has {old:,} positions and the model {new:,}: {_shapes(group)}. Give the model {old:,}."
    if any(map(may_have_token_rows, names)):
        return (
            f"The embedding was resized: the checkpoint has {old:,} tokens and the model {new:,}. {_shapes(group)}. "
            f"Give the model that vocabulary first; in transformers, `resize_token_embeddings({old})`."
        )
    return (
        f"The head has another size: {counted(old, 'output')} in the checkpoint and {new:,} in the model. "
        f"{_shapes(group)}. Build it with {old:,}, or drop these keys to train a new head."
    )


def _shapes(mismatches: list[ShapeMismatch]) -> str:
    by_name = {one.name: one for one in mismatches}
    groups = list(by_template(by_name).values())
    phrases, told = [], 0
    for names in groups[:3]:
        one = by_name[names[0]]
        alike = [name for name in names if (by_name[name].source, by_name[name].target) == (one.source, one.target)]
        phrases.append(f"{quoted(label(alike))} is {shape_text(one.source)}, not {shape_text(one.target)}")
        told += len(alike)
    return "; ".join(phrases) + (f"; and {len(by_name) - told:,} more" if told < len(by_name) else "")


def _misnamed(attempt: Attempt) -> Iterator[str]:
    unexpected, unfilled = attempt.comparison.unexpected, attempt.comparison.unfilled
    if not unexpected and not unfilled:
        return
    if not attempt.placed and not any(isinstance(shape, tuple) for shape in attempt.keys.values()):
        yield "The checkpoint holds no weights."
        return
    if converted := [name for folded in attempt.converted for name in attempt.strays[folded]]:
        yield f"The model fuses or splits {summary(sorted(converted))}. No rule can do that: use `from_pretrained`."
        return
    sign = next(
        (f" {advice}" for sign, advice in _SIGNS.items() if any(map(re.compile(sign).search, attempt.strays))), ""
    )
    if unexpected and unfilled and 4 * attempt.placed < min(len(attempt.keys), len(attempt.target.shapes)):
        share = f"Only {attempt.placed:,}" if attempt.placed else "None"
        yield (
            f"{share} of the {counted(len(attempt.keys), 'key')} can be placed in the model: it has "
            f"{summary(unfilled, 2)} where the checkpoint has {summary(unexpected, 2)}."
            f"{sign or ' These look like different architectures.'}"
        )
        return
    depths, stacks = _depths(attempt)
    yield from depths
    if lacking := _outside(unfilled, stacks):
        if twin := _embedding_like(attempt, lacking):
            rule = quoted(Rule("copy", twin, lacking[0]))
            yield f"The checkpoint lacks {summary(lacking)}. If its model tied that to the embedding, add {rule}."
        elif is_head(lacking):
            remedy = "Load with `strict=False`, and train it."
            yield f"The model has a new head: the checkpoint lacks {summary(lacking)}. {remedy}"
        else:
            yield f"The checkpoint lacks {summary(lacking)}, which would keep random values."
    if extra := _outside(unexpected, stacks):
        yield f"The model has no place for {summary(extra)}.{sign}"


def new_head(attempt: Attempt) -> list[str]:
    """The target's tensors that get no value, if they are only a task's head on a model that otherwise loads."""
    comparison = attempt.comparison
    resized = [mismatch.name for mismatch in comparison.shape_mismatches]
    names = comparison.unfilled + resized
    if not comparison.matched or _embedding_like(attempt, comparison.unfilled):
        return []
    return names if is_head(names) else []


def is_head(names: Collection[str]) -> bool:
    """Whether these are all named like a task's head, such as `classifier.weight`."""
    return all(map(_HEAD.search, by_template(names)))


def _embedding_like(attempt: Attempt, lacking: list[str]) -> str | None:
    """A file that was saved with its head tied to its embedding has only the embedding."""
    if len(lacking) != 1 or not _HEAD.search(lacking[0]):
        return None
    shape = attempt.target.shapes[lacking[0]]
    return next((name for name, own in attempt.keys.items() if own == shape and may_have_token_rows(name)), None)


def _depths(attempt: Attempt) -> tuple[list[str], set[str]]:
    """A sentence for each stack that has more layers on one side, and the templates that this explains."""
    source, wanted = attempt.source_templates, attempt.target_templates
    stacks: dict[str, list[str]] = {}
    for folded in source:
        if folded in wanted and len(source[folded]) != len(wanted[folded]):
            stacks.setdefault(folded.partition(INDEX)[0], []).append(folded)
    sentences, explained = [], set()
    for stack, templates in itertools.islice(stacks.items(), 4):
        ours, theirs = ({indices(name)[0] for one in templates for name in side[one]} for side in (source, wanted))
        if len(ours) != len(theirs) and _is_whole(attempt, stack, ours ^ theirs):
            where = f" in {quoted(stack[:-1])}" if stack else ""
            sentences.append(
                f"The checkpoint has {counted(len(ours), 'layer')}{where} and the model {len(theirs):,}. "
                "Build the model with the depth that it was trained with."
            )
            explained.update(templates)
    return sentences, explained


def _is_whole(attempt: Attempt, stack: str, layers: set[str]) -> bool:
    """Whether these layers are wholly absent from one side, not merely short of a key."""
    shared = (name[len(stack) :] for name in attempt.keys if name.startswith(stack) and name in attempt.target.shapes)
    return layers.isdisjoint(rest.partition(".")[0] for rest in shared)


def _outside(names: list[str], templates: set[str]) -> list[str]:
    return [name for folded, group in by_template(names).items() if folded not in templates for name in group]
