"""The state of one abstract run of a script, in parts that each have one subject."""

import ast
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from weightlint.code.domain.abstract import UNKNOWN, Class, Function, ModuleScope, Value, clock
from weightlint.code.domain.heap import Heap, Item
from weightlint.code.results import Analysis, Goal, Span
from weightlint.code.source.reach import called_in
from weightlint.code.state.budget import Budget
from weightlint.code.state.disk import Disk
from weightlint.code.state.flow import Flow
from weightlint.code.state.guards import Guard
from weightlint.project.sources import Project
from weightlint.runs.history.recollection import Recollection


class Binding(NamedTuple):
    """A `path=` comment, and a load that took its file from it."""

    comment: Span
    load: Span


@dataclass
class Coverage:
    """Which of the script's code is worth following, and which has been followed."""

    #: The names that the script calls which may end in a load.
    leading: frozenset[str]
    #: Whether an uncalled function is followed though nothing in it names a file.
    is_thorough: bool
    #: The script's functions and classes, in the order of their definition.
    defined: dict[ast.AST, Function | Class] = field(default_factory=dict)
    #: The functions that have begun to run.
    entered: set[ast.AST] = field(default_factory=set)
    bindings: list[Binding] = field(default_factory=list)
    #: True while functions are run that nothing has called.
    is_exploring: bool = False

    def leads_to_load(self, code: str) -> bool:
        return not self.leading.isdisjoint(called_in(code))


@dataclass
class Uncertainty:
    """What the run could not be sure of. Code compares a count before and after a stretch that it cares about."""

    #: How many times the run has relied on a guess.
    guesses: int = 0
    #: How many calls it could not follow.
    blind_calls: int = 0
    #: The settings whose defaults have picked a value.
    assumed: set[Hashable] = field(default_factory=set)
    #: In a function whose callers are unknown, a fault that rests on a guess is not reported.
    distrusts_guesses: bool = False


@dataclass
class Imports:
    """`sys.path`, and the project's modules that have been run, by path."""

    folders: list[str]
    modules: dict[str, ModuleScope] = field(default_factory=dict)


@dataclass
class Libraries:
    """What libraries would remember in the real process."""

    #: The command line, without the script.
    arguments: list[str] = field(default_factory=list)
    #: The globals that `weights_only` allows besides torch's; None for one that is unknown.
    safe_globals: set[str | None] = field(default_factory=set)
    #: The functions by which the code has asked about its GPUs.
    gpu_queries: set[str] = field(default_factory=set)
    #: The library functions that the code has replaced with its own.
    patched: set[str] = field(default_factory=set)
    #: Where `hydra.initialize` has said that configs are.
    config_folder: Value = UNKNOWN
    #: The tokenizers and the data sets that have been loaded, in order. One that is not known is empty.
    tokenizer_folders: list[str] = field(default_factory=list)
    data_files: list[str] = field(default_factory=list)
    has_guessed_tokenizer: bool = False
    #: The models that peft has put adapters into.
    adapted: list[Value] = field(default_factory=list)


class Run:
    """One abstract run of a script, with one command line. It writes its results to `analysis`."""

    def __init__(self, script: str, project: Project, goal: Goal, leading: frozenset[str], analysis: Analysis) -> None:
        self.script = script
        self.project = project
        self.goal = goal
        self.analysis = analysis
        self.heap = Heap()
        self.budget = Budget()
        self.flow = Flow(muted=goal == "choices")
        self.coverage = Coverage(leading, is_thorough=self.wants_details or not project.is_skimmed(script))
        self.uncertainty = Uncertainty()
        self.imports = Imports(project.import_folders(script))
        self.libraries = Libraries()
        self.disk = Disk(script, project, self.note)
        #: The real run whose files and models fill the gaps, if any.
        self.past: Recollection | None = None
        #: The containers from files that the code has looked into, in order.
        self.consulted: list[Value] = []
        #: How often the editor has been told of each node.
        self.shown: Counter[ast.AST] = Counter()

    @property
    def wants_details(self) -> bool:
        """Whether the results are also for hover or completion."""
        return self.goal != "problems"

    def note(self, record: set[Item], items: Iterable[Item]) -> None:
        """Adds to a record of what the code may have done. The other side of the running `if` does not see that."""
        self.heap.note(record, items)

    @contextmanager
    def branch(self, *guards: Guard) -> Iterator[None]:
        """Runs one of several ways, and takes its changes back."""
        heap = self.heap
        mark = heap.mark()
        depth = len(self.flow.guards)
        heap.branches.append(next(clock))
        self.flow.guards += guards
        try:
            yield
        finally:
            heap.branches.pop()
            heap.undo(mark)
            del self.flow.guards[depth:]

    @contextmanager
    def apart(self) -> Iterator[None]:
        """For what happens once, whichever branch asks first: it is under none of that branch's conditions."""
        heap, flow = self.heap, self.flow
        steps_left = self.budget.left
        self.heap = Heap()
        self.flow = Flow(muted=flow.muted)
        try:
            yield
        finally:
            self.heap, self.flow = heap, flow
            self.budget.allow(steps_left)
