"""The state of one abstract run, and the frame in which each expression is evaluated."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from weightlint.code.domain.abstract import UNKNOWN, Class, Function, ModuleScope, Scope, Value, clock
from weightlint.code.domain.heap import Heap, Junction
from weightlint.code.domain.knowledge import truth
from weightlint.code.results import Analysis, Goal, Span
from weightlint.code.source.reach import called_in
from weightlint.code.source.syntax import Block, Positioned
from weightlint.code.state.disk import Disk
from weightlint.code.state.guards import Guard, settings_in
from weightlint.project.sources import Project

Handler = TypeVar("Handler", bound=Callable[..., Any])

MAX_EARNED_STEPS = 300_000

#: What each kind of syntax node does. `expressions`, `statements` and their like fill it.
SEMANTICS: dict[type[ast.AST], Callable[[Frame, Any], Any]] = {}


def handles(*kinds: type[ast.AST]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        SEMANTICS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


class Stop(Exception):
    """This way through the code ends here: it has arrived at its junction, by `return`, `break` or `continue`."""


class Raised(Stop):
    """This way ends in an exception."""


class GiveUp(Exception):
    """The running call is past a bound, or cannot be followed. Its result is unknown."""


class Binding(NamedTuple):
    """A `path=` comment, and a load that took its file from it."""

    comment: Span
    load: Span


class Run:
    def __init__(self, script: str, project: Project, leading: frozenset[str], goal: Goal) -> None:
        #: The names that the script calls which may end in a load.
        self.leading = leading
        self.script = script
        self.project = project
        self.goal = goal
        self.details = goal != "problems"
        #: Whether an uncalled function is followed though nothing in it names a file.
        self.is_thorough = self.details or not project.is_skimmed(script)
        self.found = Analysis()
        self.disk = Disk(script, project)
        self.heap = Heap()
        self.import_folders = project.import_folders(script)
        self.modules: dict[str, ModuleScope] = {}
        #: The command line, without the script.
        self.arguments: list[str] = []
        #: One step evaluates one node. The running call gives up at `step_limit`.
        self.steps = self.step_limit = 0
        #: The calls in progress, outermost first, and every function that has begun.
        self.calls: list[tuple[Block, Positioned]] = []
        self.entered: set[ast.AST] = set()
        #: The script's functions and classes, in the order of their definition.
        self.defined: dict[ast.AST, Function | Class] = {}
        self.guards: list[Guard] = []
        self.bindings: list[Binding] = []
        #: The containers from files that the code has looked into, in order.
        self.consulted: list[Value] = []
        #: The settings whose defaults have picked a value.
        self.assumed: set[object] = set()
        #: The exceptions that enclosing `try` and `suppress` blocks catch, by name.
        self.catching: list[str] = []
        #: Above 0 in code that is visited only for its load sites.
        self.muted = int(goal == "choices")
        self.credit = MAX_EARNED_STEPS
        #: True while it runs functions that nothing has called.
        self.is_exploring = False
        #: In a function whose callers are unknown, a fault that rests on a guess is not reported.
        self.doubts_guesses = False
        #: How many times the run has relied on a guess, and has met a call that it could not follow.
        self.guesses = self.blind_calls = 0
        #: The globals that `weights_only` allows besides torch's; None for one that is unknown.
        self.safe_globals: list[str | None] = []
        self.asked_for_gpu = False
        #: The library functions that the code has replaced with its own.
        self.patched: set[str] = set()
        #: Where `hydra.initialize` has said that configs are.
        self.config_folder: Value = UNKNOWN
        self._shown: dict[ast.AST, int] = {}
        #: The models that peft has put adapters into.
        self.adapted: list[Value] = []

    @property
    def is_likely(self) -> bool:
        return bool(self.guards) and self.guards[-1].likely

    def is_repeat(self, node: ast.AST) -> bool:
        """Whether the editor has been told of this node often enough: loops pass the same one many times."""
        self._shown[node] = self._shown.get(node, 0) + 1
        return self._shown[node] > 3

    @contextmanager
    def branch(self, *guards: Guard) -> Iterator[None]:
        """Runs one of several ways, and takes its changes back."""
        mark, depth = len(self.heap.trail), len(self.guards)
        self.heap.branches.append(next(clock))
        self.guards += guards
        try:
            yield
        finally:
            self.heap.branches.pop()
            self.heap.undo(mark)
            del self.guards[depth:]

    @contextmanager
    def apart(self) -> Iterator[None]:
        """For what happens once, whichever branch asks first: it is under none of that branch's conditions."""
        outer = self.heap, self.guards, self.catching, self.calls, self.muted, self.step_limit - self.steps
        self.heap, self.guards, self.catching, self.calls = Heap(), [], [], []
        try:
            yield
        finally:
            self.heap, self.guards, self.catching, self.calls, self.muted, steps_left = outer
            self.step_limit = self.steps + steps_left

    def earn(self, steps: int) -> None:
        """Work that yields something, such as a layer, does not count against the bounds."""
        steps = min(steps, self.credit)
        self.credit -= steps
        self.steps -= steps

    def leads_to_load(self, code: str) -> bool:
        return not self.leading.isdisjoint(called_in(code))

    @contextmanager
    def muting(self, muted: bool = True) -> Iterator[None]:
        self.muted += muted
        try:
            yield
        finally:
            self.muted -= muted


