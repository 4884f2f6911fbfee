"""One of the models in a folder of many."""

from dataclasses import dataclass

from weightlint.records import Finding


@dataclass(frozen=True)
class Member:
    path: str
    kind: str
    #: Without an optimizer's state.
    parameter_count: int
    size: int
    #: An adapter's possible bases, or a whole model's own family.
    families: tuple[str, ...]
    #: From a sample of its values.
    non_finite: bool
    findings: tuple[Finding, ...]
    step: float | None = None
    epoch: float | None = None
    #: The last one logged.
    loss: float | None = None
