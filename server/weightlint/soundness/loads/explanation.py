"""A rehearsed load in words: what would happen, the one cause, and its remedy."""

import json
import re
from collections.abc import Sequence

from weightlint.matching.comparison import ShapeMismatch
from weightlint.matching.key_templates import by_template, label, span, summary
from weightlint.matching.repair.heads import is_head
from weightlint.records import Severity
from weightlint.soundness import settings
from weightlint.soundness.folder import CONFIG, ModelFolder
from weightlint.soundness.loads import corrections, saving
from weightlint.soundness.loads.outcome import Outcome, Rehearsal, Repair
from weightlint.soundness.loads.stacks import layer_of, stacks_in
from weightlint.soundness.verdict import Change, Correction, Verdict, in_words
from weightlint.wording import counted, listed, quoted, shape_text

#: Tensors that published models leave out, since they are computed or serve only in pretraining.
_DISPENSABLE = re.compile(
    r"(^|\.)(pooler\.(dense\.)?(weight|bias)|masked_spec_embed|mask_token|final_logits_bias|num_batches_tracked"
    r"|position_ids|inv_freq|relative_position_index|embed_positions\.weights)$"
)
#: Settings by which a model has layers past its depth for predicting further tokens, which transformers leaves out.
_PREDICTS_AHEAD = re.compile(r"nextn|mtp")


def explain(folder: ModelFolder, rehearsal: Rehearsal, is_sure: bool) -> Verdict:
    """Unless it `is_sure` of the model, only a wrong setting that a trial has proven is reported."""
    outcome = _without_excused(folder, rehearsal)
    verdict = _explain(folder, rehearsal, outcome, is_sure)
    wrong = [*outcome.missing, *(mismatch.name for mismatch in outcome.misshapen)]
    return verdict.on_the_head() if wrong and is_head(wrong) else verdict


def _explain(folder: ModelFolder, rehearsal: Rehearsal, outcome: Outcome, is_sure: bool) -> Verdict:
    if outcome.fills_the_model and not outcome.unexpected:
        return Verdict()
    if is_sure and (cause := saving.unmerged(outcome.unexpected) or saving.in_pieces(outcome)):
        return Verdict.of(cause.finding(folder.path))
    if is_sure and rehearsal.repair:
        return _renamed(folder, outcome, rehearsal.repair)
    if rehearsal.corrections:
        return _corrected(folder, outcome, rehearsal.corrections)
    if not is_sure:
        return Verdict()
    if outcome.rejection:
        message = f"No weights can load under this config: {outcome.rejection}. Correct the setting."
        named = [key for key in folder.config if key in re.findall(r"\w+", outcome.rejection)]
        return Verdict.of(folder.finding_in(CONFIG, named[:1], "config-mismatch", "error", message))
    if outcome.misshapen:
        message = (
            f"The config gives other sizes than the weights have, so loading raises: {_shapes(outcome.misshapen)}. "
            "Use the config that was saved with these weights."
        )
        return Verdict.of(folder.finding_in(CONFIG, [], "config-mismatch", "error", message))
    if outcome.unassembled:
        message = (
            f"Loading raises: {summary(outcome.unassembled, 2)} cannot be put together from the saved parts, of which "
            "some are absent or of another size. Save the model again, or repeat the step that rewrote its keys."
        )
        return Verdict.of(folder.finding("key-mismatch", "error", message))
    if outcome.missing:
        return Verdict.of(folder.finding("key-mismatch", "error", _lacking(folder, rehearsal, outcome)))
    return _dropped(folder, rehearsal, outcome)


def _without_excused(folder: ModelFolder, rehearsal: Rehearsal) -> Outcome:
    outcome = rehearsal.outcome
    missing = tuple(name for name in outcome.missing if not _DISPENSABLE.search(name))
    unexpected = outcome.unexpected
    if any(value and _PREDICTS_AHEAD.search(keys[-1]) for keys, value in settings.leaves(folder.config)):
        extra = set(_past_the_depth(rehearsal))
        unexpected = tuple(name for name in unexpected if name not in extra)
    return outcome._replace(missing=missing, unexpected=unexpected)


def _past_the_depth(rehearsal: Rehearsal) -> list[str]:
    """The dropped tensors whose layer comes after the model's last."""
    depths = dict(rehearsal.depths)
    names = []
    for name in rehearsal.outcome.unexpected:
        stack, number = layer_of(name) or ("", 0)
        if stack in depths and number >= depths[stack]:
            names.append(name)
    return names


def _consequence(outcome: Outcome) -> str:
    if outcome.rejection:
        return "The library refuses the config as it is."
    if outcome.misshapen:
        return f"Loading raises: {_shapes(outcome.misshapen)}."
    if outcome.unassembled:
        return f"Loading raises at {summary(outcome.unassembled, 1)}."
    if outcome.missing:
        return f"`from_pretrained` would leave {summary(outcome.missing, 1)} random, and not raise."
    return f"`from_pretrained` would drop {summary(outcome.unexpected, 1)}, and not raise."


