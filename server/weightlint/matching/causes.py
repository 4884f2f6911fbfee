"""Sentences for the misfits that no rule mends."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from weightlint.formats.vocabulary import may_have_token_rows
from weightlint.matching.attempt import Attempt
from weightlint.matching.comparison import ShapeMismatch
from weightlint.matching.folding import INDEX, by_template, indices, label, summary
from weightlint.matching.report import Cause
from weightlint.matching.rules import Rule
from weightlint.wording import counted, listed, quoted, shape_text

_POSITIONS = re.compile(r"pos|wpe", re.IGNORECASE)
_HEAD = re.compile(r"head|classif|score|logits|qa_outputs|pooler|^(cls|fc|out|output)\.", re.IGNORECASE)
#: What unexpected keys give away about a checkpoint, and what to do about it.
_SIGNS = {
    r"\.(lora_[AB]|base_layer)\.": "It was saved with peft's layers in place: merge them first, or wrap the model.",
    r"\.(qweight|qzeros|absmax|quant_map|SCB|weight_scale(_inv)?)$": "It is quantized: the model must be too.",
    r"\.weight_(orig|mask)$": "It was saved with pruning or spectral norm applied: apply that first, or remove it.",
}


def remaining(attempt: Attempt) -> list[Cause]:
    if attempt.comparison.fits:
        return []
    shapes = [Cause("shape-mismatch", text) for text in misshapen(attempt.comparison.shape_mismatches)]
    names = [Cause("key-mismatch", text) for text in _misnamed(attempt)]
    return shapes + names if 2 * attempt.placed > len(attempt.keys) else names + shapes


def tied(names: Sequence[str]) -> Cause:
    message = f"The checkpoint leaves out {summary(names)}, which the model ties to what it does hold."
    return Cause("key-mismatch", f"{message} Only a strict `load_state_dict` minds that.")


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
        elif all(map(_HEAD.search, by_template(lacking))):
            remedy = "Load with `strict=False`, and train it."
            yield f"The model has a new head: the checkpoint lacks {summary(lacking)}. {remedy}"
        else:
            yield f"The checkpoint lacks {summary(lacking)}, which would keep random values."
    if extra := _outside(unexpected, stacks):
        yield f"The model has no place for {summary(extra)}.{sign}"


def _embedding_like(attempt: Attempt, lacking: list[str]) -> str | None:
    """A file that was saved with its head tied to its embedding has only the embedding."""
    if len(lacking) > 1 or not _HEAD.search(lacking[0]):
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
