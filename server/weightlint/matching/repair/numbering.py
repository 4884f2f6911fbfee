"""The repair for the same layers in the same order under other numbers, as when a Dropout joins a Sequential."""

from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import INDEX, is_small_number, template
from weightlint.matching.repair.attempt import Attempt, Proposal, Step
from weightlint.matching.repair.renaming import described

#: By layer number, the templates of the keys in that layer.
Stack = dict[int, set[str]]


def renumbered(attempt: Attempt) -> Proposal:
    """Renames the layers of each stack that both sides have alike, but for the numbers."""
    source_names, target_names = [], []
    for key_template, names in attempt.source_groups.items():
        wanted = attempt.target_groups.get(key_template, [])
        if len(names) == len(wanted):
            source_names += names
            target_names += wanted
    if set(source_names) == set(target_names):
        return Proposal()
    source_stacks, target_stacks = _stacks(source_names), _stacks(target_names)
    rules = []
    for prefix in sorted(source_stacks, key=len, reverse=True):  # An inner stack moves before the one around it.
        for old, new in _new_numbers(source_stacks[prefix], target_stacks.get(prefix, {})):
            rules.append(Rule("rename", f"{prefix}{old}", f"{prefix}{new}"))
    if not rules:
        return Proposal()
    message = f"The layers are numbered differently: in the model, {described(rules)}. Renumber them."
    return Proposal(Step(rules, message))


def _stacks(names: list[str]) -> dict[str, Stack]:
    """The stack under each prefix that layer numbers follow."""
    stacks: dict[str, Stack] = {}
    for name in names:
        parts = name.split(".")
        template_parts = template(name).split(".")
        for position, part in enumerate(parts):
            if template_parts[position] == INDEX and is_small_number(part):
                prefix = ".".join([*parts[:position], ""])
                layer = stacks.setdefault(prefix, {}).setdefault(int(part), set())
                layer.add(".".join(template_parts[position + 1 :]))
    return stacks


def _new_numbers(source: Stack, target: Stack) -> list[tuple[int, int]]:
    """Each layer's old and new number, in an order in which none lands on one that has yet to move."""
    if len(source) != len(target):
        return []
    downwards, upwards = [], []
    for old, new in zip(sorted(source), sorted(target), strict=True):
        if source[old] != target[new]:
            return []
        if new < old:
            downwards.append((old, new))
        elif new > old:
            upwards.append((old, new))
    return downwards + upwards[::-1]
