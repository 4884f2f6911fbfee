"""An adapter against a base: do its modules exist there at those sizes, and if not, why?"""

import os
from collections.abc import Iterator, Sequence, Sized
from dataclasses import replace

from weightlint import adapters
from weightlint.adapters.config import configs
from weightlint.adapters.detection import bases
from weightlint.adapters.families import LANGUAGE_MODELS
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.vocabulary import may_have_token_rows
from weightlint.matching import peft_layout
from weightlint.matching.comparison import Comparison, Keys, compare
from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import indices, summary
from weightlint.matching.layers import weights
from weightlint.matching.peft.alignment import pair
from weightlint.matching.peft.created_keys import has_peft_suffixes
from weightlint.matching.peft.shapes import Pairing
from weightlint.matching.peft.targeting import adaptable, saved_whole
from weightlint.matching.repair import causes
from weightlint.matching.repair.renaming import difference
from weightlint.matching.report import Cause, Fit
from weightlint.matching.target import Target
from weightlint.records import Finding, has_error
from weightlint.wording import counted, listed, quoted, shape_text

#: How transformers' classes end, by peft's `task_type`.
_TASKS = {
    "SEQ_CLS": "ForSequenceClassification",
    "TOKEN_CLS": "ForTokenClassification",
    "QUESTION_ANS": "ForQuestionAnswering",
}


def aligned(checkpoint: Checkpoint, target: Target) -> tuple[Keys, Target]:
    """The adapter's keys, and the keys that it should have on this base."""
    pairing = pair(checkpoint, target)
    return pairing.keys, Target(pairing.wanted)


def fit_adapter(checkpoint: Checkpoint, target: Target) -> Fit:
    """Its findings are the adapter's own faults and the causes of a misfit."""
    faults = adapters.findings(checkpoint)
    pairing = pair(checkpoint, target)
    comparison = pairing.compare()
    rules = [] if pairing.rejections else _reprefixed(pairing)
    findings = list(faults)
    if not has_error(faults):
        explained = _causes(checkpoint, target, pairing, comparison, rules)
        findings += [cause.finding(checkpoint.path) for cause in explained]
    fits = comparison.fits and not has_error(findings)
    if fits and pairing.unchecked:
        findings.append(_unchecked(checkpoint, pairing))
    if fits and checkpoint.adapter_config and (patterns := configs(checkpoint)[""].patterns_not_run()):
        findings.append(_not_run(checkpoint, patterns))
    report = Fit.of(comparison, findings)
    return replace(report, fits=fits, suggested_rules=list(map(str, rules)), fits_with_rules=fits or bool(rules))


def targets_nothing(checkpoint: Checkpoint, target: Target) -> bool:
    """Whether peft raises because the adapter's config matches no module of this base."""
    pairing = pair(checkpoint, target)
    return pairing.targets == [] and 0 < len(pairing.unplaced) == len(adapters.modules(checkpoint))


def _unchecked(checkpoint: Checkpoint, pairing: Pairing) -> Finding:
    message = (
        f"The sizes of {summary(pairing.unchecked, 2)} were not compared with the base's: weightlint does not "
        "know which sizes they need there. Load the adapter on the base that it was trained on."
    )
    return Finding("sizes-unchecked", "info", message, checkpoint.path)


def _not_run(checkpoint: Checkpoint, patterns: list[str]) -> Finding:
    message = (
        f"The layers and ranks that the config asks for were not compared with the file's: {quoted(patterns[0])} "
        "repeats a group, and matching that may never end. Write the pattern without it, or list the modules."
    )
    return Finding("sizes-unchecked", "info", message, checkpoint.path)