def _renamed(folder: ModelFolder, outcome: Outcome, repair: Repair) -> Verdict:
    share = f"{len(outcome.missing):,} of the model's {counted(outcome.total, 'tensor')}"
    if len(outcome.missing) == outcome.total:
        share = "the whole model"
    rules = listed(map(quoted, repair.rules), 2)
    message = (
        f"`from_pretrained` would leave {share} random, and not raise. {repair.cause} "
        f"`weightlint convert` does that with the {'rule' if len(repair.rules) == 1 else 'rules'} {rules}."
    )
    return Verdict.of(folder.finding("key-mismatch", "error", message))


def _corrected(folder: ModelFolder, outcome: Outcome, choices: Sequence[Correction]) -> Verdict:
    correction = choices[0]
    changes = [change for change in correction if not isinstance(change.new, list)]
    first = changes[0]
    is_proven = len(choices) == 1 and corrections.is_proven(correction)
    if first.keys[-1] == "tie_word_embeddings":
        fact = "The weights have no head of their own, and the config does not tie it to the embedding."
        remedy = f"If the model was trained tied, set {first.name} to `true`. If not, its head was lost: save it again."
    else:
        stated = listed(_setting(change.keys, change.old) for change in changes)
        fact = f"The config has {stated}, but the weights {_as_saved(changes)}."
        remedy = f"{in_words(correction)}."
        if not is_proven:
            others = [_setting(choice[0].keys, choice[0].new) for choice in choices[1:]]
            alternative = listed(others, last="or") or "another split into heads"
            remedy = f"Shapes alone also allow {alternative}, so use the config that was saved with these weights."
    message = f"{fact} {_consequence(outcome)} {remedy}"
    finding = folder.finding_in(CONFIG, first.keys, "config-mismatch", "error", message)
    return Verdict((finding,), corrections={finding: correction} if is_proven else {})


def _setting(keys: Sequence[str], value: object) -> str:
    return quoted(f"{'.'.join(keys)}: {json.dumps(value)}")


def _as_saved(changes: Sequence[Change]) -> str:
    if len(changes) == 1 and corrections.is_depth(changes[0]):
        return f"have {counted(changes[0].new, 'layer')}"
    return f"are those of a model with {listed(json.dumps(change.new) for change in changes)}"


def _shapes(mismatches: Sequence[ShapeMismatch]) -> str:
    by_name = {mismatch.name: mismatch for mismatch in mismatches}
    group = next(iter(by_template(by_name).values()))
    first = by_name[group[0]]
    alike = [name for name in group if by_name[name].source == first.source]
    text = f"{quoted(label(alike))} is {shape_text(first.source)}, not {shape_text(first.target)}"
    if rest := len(mismatches) - len(alike):
        text += f", and {rest:,} more {'differs' if rest == 1 else 'differ'}"
    return text


def _lacking(folder: ModelFolder, rehearsal: Rehearsal, outcome: Outcome) -> str:
    model = quoted(rehearsal.class_name) if rehearsal.class_name else "the model"
    if 2 * len(outcome.missing) > outcome.total and outcome.unexpected:
        return (
            f"`from_pretrained` would leave {len(outcome.missing):,} of the {counted(outcome.total, 'tensor')} of "
            f"{model} random, and not raise: it has {summary(outcome.missing, 1)} where the weights have "
            f"{summary(outcome.unexpected, 1)}. The config and the weights are of different models."
        )
    saved_stacks = stacks_in(folder.weights.tensors)
    for stack, numbers in stacks_in(outcome.missing).items():
        saved = saved_stacks.get(stack)
        if saved and (absent := numbers - saved):
            return (
                f"The weights lack {'layer' if len(absent) == 1 else 'layers'} {span(map(str, absent))} of "
                f"{quoted(stack)}, which `from_pretrained` would leave random, and not raise. "
                "After pruning, number the layers from 0 without a gap, and give the config their count."
            )
    fact = f"The weights lack {summary(outcome.missing)}, which `from_pretrained` would leave random, and not raise."
    if is_head(outcome.missing):
        return f"{fact} Save the model with its head, or name the class that was saved in `architectures`."
    if outcome.unexpected:
        return f"{fact} They have {summary(outcome.unexpected, 2)}, which {model} does not. Check `architectures`."
    return f"{fact} Save the whole model again: a filter, a merge or a conversion has lost tensors."


def _dropped(folder: ModelFolder, rehearsal: Rehearsal, outcome: Outcome) -> Verdict:
    """Nothing is missing. Another task's head is often left in a sound save, but a part of each layer is not."""
    depths = dict(rehearsal.depths)
    model = quoted(rehearsal.class_name) if rehearsal.class_name else "the model"
    severity: Severity = "info"
    names: Sequence[str] = outcome.unexpected
    remedy = "That is harmless if they served another task or an older version."
    past = set(_past_the_depth(rehearsal))
    within = [name for name in names if name.endswith(".weight") and (layer_of(name) or ("",))[0] in depths]
    if within:
        severity = "error" if past.intersection(within) else "warning"
        names = within
        remedy = "It would not compute what was trained: use the config that was saved with these weights."
    message = f"`from_pretrained` would drop {summary(names, 2)}, for which {model} has no place. {remedy}"
    return Verdict.of(folder.finding("key-mismatch", severity, message))
