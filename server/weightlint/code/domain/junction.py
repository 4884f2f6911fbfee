"""Where ways through the code meet, and the state that holds whichever of them was taken."""

from collections import defaultdict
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
from weightlint.code.domain.heap import Heap

#: How deep two loads of one file are compared.
MAX_DEPTH = 16
#: These fields are unknown where the ways disagree. Any other holds once some way has set it.
_UNKNOWN_IF_DISPUTED = ("shape", "is_models_own")

Slot = tuple[Container, Hashable]
Field = tuple[object, str]


class _Arrival(NamedTuple):
    """The end of one way."""

    #: What it left in the slots and fields that it wrote. None stands for an absent slot.
    slots: dict[Slot, Value | None]
    fields: dict[Field, object]
    value: Value
    #: A run with the defaults goes this way.
    likely: bool
    #: Containers born in this stretch of the clock exist on this way alone.
    private: range


class _Option(NamedTuple):
    """What one way has in a slot, or gives as its result."""

    value: Value | None
    likely: bool


class Junction:
    """The end of an `if`, of a loop or of a call."""

    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._mark = heap.mark()
        self._depth = len(heap.branches)
        self._arrivals: list[_Arrival] = []
        #: The value of a way that had no rival, and so needs no merging.
        self._only: Value | None = None

    def arrive(self, value: Value = UNKNOWN, likely: bool = False) -> None:
        """The running way ends here. Its changes are recorded before they are undone."""
        heap = self._heap
        is_in_branch = len(heap.branches) > self._depth
        if not is_in_branch and not self._arrivals:
            self._only = value
            return
        slots = {(container, key): container.slots.get(key) for container, key, _ in heap.slot_writes_since(self._mark)}
        fields = {(owner, name): vars(owner)[name] for owner, name, _ in heap.field_writes_since(self._mark)}
        now = next(clock)
        began = heap.branches[-1] if is_in_branch else now
        self._arrivals.append(_Arrival(slots, fields, value, likely, range(began, now)))

    def merge(self) -> Value | None:
        """Leaves the state that holds whichever way was taken, and gives their value; None if none arrived."""
        if not self._arrivals:
            return self._only
        self._heap.undo(self._mark)
        self._merge_fields()
        self._merge_slots()
        return _join(self._heap, [_Option(arrival.value, arrival.likely) for arrival in self._arrivals])

    def _merge_fields(self) -> None:
        written: dict[Field, list[object]] = defaultdict(list)
        for arrival in self._arrivals:
            for field, value in arrival.fields.items():
                written[field].append(value)
        for (owner, name), values in written.items():
            is_agreed = values.count(values[0]) == len(self._arrivals)
            if name in _UNKNOWN_IF_DISPUTED and not is_agreed:
                self._heap.set_field(owner, name, None)
            else:
                self._heap.set_field(owner, name, values[0])

    def _merge_slots(self) -> None:
        written: dict[Slot, Value | None] = {}
        for arrival in self._arrivals:
            written |= arrival.slots
        ways_with: dict[Container, list[_Arrival]] = {}
        for container, key in written:
            if container not in ways_with:
                ways_with[container] = self._ways_with(container)
            self._merge_slot(container, key, ways_with[container])

    def _merge_slot(self, container: Container, key: Hashable, arrivals: list[_Arrival]) -> None:
        before = container.slots.get(key)
        options = [_Option(arrival.slots.get((container, key), before), arrival.likely) for arrival in arrivals]
        present = [option for option in options if option.value is not None]
        if 0 < len(present) < len(options):
            if isinstance(container, Scope):  # To use a variable that was never set would fail.
                options = present
            elif isinstance(container, Dict | List):
                options = self._settle_presence(container, options)
        self._heap.write(container, key, _join(self._heap, options))

    def _settle_presence(self, container: Container, options: list[_Option]) -> list[_Option]:
        """An entry exists on some ways only. The likely way decides, as a guess, if there is one."""
        likely = [option for option in options if option.likely]
        if len(likely) == 1:
            self._heap.doubt(container)
            return likely
        self._heap.open(container)
        return options

    def _ways_with(self, container: Container) -> list[_Arrival]:
        """The ways on which the container exists."""
        ways = []
        for arrival in self._arrivals:
            if container.born in arrival.private:
                return [arrival]
            if container.born < arrival.private.stop:
                ways.append(arrival)
        return ways or self._arrivals


def _join(heap: Heap, options: Sequence[_Option]) -> Value | None:
    """One value that stands for any of the options."""
    values = [option.value for option in options]
    first = values[0]
    if values.count(first) == len(values):
        return first
    if isinstance(first, Const) and all(_is_alike(first, value) for value in values):
        return heap.as_guess(first, any(value and value.guessed for value in values))
    if bound := _bound_alone(values):
        return bound
    likely = [option.value for option in options if option.likely]
    if len(likely) == 1 and likely[0]:
        return heap.as_guess(likely[0])
    if any(isinstance(value, Weight) and value.is_models_own is not False for value in values):
        return Weight(None, is_models_own=None)
    if model := _common_model(values):
        heap.set_field(model, "may_be_wrapped", True)
        return model
    # `torch.load(path) if gpu else torch.load(path, "cpu")`.
    if isinstance(first, Dict) and first.saved_in and all(_is_alike(first, value) for value in values):
        heap.escape(*(value for value in values if value and value is not first))
        return first
    # The result may be any of them, so a change to it is a change to each.
    heap.escape(*(value for value in values if isinstance(value, Container | Inside)))
    return UNKNOWN


def _bound_alone(values: list[Value | None]) -> Value | None:
    """A file that a comment names says which way is meant, where the other ways lead to no file."""
    from_files = {value for value in values if value and value.saved_in}
    if len(from_files) != 1:
        return None
    (value,) = from_files
    return value if isinstance(value, Dict) and value.load and value.load.is_bound else None


def _common_model(values: list[Value | None]) -> Instance | None:
    """The model that each of the values is, or wraps."""
    models = set()
    for value in values:
        if not isinstance(value, Instance):
            return None
        models.add(value.unwrapped())
    if len(models) > 1:
        return None
    return models.pop()


def _is_alike(left: Value, right: Value | None, depth: int = 0) -> bool:
    if left is right:
        return True
    if isinstance(left, Const) and isinstance(right, Const):
        return bool(left.value == right.value)
    if isinstance(left, Weight) and isinstance(right, Weight):
        return left.shape == right.shape
    if not (isinstance(left, Container) and isinstance(right, type(left))):
        return False
    if depth >= MAX_DEPTH or left.open or right.open:
        return False
    if left.saved_in != right.saved_in or left.slots.keys() != right.slots.keys():
        return False
    return all(_is_alike(entry, right.slots[key], depth + 1) for key, entry in left.slots.items())
