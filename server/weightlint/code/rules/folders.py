"""A model folder's weights against the model that `from_pretrained` builds for them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from weightlint.code.domain.abstract import NONE, Load
from weightlint.code.domain.knowledge import truth
from weightlint.code.editing import fixes
from weightlint.code.models import families
from weightlint.code.models.networks import Part
from weightlint.code.results import Fix
from weightlint.code.rules.misfit import Misfit, explained
from weightlint.code.rules.saved_folders import key_mapping
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.formats.wrappers import shared_prefix
from weightlint.matching.pretrained import as_loaded
from weightlint.matching.target import Target
from weightlint.wording import counted, quoted

#: Entries of a config that are a size of some tensor.
_SIZES = ("vocab_size", "hidden_size", "n_embd", "d_model", "n_positions", "intermediate_size")
#: Two families may share the names of embeddings and heads, but not those of most tensors.
_FOREIGN_SHARE = 0.7
#: A key in a stack of layers: the stack's name, and the layer's number.
_LAYER = re.compile(r"(.*?)\.([0-9]{1,6})\.")


def check(
    call: Call, load: Load, model: Part, saved: Mapping[str, tuple[int, ...]], config: dict[str, Any], is_changed: bool
) -> None:
    """`is_changed` says that the code has altered the folder's config."""
    if call.run.flow.muted or config.get("quantization_config"):
        return
    names = families.module_names(config)
    foreign = families.foreign(saved, names)
    class_name = call.name.split(".")[1]
    if not (is_changed or foreign or _looks_odd(saved, config, class_name)):
        return
    target = model.blueprint.target(exact=True)
    if not target and not shared_prefix(saved):
        if not is_changed:
            _check_family(call, load, class_name, saved, config)
        return
    misfit = Misfit(quoted(load.name), *as_loaded(saved, target or Target({})))
    found, fault = misfit.comparison, None
    # Another of the family's own heads may have the shapes of a new one.
    twins = [key for name, key in misfit.lookalikes.items() if (names and key in foreign) or _LAYER.match(name)]
    if found.shape_mismatches:
        if truth(call.get(None, "ignore_mismatched_sizes", NONE)) is False:
            causes = [cause for cause in misfit.diagnosis.causes if cause.code == "shape-mismatch"]
            message = explained(f"`from_pretrained` will fail on the shapes in {misfit.file}.", causes)
            message += " To train those anew, pass `ignore_mismatched_sizes=True`."
            edit = fixes.with_keyword(call, None, "ignore_mismatched_sizes", "True")
            fix = Fix("Train those anew: pass `ignore_mismatched_sizes=True`", (edit,), "those tensors stay random")
            fault = Violation("shape-mismatch", message, call.span, raises="RuntimeError", fixes=[fix])
    elif not found.matched or twins:
        left = counted(len(found.unfilled), "tensor") if found.matched else "every tensor"
        message = f"`from_pretrained` will leave {left} of the model random, and not raise, given {misfit.file}."
        message = explained(message, misfit.diagnosis.causes)
        fault = Violation(
            "key-mismatch",
            message,
            call.span,
            "warning" if found.matched else "error",
            fixes=[key_mapping(call, saved)],
        )
    if fault:
        report(call.frame, fault._replace(guessed=model.guessed), load)


def _check_family(call: Call, load: Load, class_name: str, saved: Collection[str], config: dict[str, Any]) -> None:
    """A class that cannot be built from the folder's config is judged by its modules' names."""
    names = families.names_of_another_family(class_name, config)
    if names and (unused := len(families.foreign(saved, names))) > _FOREIGN_SHARE * len(saved):
        message = (
            f"{quoted(load.name)} holds a {quoted(config.get('model_type'))} model, and {quoted(class_name)} has no "
            f"place for {unused:,} of its {counted(len(saved), 'tensor')}. It stays random: use an `Auto` class."
        )
        report(call.frame, Violation("key-mismatch", message, call.span), load)


def _looks_odd(saved: Mapping[str, tuple[int, ...]], config: dict[str, Any], class_name: str) -> bool:
    """Whether the headers give a reason to spend seconds on building the model."""
    model_type = str(config.get("model_type", ""))
    sizes = {size for shape in saved.values() for size in shape}
    stacks = defaultdict(set)
    for layer in filter(None, map(_LAYER.match, saved)):
        stacks[layer[1]].add(int(layer[2]))
    family = model_type.replace("_", "").replace("-", "")
    return (
        any(max(numbers) >= len(numbers) for numbers in stacks.values())
        or len({tuple(name.split(".")[:2]) for name in saved}) == 1
        or any(isinstance(size := config.get(key), int) and size not in sizes for key in _SIZES)
        or not class_name.lower().startswith(("auto", family))
    )
