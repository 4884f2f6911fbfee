"""Repairs that drop the keys which a model can do without."""

from weightlint.matching.entries import ancestors, parent
from weightlint.matching.key_rules import Rule, literal
from weightlint.matching.key_templates import INDEX, names_in, summary
from weightlint.matching.repair.attempt import Attempt, Proposal, Step
from weightlint.wording import listed, quoted

#: Each glob costs a pass over the keys, and a longer list is no repair that anyone would read.
_MAX_GLOBS = 32


def needless(attempt: Attempt) -> Proposal:
    """Values that are no tensors, and buffers that the model now computes."""
    groups = attempt.needless_groups
    if not groups or sum(INDEX in template for template in groups) > _MAX_GLOBS:
        return Proposal()
    rules = []
    for template, names in groups.items():
        name = template if len(names) > 1 else names[0]
        rules.append(Rule("drop", literal(name).replace(INDEX, "*")))
    held = summary(names_in(groups))
    message = f"The checkpoint also holds {held}, which the model does not need. Drop what is extra."
    return Proposal(Step(rules, message))


def extra_parts(attempt: Attempt) -> Proposal:
    """Whole parts, such as an old head, that are all that keeps the checkpoint from loading."""
    if attempt.comparison.unfilled or attempt.comparison.shape_mismatches or not attempt.unexpected_groups:
        return Proposal()
    modules: set[str] = set()
    layers = set()
    for template in attempt.target_groups:
        modules.update(["", *ancestors(parent(template))])
        if template.endswith(".weight"):
            layers.add(parent(template))
    rules = {}
    for template in attempt.unexpected_groups:
        part = _outermost_unknown(template, modules)
        if INDEX in part or parent(part) in layers:
            return Proposal()  # Without a piece of a layer, what is left would compute something else.
        glob = literal(part)
        if part != template:
            glob += ".*"
        rules[part] = Rule("drop", glob)
    if len(rules) > _MAX_GLOBS:
        return Proposal()
    held = listed(map(quoted, rules))
    message = f"The checkpoint also holds {held}, for which the model has no place. Drop what is extra."
    return Proposal(Step(list(rules.values()), message))


def _outermost_unknown(template: str, modules: set[str]) -> str:
    for name in ancestors(template):
        if name not in modules:
            return name
    return template