def _reprefixed(pairing: Pairing) -> list[Rule]:
    """The one change of prefix, if there is one, after which every key is in its place."""
    unexpected = sorted(pairing.keys.keys() - pairing.wanted.keys())
    missing = sorted(pairing.wanted.keys() - pairing.keys.keys())
    if not pairing.unplaced or len(unexpected) != len(missing):
        return []
    start, lost, gained = difference(unexpected[0], missing[0])
    before = "".join(f"{part}." for part in start + lost)
    after = "".join(f"{part}." for part in start + gained)
    renamed = {}
    for key, shape in pairing.keys.items():
        renamed[after + key[len(before) :] if key.startswith(before) else key] = shape
    if len(renamed) < len(pairing.keys) or not compare(renamed, Target(pairing.wanted)).fits:
        return []
    if before and after:
        return [Rule("rename", before[:-1], after[:-1])]
    return [Rule("strip", before)] if before else [Rule("prefix", after)]


def _causes(
    checkpoint: Checkpoint, target: Target, pairing: Pairing, comparison: Comparison, rules: Sequence[Rule]
) -> Iterator[Cause]:
    """The root first."""
    modules, unplaced = adapters.modules(checkpoint), pairing.unplaced
    file = quoted(os.path.basename(os.path.normpath(checkpoint.path)))
    yield from causes.unloadable(comparison.unloadable)
    if pairing.rejections:
        yield from pairing.rejections
    elif rules:
        yield Cause(
            "key-mismatch",
            f"{file} has its modules under another prefix than this base gives them, so peft only warns and loads "
            f"none of them: it has {quoted(min(comparison.unexpected))} for {quoted(min(comparison.missing))}. It was "
            "trained on another class or wrapper of the model. Load the base in that class, or convert the adapter "
            f"with the rule {quoted(rules[0])}.",
        )
    elif modules and len(unplaced) == len(modules) and not pairing.targets:
        yield Cause("key-mismatch", _foreign(checkpoint, file, target, pairing))
    else:
        yield from _shape_causes(checkpoint, file, pairing, comparison)
        yield from _class_causes(checkpoint, file, target, comparison) or _key_causes(
            checkpoint, file, pairing, comparison
        )


def _foreign(checkpoint: Checkpoint, file: str, target: Target, pairing: Pairing) -> str:
    offered = adaptable({name: weight.layer for name, weight in weights(target).items()})
    there = f" The base has {listed(map(quoted, offered), 6)}." if offered else ""
    outcome = ", so peft raises" if pairing.targets == [] else ""
    return (
        f"The base has none of the {counted(len(pairing.unplaced), 'module')} that {file} adapts "
        f"({summary([module.path for module in pairing.unplaced], 2)}){outcome}.{there} {_made_for(checkpoint)}"
    )


def _made_for(checkpoint: Checkpoint) -> str:
    adapter = adapters.detect(checkpoint)
    named = (checkpoint.adapter_config or {}).get("base_model_name_or_path")
    if named and not adapters.is_sensitive("", str(named)):
        return f"Use the base that it was trained on: its config names {quoted(named)}."
    if adapter and set(adapter.families) - LANGUAGE_MODELS.keys():  # Theirs come in any size, so tell little.
        return f"Use the base that it was trained on: its shapes are those of {bases(adapter)}."
    return "Use the base that it was trained on."


def _share(part: Sized, checkpoint: Checkpoint) -> str:
    total = len(adapters.modules(checkpoint))
    return f"All {total:,} modules" if len(part) == total > 1 else f"{len(part):,} of the {counted(total, 'module')}"


