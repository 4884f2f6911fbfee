"""An adapter against a base: do its modules exist there at those sizes, and if not, why?"""

import os
from collections.abc import Iterator, Sequence, Sized
from dataclasses import replace
from itertools import takewhile
from operator import eq

from weightlint import adapters
from weightlint.adapters.algorithms import ALGORITHMS
from weightlint.adapters.detection import bases
from weightlint.adapters.families import LANGUAGE_MODELS
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.vocabulary import may_have_token_rows
from weightlint.matching import folding
from weightlint.matching.adapter_keys import Pairing, has_peft_suffixes, pair
from weightlint.matching.comparison import Comparison, Keys, compare
from weightlint.matching.locating import weights
from weightlint.matching.report import Cause, Fit
from weightlint.matching.rules import Rule
from weightlint.matching.target import Target
from weightlint.matching.targeting import adaptable, saved_whole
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
    comparison = compare(pairing.keys, Target(pairing.wanted))
    rules = _reprefixed(pairing)
    causes = [] if has_error(faults) else list(_causes(checkpoint, target, pairing, comparison, rules))
    fits = comparison.fits and not causes and not has_error(faults)
    notes = _unchecked(checkpoint) if fits else []
    report = Fit.of(comparison, [*faults, *(cause.finding(checkpoint.path) for cause in causes), *notes])
    return replace(report, fits=fits, suggested_rules=[*map(str, rules)], fits_with_rules=fits or bool(rules))


def targets_nothing(checkpoint: Checkpoint, target: Target) -> bool:
    """Whether peft raises because the adapter's config matches no module of this base."""
    pairing = pair(checkpoint, target)
    return pairing.targets == [] and 0 < len(pairing.homeless) == len(adapters.modules(checkpoint))


def _unchecked(checkpoint: Checkpoint) -> list[Finding]:
    found = adapters.detect(checkpoint)
    if found is None or found.algorithm in ALGORITHMS:
        return []
    compared = "only the names of its layers were" if adapters.modules(checkpoint) else "nothing was"
    message = f"weightlint does not know what sizes this {adapters.kind(found)} needs, so {compared} compared."
    return [Finding("sizes-unchecked", "info", message, checkpoint.path)]


def _reprefixed(pairing: Pairing) -> list[Rule]:
    """The one change of prefix, if there is one, after which every key is in its place."""
    unexpected = sorted(pairing.keys.keys() - pairing.wanted.keys())
    missing = sorted(pairing.wanted.keys() - pairing.keys.keys())
    if not pairing.homeless or len(unexpected) != len(missing):
        return []
    old, new = unexpected[0].split("."), missing[0].split(".")
    shared = len([*takewhile(bool, map(eq, old[::-1], new[::-1]))])
    before, after = ("".join(f"{part}." for part in parts[: len(parts) - shared]) for parts in (old, new))
    renamed = {
        after + key[len(before) :] if key.startswith(before) else key: shape for key, shape in pairing.keys.items()
    }
    if not shared or len(renamed) < len(pairing.keys) or not compare(renamed, Target(pairing.wanted)).fits:
        return []
    if before and after:
        return [Rule("rename", before[:-1], after[:-1])]
    return [Rule("strip", before)] if before else [Rule("prefix", after)]


def _causes(
    checkpoint: Checkpoint, target: Target, pairing: Pairing, comparison: Comparison, rules: Sequence[Rule]
) -> Iterator[Cause]:
    """The root first."""
    modules, homeless = adapters.modules(checkpoint), pairing.homeless
    file = quoted(os.path.basename(os.path.normpath(checkpoint.path)))
    if rules:
        yield Cause(
            "key-mismatch",
            f"{file} has its modules under another prefix than this base gives them, so peft only warns and loads "
            f"none of them: it has {quoted(min(comparison.unexpected))} for {quoted(min(comparison.missing))}. It was "
            "trained on another class or wrapper of the model. Load the base in that class, or convert the adapter "
            f"with the rule {quoted(rules[0])}.",
        )
    elif modules and len(homeless) == len(modules) and not pairing.targets:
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
        f"The base has none of the {counted(len(pairing.homeless), 'module')} that {file} adapts "
        f"({folding.summary([module.path for module in pairing.homeless], 2)}){outcome}.{there} {_made_for(checkpoint)}"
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
    if not misshapen and (ranked := [one.name for one in comparison.shape_mismatches if one.name not in whole]):
        message = f"The config gives {folding.summary(ranked, 2)} another rank than {file} does, so loading raises."
        yield Cause("shape-mismatch", message)
    if wrong := [one for one in comparison.shape_mismatches if one.name in whole]:
        first = wrong[0]
        resized = first.source[1:] == first.target[1:] and may_have_token_rows(first.name)
        remedy = (
            f"Tokens were added for training. Call `resize_token_embeddings({first.source[0]})` on the base first."
            if resized
            else "Build the base with the sizes that it had in training."
        )
        yield Cause(
            "shape-mismatch",
            f"{file} carries {folding.summary([one.name for one in wrong])} whole, in another shape than the base's "
            f"({shape_text(first.source)} for {shape_text(first.target)}), so loading raises. {remedy}",
        )


def _class_causes(checkpoint: Checkpoint, file: str, target: Target, comparison: Comparison) -> list[Cause]:
    """Where the layers in blocks all agree, the base is right and only its head is not."""
    task = _TASKS.get(str((checkpoint.adapter_config or {}).get("task_type")))
    differing = [*comparison.unexpected, *comparison.missing]
    if (
        not (task and differing and target.class_name)
        or task in target.class_name
        or any(map(folding.indices, differing))
    ):
        return []
    message = (
        f"{file} was trained with another head than {quoted(target.class_name)} has, so these keys do not pair up: "
        f"{folding.summary(differing, 2)}. Its other layers fit. Load the base with `AutoModel{task}`."
    )
    return [Cause("key-mismatch", message)]


def _key_causes(checkpoint: Checkpoint, file: str, pairing: Pairing, comparison: Comparison) -> Iterator[Cause]:
    if homeless := pairing.homeless:
        names = folding.summary([module.path for module in homeless], 2)
        if all(module.component for module in homeless):
            cause = "They belong to a text encoder that this base lacks. Compare with the whole pipeline."
        elif not has_peft_suffixes(homeless[0]) and pairing.targets:
            cause = "Its keys are not as `save_pretrained` writes them. Save it with that."
        else:
            cause = _made_for(checkpoint)
        yield Cause(
            "key-mismatch",
            f"{_share(homeless, checkpoint)} in {file} {'have' if homeless[1:] else 'has'} no place in the base and "
            f"will be left out: {names}. {cause}",
        )
    if comparison.missing:
        is_whole = any(saved_whole(checkpoint.adapter_config or {}, name) for name in comparison.missing)
        outcome = "so loading raises" if is_whole else "and peft only warns and leaves them untrained"
        cause = "" if homeless else f" The base has layers that it lacked in training. {_made_for(checkpoint)}"
        yield Cause(
            "key-mismatch",
            f"On this base its config creates {counted(len(comparison.missing), 'tensor')} that {file} does not hold, "
            f"{outcome}: {folding.summary(comparison.missing, 2)}.{cause}",
        )
    if unused := sorted(set(comparison.unexpected) & set(adapters.extras(checkpoint).values())):
        yield Cause(
            "key-mismatch",
            f"{file} carries {folding.summary(unused)}, which the base lacks, so that is left out. "
            "Load the base in the class that has this head.",
        )
