"""Whether a load that fills only some of a model's parameters is a fault, or is what its author wants."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from weightlint.matching.comparison import Keys, compare
from weightlint.matching.key_rules import apply
from weightlint.matching.key_templates import by_template
from weightlint.matching.repair.diagnosis import Diagnosis, diagnose
from weightlint.matching.repair.heads import is_head
from weightlint.matching.target import Target
from weightlint.records import Severity

#: Fine-tuning often leaves out this many layers for their shapes, such as the first one and the positions.
_RESIZED_ON_PURPOSE = 3


@dataclass
class PartialLoad:
    """A new head, a backbone in a larger model and a part of a larger file are no faults."""

    target: Target
    #: The parameters that got a value from the file, and those that did not, each by its first name.
    loaded: list[str]
    unfilled: list[str]
    #: Those of `unfilled` that no other load fills either.
    random: list[str]
    #: The file's tensors that the model did not get.
    leftovers: Keys
    #: All that the file had to offer: what the model got, and the leftovers.
    source: Keys

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.source, self.target)

    @cached_property
    def repaired(self) -> list[str]:
        """The unfilled parameters that the best repair would fill."""
        before = _without_value(self.source, self.target)
        best: list[str] = []
        for rules in filter(None, [self.diagnosis.rules, *self.diagnosis.possible]):
            gained = before - _without_value(apply(rules, self.source).entries, self.target)
            best = max(best, [name for name in self.unfilled if name in gained], key=len)
        return best

    @cached_property
    def fault(self) -> Diagnosis:
        """The diagnosis without a head of another size, which is the very thing that a filter is written for."""
        resized = [mismatch.name for mismatch in self.diagnosis.comparison.shape_mismatches]
        head = {name: self.target.shapes[name] for name in resized if is_head([name])}
        if not head:
            return self.diagnosis
        rest = diagnose({**self.source, **head}, self.target)
        return rest if rest.causes else self.diagnosis

    def severity(self) -> Severity | None:
        """None if the parameters look left out on purpose."""
        return self._misnamed() or self._misshapen() or self._mostly_unused() or self._shallower_file()

    def leaves_layers_unused(self) -> bool:
        extra = {key: shape for key, shape in self.leftovers.items() if key not in self.target.shapes}
        return self._has_more_layers(extra)

    def _misnamed(self) -> Severity | None:
        """The file has tensors for the unfilled parameters, under other names."""
        gained = self.repaired
        leftovers = [key for key, shape in self.leftovers.items() if isinstance(shape, tuple)]
        if not gained or 2 * len(gained) < min(len(leftovers), len(self.unfilled)):
            return None
        gains_a_head = is_head(gained)
        if gains_a_head and len(gained) < max(len(leftovers), len(self.unfilled)):
            return None  # A pretraining head may have the new one's shape by chance.
        if len(gained) <= 2 and all(len(self.target.shapes[name] or ()) < 2 for name in gained):
            return None  # One norm in place of another, as `fc_norm` is for `norm`.
        return "error" if self.diagnosis.rules and not gains_a_head else "warning"

    def _misshapen(self) -> Severity | None:
        names = [mismatch.name for mismatch in self.diagnosis.comparison.shape_mismatches]
        layers = {name.rpartition(".")[0] for name in names if not is_head([name])}
        if 2 * len(names) > len(self.loaded) + len(self.unfilled) and len(layers) > 1:
            return "error"
        return "warning" if len(layers) > _RESIZED_ON_PURPOSE else None

    def _mostly_unused(self) -> Severity | None:
        """A backbone in a larger model uses up its file, and a part of a larger file fills its model."""
        leftovers = [key for key in self.leftovers if key not in self.target.shapes]
        return "error" if min(len(leftovers), len(self.unfilled)) > 4 * len(self.loaded) else None

    def _shallower_file(self) -> Severity | None:
        skipped_on_purpose = self.leftovers.keys()
        absent = {name: self.target.shapes[name] for name in self.random if name not in skipped_on_purpose}
        return "warning" if self._has_more_layers(absent) else None

    def _has_more_layers(self, shapes: Mapping[str, Any]) -> bool:
        """Whether one of these matrices is just like a loaded one, but for its layer's number."""
        loaded = {name: self.target.shapes[name] for name in self.loaded}
        templates = by_template(loaded)
        for template, names in by_template(shapes).items():
            siblings = {loaded[name] for name in templates.get(template, ())}
            if any(shapes[name] in siblings and len(shapes[name] or ()) > 1 for name in names):
                return True
        return False


def _without_value(keys: Keys, target: Target) -> set[str]:
    comparison = compare(keys, target)
    return {*comparison.unfilled, *(mismatch.name for mismatch in comparison.shape_mismatches)}
