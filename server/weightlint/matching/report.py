"""The answer to "will it load?"."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from weightlint.code_names import FindingCode
from weightlint.matching.comparison import Comparison, ShapeMismatch
from weightlint.records import Finding, Severity


class Cause(NamedTuple):
    """One reason why weights do not load, in words."""

    code: FindingCode
    message: str

    def finding(self, path: str, severity: Severity = "error") -> Finding:
        return Finding(self.code, severity, self.message, path)


@dataclass(frozen=True)
class Fit:
    """The report of `fit`. `fits` is true only if the real load would give every tensor of the target its value."""

    fits: bool
    matched: int = 0
    #: As `load_state_dict(strict=False)` returns them, sorted.
    missing: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    shape_mismatches: list[ShapeMismatch] = field(default_factory=list)
    #: The missing names that get their value from a twin.
    tied: list[str] = field(default_factory=list)
    #: A verified repair, which begins with the rules that were given, and whether it fixes everything.
    suggested_rules: list[str] = field(default_factory=list)
    fits_with_rules: bool = False
    #: Repairs that the keys allow but do not prove. Each list is complete in itself.
    possible_rules: list[list[str]] = field(default_factory=list)
    #: The causes of a misfit, the root first, and what is wrong with either file.
    findings: list[Finding] = field(default_factory=list)
    #: The keys of the right name and shape whose values do not load, such as numpy arrays or `meta` tensors.
    unloadable: list[str] = field(default_factory=list)
    #: Where tied names are missing: all the rules after which `load_state_dict(strict=True)` passes too.
    strict_rules: list[str] = field(default_factory=list)

    @property
    def sizes_unchecked(self) -> bool:
        """Whether it fits by names alone, in whole or in part."""
        return any(finding.code == "sizes-unchecked" for finding in self.findings)

    def counts(self) -> str:
        """`290 matched, 1 tied, 2 missing`."""
        counts = {
            "matched": self.matched,
            "tied": len(self.tied),
            "mismatched": len(self.shape_mismatches),
            "unloadable": len(self.unloadable),
            "missing": len(self.missing) - len(self.tied),
            "unexpected": len(self.unexpected),
        }
        return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)

    @staticmethod
    def of(comparison: Comparison, findings: Iterable[Finding] = ()) -> "Fit":
        """The report of a comparison, without repairs."""
        return Fit(
            comparison.fits,
            comparison.matched,
            sorted(comparison.missing),
            sorted(comparison.unexpected),
            sorted(comparison.shape_mismatches, key=lambda mismatch: mismatch.name),
            sorted(comparison.tied),
            fits_with_rules=comparison.fits,
            findings=list(findings),
            unloadable=sorted(comparison.unloadable),
        )
