"""A file's keys beside a model's. `matching/` says why they differ, and is asked only once there is a fault."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from weightlint.code.domain.abstract import Dict, Weight
from weightlint.matching.comparison import Comparison, Keys, compare, lookalikes
from weightlint.matching.target import Target

if TYPE_CHECKING:
    from weightlint.matching.repair.diagnosis import Diagnosis
    from weightlint.matching.report import Cause

#: A diagnostic is one paragraph. `weightlint fit` gives every cause.
_CAUSES_SHOWN = 3


@dataclass
class Misfit:
    """The keys that a call loads, and the model that they go into."""

    #: The file, quoted.
    file: str
    keys: Keys
    target: Target

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.keys, self.target)

    @cached_property
    def lookalikes(self) -> dict[str, str]:
        return lookalikes(self.keys, self.target, self.comparison)

    @cached_property
    def diagnosis(self) -> "Diagnosis":
        from weightlint.matching.repair.diagnosis import diagnose

        return diagnose(self.keys, self.target)


def explained(outcome: str, causes: Sequence["Cause"]) -> str:
    """A message: what the call will do, and then why."""
    return " ".join([outcome, *(cause.message for cause in causes[:_CAUSES_SHOWN])])


def saved_keys(state: Dict) -> Keys:
    """The keys and shapes of a dict in the code, with those of the dicts in it."""
    return _nested_keys(state, {state})


def _nested_keys(state: Dict, seen: set[Dict]) -> Keys:
    keys: dict[str, tuple[int, ...] | Keys | None] = {}
    for key, value in state.slots.items():
        if isinstance(value, Weight):
            keys[str(key)] = value.whole_shape
        elif isinstance(value, Dict) and isinstance(key, str) and value not in seen:
            seen.add(value)
            keys[key] = _nested_keys(value, seen)
        else:
            keys[str(key)] = None
    return keys
