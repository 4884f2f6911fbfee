"""A repair in the making: the steps taken so far, and what they leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from weightlint.code_names import FindingCode
from weightlint.matching.comparison import Comparison, Keys, compare
from weightlint.matching.key_rules import Rule, apply, parse
from weightlint.matching.key_templates import Groups, by_template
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
    """One part of a repair, with the cause that it fixes."""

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
    """A source's keys after some steps, beside the target."""

    keys: Keys
    target: Target
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Attempt | None":
        """After one more step. None where two keys would collide, or a key is too odd to be written in a rule."""
        try:
            if parse(map(str, step.rules)) != step.rules:
                return None
            keys = apply(step.rules, self.keys).entries
        except WeightlintError:
            return None
        return Attempt(keys, self.target, (*self.steps, step))

    @property
    def rules(self) -> list[Rule]:
        rules = []
        for step in self.steps:
            rules += step.rules
        return rules

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.keys, self.target)

    @property
    def placed(self) -> int:
        """How many keys have a name of the target's, at whatever shape."""
        return self.comparison.agreeing + len(self.comparison.shape_mismatches)

    @property
    def score(self) -> tuple[int, int]:
        """Of two attempts, the one with the higher score loads more."""
        return self.comparison.agreeing, self.placed

    def is_tensor(self, key: str) -> bool:
        """Whether this key of the source is known to hold a tensor."""
        return isinstance(self.keys[key], tuple)

    @cached_property
    def source_groups(self) -> Groups:
        return by_template(self.keys)

    @cached_property
    def target_groups(self) -> Groups:
        return by_template(self.target.shapes)

    @cached_property
    def unexpected_groups(self) -> Groups:
        """The source's keys whose template the target has in no layer."""
        groups = {}
        for template, names in self.source_groups.items():
            is_taken = names[0] in self.target.aliases or self.target.ignores(names[0])
            if template not in self.target_groups and not is_taken:
                groups[template] = names
        return groups

    @cached_property
    def missing_groups(self) -> Groups:
        """The target's names whose template the source has in no layer."""
        missing = set(self.comparison.missing)
        groups = {}
        for template, names in self.target_groups.items():
            if names[0] in missing and template not in self.source_groups and not template.endswith(_COUNTER):
                groups[template] = names
        return groups

    @cached_property
    def needless_groups(self) -> Groups:
        """The unexpected groups that no model needs: they are no tensors, or the model computes them."""
        patterns = list(_STALE)
        if self.target.pretrained:
            patterns += self.target.pretrained.may_be_unexpected
        is_stale = any_of(patterns)
        groups = {}
        for template, names in self.unexpected_groups.items():
            if is_stale(names[0]) or not self.is_tensor(names[0]):
                groups[template] = names
        return groups

    @cached_property
    def converted_groups(self) -> Groups:
        """The unexpected groups whose values `from_pretrained` rearranges, which no rule can do."""
        pretrained = self.target.pretrained
        if pretrained is None:
            return {}
        groups = {}
        for template, names in self.unexpected_groups.items():
            saved = saved_form(names[0], self.target, pretrained)
            if saved and saved.converted:
                groups[template] = names
        return groups