@dataclass
class Frame:
    run: Run
    block: Block
    scope: Scope
    function: Function | None = None
    #: Where `return` goes, and where `break` and `continue` go in each enclosing loop.
    exit: Junction | None = None
    loops: list[tuple[Junction, Junction]] = field(default_factory=list)
    statement: ast.stmt | None = None

    def evaluate(self, node: ast.expr) -> Value:
        run = self.run
        run.steps += 1
        if run.steps > run.step_limit:
            raise GiveUp
        handler = SEMANTICS.get(type(node))
        return handler(self, node) if handler else UNKNOWN

    def execute(self, body: list[ast.stmt]) -> None:
        for self.statement in body:
            if handler := SEMANTICS.get(type(self.statement)):
                handler(self, self.statement)

    def span(self, node: Positioned) -> Span:
        return self.block.span(node)

    def either(self, test: Positioned, verdict: Value, yes: Callable[[], Any], no: Callable[[], Any] | None) -> Value:
        """Goes the way that the verdict picks, or both ways where it is unknown or a guess."""
        run, picked = self.run, truth(verdict)
        if picked is not None and not verdict.guessed:
            way = yes if picked else no
            return (way and way()) or UNKNOWN
        run.guesses += picked is not None
        settings = set() if picked is None else settings_in(self.block, test, verdict)
        is_assumed = not settings.isdisjoint(run.assumed)
        junction = Junction(run.heap)
        lasting: list[Guard] = []
        stops: list[Stop] = []
        assumed: set[object] = set()
        callers = tuple(block for block, _ in run.calls)
        for way, side in ((yes, True), (no, False)):
            likely, depth, mark = picked is side, len(run.guards), len(run.heap.trail)
            guard = Guard(
                self.block, test, likely, self.scope, no is None, is_contrary=is_assumed and not likely, callers=callers
            )
            try:
                with run.branch(guard):
                    junction.arrive(value := (way and way()) or UNKNOWN, likely)
                    if value not in (UNKNOWN, verdict) or len(run.heap.trail) > mark:
                        assumed = settings
                    lasting += run.guards[depth + 1 :]
                    survivor = guard
            except Stop as stop:
                stops.append(stop)
        run.assumed |= assumed
        merged = junction.merge()
        if merged is None:
            raise next((stop for stop in stops if not isinstance(stop, Raised)), stops[0])
        # After `if …: return`, all the rest depends on the test.
        run.guards += [*lasting, survivor._replace(is_demand=isinstance(stops[0], Raised))] if stops else lasting
        return merged
