"""A file's keys beside a model's, and the sentences that say how they differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from weightlint.matching.comparison import Comparison, Keys, compare
from weightlint.matching.key_rules import Rule
from weightlint.matching.target import Target
from weightlint.wording import counted, listed, quoted, shape_text

if TYPE_CHECKING:
    from weightlint.matching.repair.diagnosis import Diagnosis

#: What each wrapper puts before every key.
WRAPPERS = {"module.": "DataParallel", "_orig_mod.": "`torch.compile`"}
WRAPPER_PREFIX = re.compile(f"(?:{'|'.join(map(re.escape, WRAPPERS))})*")


@dataclass
class Misfit:
    """A file's keys beside a model's."""

    #: The file, quoted.
    file: str
    keys: Keys
    target: Target

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.keys, self.target)

    @cached_property
    def twins(self) -> list[tuple[str, str]]:
        """Each name left without a value, with an unused key of the same shape and last part."""
        unused = {
            (self.keys[key], key.rpartition(".")[2]): key
            for key in reversed(self.comparison.unexpected)
            if isinstance(self.keys[key], tuple)
        }
        pairs = (
            (name, unused.get((self.target.shapes[name], name.rpartition(".")[2]))) for name in self.comparison.unfilled
        )
        return [(name, key) for name, key in pairs if key]

    @cached_property
    def diagnosis(self) -> "Diagnosis":
        from weightlint.matching.repair.diagnosis import diagnose

        return diagnose(self.keys, self.target)

    @property
    def rules(self) -> list[Rule]:
        """A repair that has been tried and helps."""
        return self.diagnosis.rules

    def describe_shapes(self) -> str:
        wrong = self.comparison.shape_mismatches
        shown = [
            f"{quoted(one.name)} is {shape_text(one.source)} in the file and {shape_text(one.target)} in the model"
            for one in wrong[:3]
        ]
        more = f"; and {len(wrong) - 3:,} more" if wrong[3:] else ""
        verb = "has" if len(wrong) == 1 else "have"
        return f"{counted(len(wrong), 'tensor')} in {self.file} {verb} the wrong shape: {'; '.join(shown)}{more}."

    def describe_names(self, missing: Sequence[str]) -> str:
        """The cause comes first, as a narrow panel cuts the end. So do twins among the names."""
        sentences = [self.describe_prefix()]
        if missing:
            sentences.append(f"Missing: {_some([*(name for name, _ in self.twins), *missing])}.")
        if unused := self.comparison.unexpected:
            sentences.append(f"Unused: {_some([*(key for _, key in self.twins), *unused])}.")
        return " ".join(sentences).strip()

    def describe_prefix(self) -> str:
        ours, theirs = wrapper_prefix(self.keys), wrapper_prefix(self.target.shapes)
        if ours and ours != theirs:
            source = listed(name for prefix, name in WRAPPERS.items() if prefix in ours)
            return f" All its keys begin with {quoted(ours)} (saved from {source}). Strip the prefix."
        if theirs and not ours:
            return f" The model is wrapped, so it expects {quoted(theirs)} before each key. Load before you wrap it."
        if len(self.rules) == 1 and self.rules[0].verb in ("strip", "prefix"):
            return f" {'Strip' if self.rules[0].verb == 'strip' else 'Add'} the prefix {quoted(self.rules[0].old)}."
        return ""


def _some(names: Sequence[str]) -> str:
    return listed(map(quoted, dict.fromkeys(names)), 1)


def wrapper_prefix(names: Sequence[str] | Keys) -> str:
    prefixes = {found[0] for name in names if (found := WRAPPER_PREFIX.match(name))}
    return min(prefixes, key=len, default="")
