"""The bounds on an analysis's work, counted in steps. One step evaluates one node of syntax."""

from dataclasses import dataclass

#: For all of one analysis.
TOTAL_STEPS = 200_000
#: The most that useful work, such as building layers, can add to that.
MAX_EARNED_STEPS = 300_000


class GiveUp(Exception):
    """The running call is past a bound, or cannot be followed. Its result is unknown."""


@dataclass
class Budget:
    steps: int = 0
    #: The running call gives up once `steps` passes this.
    limit: int = 0
    #: What can still be earned.
    credit: int = MAX_EARNED_STEPS

    @property
    def left(self) -> int:
        return self.limit - self.steps

    def allow(self, steps: int) -> None:
        """What runs next may take this many."""
        self.limit = self.steps + steps

    def earn(self, steps: int) -> None:
        """Work that yields something, such as a layer, does not count against the bounds."""
        steps = min(steps, self.credit)
        self.credit -= steps
        self.steps -= steps
