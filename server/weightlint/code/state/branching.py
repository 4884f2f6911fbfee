"""A choice between two ways: an `if`, a conditional expression, an `and` or an `or`."""

from collections.abc import Callable, Hashable

from weightlint.code.domain.abstract import UNKNOWN, Value
from weightlint.code.domain.heap import Note
from weightlint.code.domain.junction import Junction
from weightlint.code.domain.knowledge import truth
from weightlint.code.source.syntax import Positioned
from weightlint.code.state.flow import Raised, Stop
from weightlint.code.state.frame import Frame
from weightlint.code.state.guards import Guard, settings_in

#: Runs one side, and gives its value if it has one. None stands for an absent `else`.
Way = Callable[[], Value | None] | None


def either(frame: Frame, test: Positioned, verdict: Value, if_true: Way, if_false: Way) -> Value:
    """Goes the way that the verdict picks, or both ways where it is unknown or a guess."""
    picked = truth(verdict)
    if picked is None or verdict.guessed:
        return _Fork(frame, test, verdict).go_both_ways(if_true, if_false)
    if picked:
        return _go(if_true)
    return _go(if_false)


def _go(way: Way) -> Value:
    if way is None:
        return UNKNOWN
    return way() or UNKNOWN


class _Fork:
    """Both sides of an undecided test. Neither sees what the other did, so their order does not matter."""

    def __init__(self, frame: Frame, test: Positioned, verdict: Value) -> None:
        self._frame = frame
        self._run = frame.run
        self._test = test
        self._verdict = verdict
        self._junction = Junction(frame.run.heap)
        #: The side that a run with the defaults takes, if that is known, and the settings that decide it.
        self._default_side = truth(verdict)
        self._settings: set[Hashable] = set()
        if self._default_side is not None:
            self._settings = settings_in(frame.block, test, verdict)
            frame.run.uncertainty.guesses += 1
        self._has_effect = False
        #: How the sides ended that did not reach the junction, and the guards of those that did.
        self._stops: list[Stop] = []
        self._survivors: list[Guard] = []
        #: The conditions within the sides that hold for the code after them, by whether the defaults take that side.
        self._lasting: dict[bool, list[Guard]] = {True: [], False: []}

    def go_both_ways(self, if_true: Way, if_false: Way) -> Value:
        run = self._run
        is_switch = if_false is None
        true_guard, false_guard = self._guard(True, is_switch), self._guard(False, is_switch)
        first_note = len(run.heap.notes)
        self._follow(if_true, true_guard)
        withdrawn: list[Note] = []
        if not (is_switch or run.flow.is_any_round):
            withdrawn = run.heap.withdraw_notes(first_note)
        try:
            self._follow(if_false, false_guard)
        finally:
            run.heap.restore_notes(withdrawn)
        return self._merge()

    def _guard(self, side: bool, is_switch: bool) -> Guard:
        frame = self._frame
        likely = self._default_side is side
        is_contrary = not likely and not self._settings.isdisjoint(self._run.uncertainty.assumed)
        callers = tuple(call.block for call in self._run.flow.calls)
        guard = Guard(frame.block, self._test, likely, frame.scope, is_switch, is_contrary=is_contrary, callers=callers)
        return guard._replace(is_ruled_out=self._default_side is (not side))

    def _follow(self, way: Way, guard: Guard) -> None:
        run = self._run
        mark = run.heap.mark()
        inner_guards_start = len(run.flow.guards) + 1
        try:
            with run.branch(guard):
                value = _go(way)
                self._junction.arrive(value, guard.likely)
                if value not in (UNKNOWN, self._verdict) or run.heap.slot_writes_since(mark):
                    self._has_effect = True
                self._lasting[guard.likely] += run.flow.guards[inner_guards_start:]
                self._survivors.append(guard)
        except Stop as stop:
            self._stops.append(stop)

    def _merge(self) -> Value:
        run = self._run
        if self._has_effect:
            run.note(run.uncertainty.assumed, self._settings)
        merged = self._junction.merge()
        if merged is None:
            raise self._common_stop()
        run.flow.guards += self._lasting[any(guard.likely for guard in self._survivors)]
        if self._stops:  # After `if …: return`, all the rest depends on the test.
            is_demand = isinstance(self._stops[0], Raised)
            run.flow.guards.append(self._survivors[0]._replace(is_demand=is_demand))
        return merged

    def _common_stop(self) -> Stop:
        """The whole raises only if both sides do."""
        for stop in self._stops:
            if not isinstance(stop, Raised):
                return stop
        return self._stops[0]
