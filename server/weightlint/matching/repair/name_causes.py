"""Sentences for the missing and unexpected keys that no rule fixes."""

import itertools
import re
from collections.abc import Iterator

from weightlint.matching import peft_layout
from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import INDEX, Groups, by_template, indices, names_in, summary
from weightlint.matching.repair.attempt import Attempt
from weightlint.matching.repair.heads import is_head, tied_embedding
from weightlint.wording import counted, quoted

#: What unexpected keys give away about a checkpoint, and what to do about it.
_SIGNS = {
    peft_layout.UNMERGED.pattern: "It was saved with peft's layers in place: merge them first, or wrap the model.",
    r"\.(qweight|qzeros|absmax|quant_map|SCB|weight_scale(_inv)?)$": "It is quantized: the model must be too.",
    r"\.weight_(orig|mask)$": "It was saved with pruning or spectral norm applied: apply that first, or remove it.",
}
_MAX_STACKS = 4


def name_causes(attempt: Attempt) -> Iterator[str]:
    """One sentence where the keys are wrong as a whole, and else one for each kind of difference."""
    unexpected, unfilled = attempt.comparison.unexpected, attempt.comparison.unfilled
    if not unexpected and not unfilled:
        return
    if sentence := _wholly_wrong(attempt):
        yield sentence
        return
    explained: set[str] = set()
    for stack, templates in itertools.islice(_uneven_stacks(attempt).items(), _MAX_STACKS):
        if sentence := _another_depth(attempt, stack, templates):
            explained.update(templates)
            yield sentence
    if missing := _without_templates(unfilled, explained):
        yield _missing(attempt, missing)
    if extra := _without_templates(unexpected, explained):
        yield f"The model has no place for {summary(extra)}. {_advice(attempt)}".rstrip()


def _wholly_wrong(attempt: Attempt) -> str | None:
    unexpected, unfilled = attempt.comparison.unexpected, attempt.comparison.unfilled
    if not attempt.placed and not any(map(attempt.is_tensor, attempt.keys)):
        return "The checkpoint holds no weights."
    if converted := sorted(names_in(attempt.converted_groups)):
        return f"The model fuses or splits {summary(converted)}. No rule can do that: use `from_pretrained`."
    smaller_side = min(len(attempt.keys), len(attempt.target.shapes))
    if not unexpected or not unfilled or 4 * attempt.placed >= smaller_side:
        return None
    share = f"Only {attempt.placed:,}" if attempt.placed else "None"
    advice = _advice(attempt) or "These look like different architectures."
    return (
        f"{share} of the {counted(len(attempt.keys), 'key')} can be placed in the model: it has "
        f"{summary(unfilled, 2)} where the checkpoint has {summary(unexpected, 2)}. {advice}"
    )


def _advice(attempt: Attempt) -> str:
    for pattern, advice in _SIGNS.items():
        if any(map(re.compile(pattern).search, attempt.unexpected_groups)):
            return advice
    return ""


def _missing(attempt: Attempt, names: list[str]) -> str:
    if embedding := tied_embedding(attempt, names):
        rule = quoted(Rule("copy", embedding, names[0]))
        return f"The checkpoint lacks {summary(names)}. If its model tied that to the embedding, add {rule}."
    if is_head(names):
        remedy = "Load with `strict=False`, and train it."
        return f"The model has a new head: the checkpoint lacks {summary(names)}. {remedy}"
    return f"The checkpoint lacks {summary(names)}, which would keep random values."


def _uneven_stacks(attempt: Attempt) -> dict[str, list[str]]:
    """By a stack's prefix, the templates that one side has in more layers than the other."""
    stacks: dict[str, list[str]] = {}
    for template, names in attempt.source_groups.items():
        wanted = attempt.target_groups.get(template)
        if wanted and len(wanted) != len(names):
            stacks.setdefault(template.partition(INDEX)[0], []).append(template)
    return stacks


def _another_depth(attempt: Attempt, stack: str, templates: list[str]) -> str | None:
    """For a stack in which whole layers are absent from one side, and not merely short of a key."""
    source_layers = _layers(attempt.source_groups, templates)
    target_layers = _layers(attempt.target_groups, templates)
    if len(source_layers) == len(target_layers):
        return None
    on_one_side = source_layers ^ target_layers
    for name in attempt.keys:
        if name.startswith(stack) and name in attempt.target.shapes:
            layer = name.removeprefix(stack).partition(".")[0]
            if layer in on_one_side:
                return None
    where = f" in {quoted(stack[:-1])}" if stack else ""
    return (
        f"The checkpoint has {counted(len(source_layers), 'layer')}{where} and the model {len(target_layers):,}. "
        "Build the model with the depth that it was trained with."
    )


def _layers(groups: Groups, templates: list[str]) -> set[str]:
    layers = set()
    for template in templates:
        for name in groups[template]:
            layers.add(indices(name)[0])
    return layers


def _without_templates(names: list[str], templates: set[str]) -> list[str]:
    groups = by_template(names)
    for template in templates:
        groups.pop(template, None)
    return names_in(groups)
