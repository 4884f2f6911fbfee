"""Changes that can be taken back, so that both sides of an undecided branch run from the same state."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from weightlint.code.domain.abstract import Attributes, Class, Container, Dict, List, Load, Value
from weightlint.code.domain.escaping import reachable
from weightlint.code.domain.knowledge import as_guess, items_of

Item = TypeVar("Item", bound=Hashable)
#: A container, one of its keys, and what that held before a write. None stands for an absent slot.
SlotWrite = tuple[Container, Hashable, Value | None]
#: An object, the name of one of its fields, and what that held before a write.
FieldWrite = tuple[object, str, object]
#: A set, and an item that was added to it.
Note = tuple[set[Any], Hashable]

#: The field had its class's default.
_UNSET = object()


class Mark(NamedTuple):
    """A moment that the heap can go back to: the length of each trail."""

    slots: int
    fields: int


class Heap:
    """Every change to a value that the code may already hold goes through here."""

    def __init__(self) -> None:
        self._slot_trail: list[SlotWrite] = []
        self._field_trail: list[FieldWrite] = []
        #: In the order of their making. `undo` leaves them: a file that was saved stays, however the branch ends.
        self.notes: list[Note] = []
        #: When each of the branches that are now running began.
        self.branches: list[int] = []

    def write(self, container: Container, key: Hashable, value: Value | None) -> None:
        """Sets a slot. A value of None deletes it."""
        self._slot_trail.append((container, key, container.slots.get(key)))
        _store(container, key, value)

    def set_field(self, owner: object, name: str, value: object) -> None:
        """Changes what is known of a value, such as `open` or `shape`."""
        fields = vars(owner)  # `getattr` would fill a lazy dict.
        old = fields.get(name, _UNSET)
        if old is not value:
            self._field_trail.append((owner, name, old))
            fields[name] = value

    def as_guess(self, value: Value, guessed: bool = True) -> Value:
        """`knowledge.as_guess`, for a value that the code may already hold."""
        if not guessed or value.guessed:
            return value
        if not isinstance(value, Container):
            return as_guess(value)
        self.doubt(value)
        return value

    def elements(self, value: Value) -> list[Value] | None:
        """`knowledge.items_of`, for code that gets hold of the elements: those of a guessed list are all guesses."""
        items = items_of(value)
        if items is None or not (isinstance(value, List) and value.guessed):
            return items
        return list(map(self.as_guess, items))

    def doubt(self, value: Container | Class, guessed: bool = True) -> None:
        """From here on, what the value holds is a guess."""
        if not guessed or value.guessed:
            return
        if isinstance(value, Attributes):
            value = value.owner
            self.set_field(value, "partial", True)
        self.set_field(value, "guessed", True)

    def open(self, container: Container) -> None:
        """From here on, the container may hold anything."""
        self.set_field(container, "open", True)

    def trace(self, container: Container, load: Load | None) -> None:
        """The container gets entries from a load. It remembers the first."""
        if load and not container.load:
            self.set_field(container, "load", load)

    def escape(self, *values: Value) -> None:
        """The values reach code that is not followed, which may change all that they hold."""
        for value in reachable(values):
            self.doubt(value)
            # Settings are handed to loggers all the time: they stay, as a guess.
            is_settings = isinstance(value, Dict) and value.is_config
            if isinstance(value, Container) and not is_settings:
                self.open(value)

    def note(self, record: set[Item], items: Iterable[Item]) -> None:
        """Adds to a record of what the code may have done."""
        for item in items:
            if item not in record:
                record.add(item)
                self.notes.append((record, item))

    def withdraw_notes(self, first: int) -> list[Note]:
        """Takes the notes from that index on out of their records, until they are restored."""
        withdrawn = self.notes[first:]
        del self.notes[first:]
        for record, item in withdrawn:
            record.discard(item)
        return withdrawn

    def restore_notes(self, notes: list[Note]) -> None:
        for record, item in notes:
            self.note(record, [item])

    def mark(self) -> Mark:
        return Mark(len(self._slot_trail), len(self._field_trail))

    def slot_writes_since(self, mark: Mark) -> list[SlotWrite]:
        return self._slot_trail[mark.slots :]

    def field_writes_since(self, mark: Mark) -> list[FieldWrite]:
        return self._field_trail[mark.fields :]

    def undo(self, mark: Mark) -> None:
        """Takes back all writes since the mark."""
        while len(self._slot_trail) > mark.slots:
            _store(*self._slot_trail.pop())
        while len(self._field_trail) > mark.fields:
            owner, name, old = self._field_trail.pop()
            if old is _UNSET:
                del vars(owner)[name]
            else:
                vars(owner)[name] = old

    def make_permanent(self, mark: Mark) -> None:
        """The writes since the mark stay, whichever branch is undone later."""
        del self._slot_trail[mark.slots :]
        del self._field_trail[mark.fields :]


def _store(container: Container, key: Hashable, value: Value | None) -> None:
    if value is None:
        container.slots.pop(key, None)
    else:
        container.slots[key] = value