def _shape_causes(checkpoint: Checkpoint, file: str, pairing: Pairing, comparison: Comparison) -> Iterator[Cause]:
    if misshapen := pairing.misshapen:
        module, weight = misshapen[0]
        own = " × ".join(
            str(size) for size in (*module.sizes[:2], *(module.sizes.kernel or ()), module.sizes.either) if size
        )
        swapped = all(one.sizes[:2] == shape[1::-1] for one, shape in misshapen)
        cause = "Its two factors are swapped and transposed. Export it again." if swapped else _made_for(checkpoint)
        yield Cause(
            "shape-mismatch",
            f"{_share(misshapen, checkpoint)} in {file} "
            f"{'are' if misshapen[1:] else 'is'} made for layers of another size, so loading raises: "
            f"{quoted(module.path)} is {own} in the adapter and {' × '.join(map(str, weight))} in the base "
            f"(outputs × inputs). {cause}",
        )
    whole = set(adapters.extras(checkpoint).values())
    factors = [mismatch for mismatch in comparison.shape_mismatches if mismatch.name not in whole]
    if factors and pairing.misshapen_parameters:
        first = factors[0]
        yield Cause(
            "shape-mismatch",
            f"{file} is made for parameters of another size, or for another number of experts, so loading raises: "
            f"{quoted(first.name)} is {shape_text(first.source)}, not {shape_text(first.target)}. "
            f"{_made_for(checkpoint)}",
        )
    elif factors and not misshapen:
        names = summary([mismatch.name for mismatch in factors], 2)
        yield Cause("shape-mismatch", f"The config gives {names} another rank than {file} does, so loading raises.")
    if wrong := [one for one in comparison.shape_mismatches if one.name in whole]:
        first = wrong[0]
        resized = first.source[1:] == first.target[1:] and may_have_token_rows(first.name)
        resized = resized and not peft_layout.token_rows_layer(first.name)
        remedy = (
            f"Tokens were added for training. Call `resize_token_embeddings({first.source[0]})` on the base first."
            if resized
            else "Build the base with the sizes that it had in training."
        )
        yield Cause(
            "shape-mismatch",
            f"{file} carries {summary([one.name for one in wrong])} whole, in another shape than the base's "
            f"({shape_text(first.source)} for {shape_text(first.target)}), so loading raises. {remedy}",
        )


def _class_causes(checkpoint: Checkpoint, file: str, target: Target, comparison: Comparison) -> list[Cause]:
    """Where the layers in blocks all agree, the base is right and only its head is not."""
    task = _TASKS.get(str((checkpoint.adapter_config or {}).get("task_type")))
    differing = [*comparison.unexpected, *comparison.missing]
    if not (task and differing and target.class_name) or task in target.class_name or any(map(indices, differing)):
        return []
    message = (
        f"{file} was trained with another head than {quoted(target.class_name)} has, so these keys do not pair up: "
        f"{summary(differing, 2)}. Its other layers fit. Load the base with `AutoModel{task}`."
    )
    return [Cause("key-mismatch", message)]


def _key_causes(checkpoint: Checkpoint, file: str, pairing: Pairing, comparison: Comparison) -> Iterator[Cause]:
    if unplaced := pairing.unplaced:
        names = summary([module.path for module in unplaced], 2)
        if all(module.component for module in unplaced):
            cause = "They belong to a text encoder that this base lacks. Compare with the whole pipeline."
        elif not has_peft_suffixes(unplaced[0]) and pairing.targets:
            cause = "Its keys are not as `save_pretrained` writes them. Save it with that."
        else:
            cause = _made_for(checkpoint)
        yield Cause(
            "key-mismatch",
            f"{_share(unplaced, checkpoint)} in {file} {'have' if unplaced[1:] else 'has'} no place in the base and "
            f"will be left out: {names}. {cause}",
        )
    if comparison.missing:
        is_whole = any(saved_whole(checkpoint.adapter_config or {}, name) for name in comparison.missing)
        outcome = "so loading raises" if is_whole else "and peft only warns and leaves them untrained"
        cause = "" if unplaced else f" The base has layers that it lacked in training. {_made_for(checkpoint)}"
        yield Cause(
            "key-mismatch",
            f"On this base its config creates {counted(len(comparison.missing), 'tensor')} that {file} does not hold, "
            f"{outcome}: {summary(comparison.missing, 2)}.{cause}",
        )
    if unused := sorted(set(comparison.unexpected) & set(adapters.extras(checkpoint).values())):
        yield Cause(
            "key-mismatch",
            f"{file} carries {summary(unused)}, which the base lacks, so that is left out. "
            "Load the base in the class that has this head.",
        )
