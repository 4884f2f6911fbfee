"""The finding about NaN and infinity, the same from `stats` and `diff`."""

from collections.abc import Mapping

from weightlint.records import Finding
from weightlint.values import text
from weightlint.wording import counted, listed, quoted


def findings(counts: Mapping[str, tuple[int, int]], path: str, subject: str = "") -> list[Finding]:
    """`counts` has the NaNs and infinities of each tensor. A NaN is an error; masks use infinity on purpose."""
    broken = [f"{quoted(name)} ({text.non_finite(nan, inf)})" for name, (nan, inf) in counts.items() if nan or inf]
    if not broken:
        return []
    fact = f"NaN or infinity in {len(broken):,} of {counted(len(counts), 'tensor')}: {listed(broken)}."
    if subject:
        fact = f"{subject} has {fact}"
    cause = "run diverged or a cast overflowed: go back to an earlier checkpoint."
    if any(nan for nan, _ in counts.values()):
        return [Finding("non-finite", "error", f"{fact} The {cause}", path)]
    return [Finding("non-finite", "warning", f"{fact} Unless that is a mask, the {cause}", path)]
