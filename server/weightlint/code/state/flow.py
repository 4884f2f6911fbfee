"""Control flow: how the running code was reached, and how a way through it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from weightlint.code.results import Span
from weightlint.code.source.syntax import Block, Positioned
from weightlint.code.state.guards import Guard


class Stop(Exception):
    """This way through the code ends here: it has arrived at its junction, by `return`, `break` or `continue`."""


class Raised(Stop):
    """This way ends in an exception."""


class CallSite(NamedTuple):
    """Where a call is written. For a function that nothing calls, it is the definition."""

    block: Block
    node: Positioned
    #: The function that runs, and what stands for each of its arguments.
    inputs: tuple[object, ...] = ()

    @property
    def span(self) -> Span:
        return self.block.span(self.node)


@dataclass
class Flow:
    """The calls, conditions and `try` blocks around the running code, each outermost first."""

    calls: list[CallSite] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)
    #: The exceptions that `try` and `suppress` blocks catch, by name.
    catching: list[str] = field(default_factory=list)
    #: The code is visited only for its load sites, and nothing is reported.
    muted: bool = False
    #: The code stands for any round of a loop, so an earlier round may have taken another branch.
    is_any_round: bool = False

    @property
    def is_likely(self) -> bool:
        """Whether a run with the defaults passes the innermost condition."""
        return bool(self.guards) and self.guards[-1].likely

    @contextmanager
    def muting(self, muted: bool = True) -> Iterator[None]:
        outer = self.muted
        self.muted |= muted
        try:
            yield
        finally:
            self.muted = outer

    @contextmanager
    def any_round(self) -> Iterator[None]:
        outer = self.is_any_round
        self.is_any_round = True
        try:
            yield
        finally:
            self.is_any_round = outer
