"""Changes that can be taken back, so that both sides of an undecided branch run from the same state."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Const,
    Container,
    Dict,
    Inside,
    Instance,
    List,
    Scope,
    Value,
    Weight,
    clock,
)
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.knowledge import as_guess

#: How deep two loads of one file are compared.
MAX_DEPTH = 16
#: None stands for an absent slot.
Changes = dict[tuple[Container, Hashable], Value | None]


class Heap:
    def __init__(self) -> None:
        self.trail: list[tuple[Container, Hashable, Value | None]] = []
        #: When each of the branches that are now running began.
        self.branches: list[int] = []

    def write(self, container: Container, key: Hashable, value: Value | None) -> None:
        self.trail.append((container, key, container.slots.get(key)))
        _store(container, key, value)

    def undo(self, mark: int) -> None:
        while len(self.trail) > mark:
            _store(*self.trail.pop())


def _store(container: Container, key: Hashable, value: Value | None) -> None:
    if value is None:
        container.slots.pop(key, None)
    else:
        container.slots[key] = value


class _Arrival(NamedTuple):
    changes: Changes
    value: Value
    #: A run with the defaults goes this way.
    likely: bool
    #: Containers born in this stretch exist on this way alone.
    private: range


class Junction:
    """A place where ways through the code meet: the end of an `if`, of a loop or of a call."""

    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._mark = len(heap.trail)
        self._depth = len(heap.branches)
        self._arrivals: list[_Arrival] = []
        self._only: Value | None = None

    def arrive(self, value: Value = UNKNOWN, likely: bool = False) -> None:
        heap, now = self._heap, next(clock)
        forked = len(heap.branches) > self._depth
        if not forked and not self._arrivals:
            self._only = value
            return
        changes = {(container, key): container.slots.get(key) for container, key, _ in heap.trail[self._mark :]}
        self._arrivals.append(_Arrival(changes, value, likely, range(heap.branches[-1] if forked else now, now)))

    def merge(self) -> Value | None:
        """Leaves the state that holds whichever way was taken, and gives their value; None if none arrived."""
        heap, arrivals = self._heap, self._arrivals
        if not arrivals:
            return self._only
        heap.undo(self._mark)
        visible: dict[Container, list[_Arrival]] = {}
        for slot in {slot: None for arrival in arrivals for slot in arrival.changes}:
            container, key = slot
            if container not in visible:
                visible[container] = self._seeing(container)
            before = container.slots.get(key)
            ways = [(arrival.changes.get(slot, before), arrival.likely) for arrival in visible[container]]
            if isinstance(container, Scope):  # To use a variable that was never set would fail.
                ways = [way for way in ways if way[0] is not None] or ways
            if len({value is None for value, _ in ways}) > 1 and isinstance(container, Dict | List):
                likely = [way for way in ways if way[1]]
                container.guessed |= len(likely) == 1
                container.open |= len(likely) != 1
                ways = likely if len(likely) == 1 else ways
            heap.write(container, key, _join(ways))
        return _join([(arrival.value, arrival.likely) for arrival in arrivals])

    def _seeing(self, container: Container) -> list[_Arrival]:
        born, arrivals = container.born, self._arrivals
        maker = [arrival for arrival in arrivals if born in arrival.private]
        return maker[:1] or [arrival for arrival in arrivals if born < arrival.private.stop] or arrivals


def _join(ways: Sequence[tuple[Value | None, bool]]) -> Value | None:
    values = [value for value, _ in ways]
    first = values[0]
    if all(value is first for value in values):
        return first
    if isinstance(first, Const) and all(isinstance(one, Const) and one.value == first.value for one in values):
        return as_guess(first, any(one and one.guessed for one in values))
    likely = [value for value, is_likely in ways if is_likely]
    if len(likely) == 1 and likely[0]:
        return as_guess(likely[0])
    if any(isinstance(value, Weight) and value.is_models_own is not False for value in values):
        return Weight(None, is_models_own=None)
    models = {value.unwrapped() if isinstance(value, Instance) else None for value in values}
    if len(models) == 1 and (model := models.pop()):
        model.may_be_wrapped = True
        return model
    # `torch.load(path) if gpu else torch.load(path, "cpu")`.
    if isinstance(first, Dict) and first.load and first.load.path and all(_is_alike(first, one) for one in values):
        escape(*(value for value in values if value and value is not first))
        return first
    # The result may be any of them, so a change to it is a change to each.
    escape(*(value for value in values if isinstance(value, Container | Inside)))
    return UNKNOWN


def _is_alike(one: Value, other: Value | None, depth: int = 0) -> bool:
    if isinstance(one, Container) and isinstance(other, type(one)) and one is not other:
        return (
            depth < MAX_DEPTH
            and not (one.open or other.open)
            and (one.load and one.load.path) == (other.load and other.load.path)
            and one.slots.keys() == other.slots.keys()
            and all(_is_alike(entry, other.slots[key], depth + 1) for key, entry in one.slots.items())
        )
    if isinstance(one, Weight) and isinstance(other, Weight):
        return one.shape == other.shape
    return one is other or (isinstance(one, Const) and isinstance(other, Const) and one.value == other.value)
