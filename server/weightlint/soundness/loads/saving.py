"""Weights that were saved in the middle of training's machinery: in a wrapper, under peft, or spread over ranks."""

import math
from collections.abc import Collection, Iterable, Mapping

from weightlint.formats import wrappers
from weightlint.formats.checkpoint import Tensor
from weightlint.matching import peft_layout
from weightlint.matching.key_templates import summary
from weightlint.matching.report import Cause
from weightlint.soundness.loads.outcome import Outcome
from weightlint.wording import counted, listed, quoted, shape_text

_GATHER = (
    "Gather the weights before saving: with `stage3_gather_16bit_weights_on_model_save` under ZeRO-3, or a full state "
    "dict under FSDP. If the run's own checkpoint is left, `weightlint convert` joins its ranks."
)


def from_names(tensors: Mapping[str, Tensor]) -> Cause | None:
    """What no model's own keys look like, so that no library is needed to tell."""
    if sum(name.startswith(peft_layout.PREFIX) for name in tensors) > len(tensors) / 2:
        return unmerged(tensors) or _prefixed(peft_layout.PREFIX, "peft")
    empty = [name for name, tensor in tensors.items() if not tensor.elements and name.endswith("weight")]
    if len(empty) > 1 and len(empty) > len(tensors) / 10:
        fact = f"{len(empty):,} of the {counted(len(tensors), 'tensor')} are empty ({summary(empty, 2)})"
        return _ungathered(f"{fact}, as ZeRO-3 leaves the weights that it has spread over its ranks")
    if flat := [name for name in tensors if name.endswith("_flat_param")]:
        return _ungathered(f"The weights are FSDP's flat buffers ({summary(flat, 2)}), not the model's tensors")
    return None


def wrapped(names: Collection[str]) -> Cause | None:
    """A known wrapper's level in the keys. Only for a model that cannot be built, which would tell more."""
    if prefix := wrappers.shared_prefix(names):
        titles = [wrapper.title for wrapper in wrappers.WRAPPERS if wrapper.attribute in prefix.split(".")]
        return _prefixed(prefix, listed(titles))
    for wrapper in wrappers.WRAPPERS:
        level = f".{wrapper.attribute}."
        inside = [name for name in names if level in name]
        if inside and wrapper.attribute.startswith("_"):
            message = (
                f"`from_pretrained` would leave {counted(len(inside), 'tensor')} random, and not raise: their keys "
                f"have {quoted(level)} in them (saved from {wrapper.title}), as in {quoted(inside[0])}. "
                "Unwrap the layers, and save the model again."
            )
            return Cause("key-mismatch", message)
    return None


def unmerged(names: Iterable[str]) -> Cause | None:
    """`names` are keys that the model has no place for."""
    layers = [name for name in names if peft_layout.UNMERGED.search(name)]
    if not layers:
        return None
    message = (
        f"The model was saved with peft's layers in place, as in {quoted(layers[0])}. `from_pretrained` would drop "
        "the adapter and leave the layers under peft's names random, and not raise. "
        "Call `merge_and_unload()`, and save the model that it returns."
    )
    return Cause("unmerged-adapter", message)


def in_pieces(outcome: Outcome) -> Cause | None:
    """Shapes that no config would give: flat tensors, or the same share of the rows of most tensors."""
    flat = []
    cut = []
    for mismatch in outcome.misshapen:
        saved, wanted = mismatch.source, mismatch.target
        if not math.prod(saved) or (len(saved) == 1 < len(wanted) and saved[0] <= math.prod(wanted)):
            flat.append(mismatch)
        elif saved and wanted and saved[1:] == wanted[1:] and saved[0] < wanted[0]:
            cut.append(mismatch)
    # Experts that are fused on loading show their cut along another axis.
    is_all_alike = len(flat) + len(cut) > 0.6 * len(outcome.misshapen)
    matrices_cut = sum(len(mismatch.target) > 1 for mismatch in cut)
    if len(flat) > 1 or any(not math.prod(mismatch.source) for mismatch in flat):
        first, what = flat[0], "empty or flat"
    elif is_all_alike and matrices_cut > 2 and len(outcome.misshapen) + len(outcome.unassembled) > 0.6 * outcome.total:
        first, what = cut[0], "cut to a share of their rows"
    else:
        return None
    example = f"{quoted(first.name)} is {shape_text(first.source)}, not {shape_text(first.target)}"
    return _ungathered(f"The tensors are one rank's pieces: {len(flat) + len(cut):,} are {what} ({example})")


def _ungathered(fact: str) -> Cause:
    return Cause("ungathered-shards", f"{fact}. The trained values are not here, and loading raises. {_GATHER}")


def _prefixed(prefix: str, title: str) -> Cause:
    message = (
        f"`from_pretrained` would leave the whole model random, and not raise. The keys begin with {quoted(prefix)} "
        f"(saved from {title}), and the model's do not. Save the model inside the wrapper, or rewrite the weights with "
        f"`weightlint convert` and the rule {quoted(f'strip:{prefix}')}."
    )
    return Cause("key-mismatch", message)
