"""The causes of the misfits that no rule fixes, in their order."""

from collections.abc import Mapping, Sequence

from weightlint.matching.forms import Form
from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import summary
from weightlint.matching.repair.attempt import Attempt
from weightlint.matching.repair.name_causes import name_causes
from weightlint.matching.repair.shape_causes import shape_causes
from weightlint.matching.report import Cause
from weightlint.wording import listed, quoted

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
    comparison = attempt.comparison
    if comparison.fits:
        return []
    values = unloadable(comparison.unloadable)
    shapes = [Cause("shape-mismatch", message) for message in shape_causes(comparison.shape_mismatches)]
    names = [Cause("key-mismatch", message) for message in name_causes(attempt)]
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
    names = summary([rule.new for rule in copies])
    return Cause(
        "key-mismatch",
        f"The checkpoint leaves out {names}, which the model ties to what it does hold. "
        f"`load_state_dict(strict=True)` raises on that: for such a load, add {listed(map(quoted, copies), 2)}.",
    )


def several_repairs(certain: Attempt, possible: Sequence[Attempt]) -> Cause:
    """For repairs that do equally well. Each is named by its first rule that is not in all the others."""
    shared = set(possible[0].rules)
    for attempt in possible:
        shared.intersection_update(attempt.rules)
    telling_rules = []
    for attempt in possible:
        own = [rule for rule in attempt.rules if rule not in shared]
        telling_rules += own[:1]
    options = listed(map(quoted, dict.fromkeys(telling_rules)), last="or")
    code = possible[0].steps[len(certain.steps)].code
    subject = "Several repairs"
    if code == "wrapped-state-dict":
        subject = "The checkpoint wraps several sets of weights that"
    return Cause(code, f"{subject} fit equally well, and names and shapes cannot tell which is meant: {options}.")
