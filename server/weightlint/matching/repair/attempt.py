"""A repair in the making: the steps taken so far, and what they leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from weightlint.code_names import FindingCode
from weightlint.matching import key_rules
from weightlint.matching.comparison import Comparison, Keys, compare
from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import by_template
from weightlint.matching.pretrained import any_of, saved_form
from weightlint.matching.report import Cause
from weightlint.matching.target import Target
from weightlint.records import WeightlintError

#: Buffers that models once saved and now compute, and counters that training wrappers add.
_STALE = (
    r"(^|\.)(position_ids|inv_freq|masked_bias|num_batches_tracked|n_averaged|relative_position_index|attn_mask)$",
    r"(^|\.)total_(ops|params)$",
)
_COUNTER = ".num_batches_tracked"


class Step(NamedTuple):
    rules: list[Rule]
    message: str
    code: FindingCode = "key-mismatch"

    @property
    def cause(self) -> Cause:
        return Cause(self.code, self.message)


class Proposal(NamedTuple):
    """What one kind of repair offers. Each doubtful step excludes the others."""

    certain: Step | None = None
    doubtful: Sequence[Step] = ()


@dataclass(frozen=True)
class Attempt:
    keys: Keys
    target: Target
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Attempt | None":
        """None where the step would make two keys collide, or where a key is too odd to be written in a rule."""
        try:
            if key_rules.parse(map(str, step.rules)) != step.rules:
                return None
            return Attempt(key_rules.apply(step.rules, self.keys).entries, self.target, (*self.steps, step))
        except WeightlintError:
            return None

    @property
    def rules(self) -> list[Rule]:
        return [rule for step in self.steps for rule in step.rules]

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.keys, self.target)

    @property
    def placed(self) -> int:
        """How many keys have a name of the target's, at whatever shape."""
        return self.comparison.agreeing + len(self.comparison.shape_mismatches)

    @cached_property
    def source_templates(self) -> dict[str, list[str]]:
        return by_template(self.keys)

    @cached_property
    def target_templates(self) -> dict[str, list[str]]:
        return by_template(self.target.shapes)

    @cached_property
    def strays(self) -> dict[str, list[str]]:
        """By template, the keys that are like nothing in the target."""
        groups = {}
        for folded, names in self.source_templates.items():
            is_taken = names[0] in self.target.aliases or self.target.ignores(names[0])
            if folded not in self.target_templates and not is_taken:
                groups[folded] = names
        return groups

    @cached_property
    def vacancies(self) -> dict[str, list[str]]:
        """By template, the target's names that are like nothing in the source."""
        known, missing = self.source_templates, set(self.comparison.missing)
        groups = ((folded, names) for folded, names in self.target_templates.items() if names[0] in missing)
        return {folded: names for folded, names in groups if folded not in known and not folded.endswith(_COUNTER)}

    @cached_property
    def needless(self) -> set[str]:
        """The templates of strays that no model needs: they are no tensors, or the model computes them."""
        habits = self.target.pretrained
        stale = any_of([*_STALE, *(habits.may_be_unexpected if habits else ())])
        firsts = ((folded, names[0]) for folded, names in self.strays.items())
        return {folded for folded, name in firsts if stale(name) or not isinstance(self.keys[name], tuple)}

    @cached_property
    def converted(self) -> set[str]:
        """The templates of strays whose values `from_pretrained` rearranges, which no rule can do."""
        if (habits := self.target.pretrained) is None:
            return set()
        forms = ((folded, saved_form(names[0], self.target, habits)) for folded, names in self.strays.items())
        return {folded for folded, saved in forms if saved and saved.converted}
