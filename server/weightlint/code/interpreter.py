"""Runs a script from its top, and then each of its functions that nothing called."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from weightlint.code import library
from weightlint.code.domain.abstract import Class, Function, Value
from weightlint.code.evaluate.calls import instantiate, invoke
from weightlint.code.evaluate.classes import blank_instance, find_member, members_of
from weightlint.code.models.networks import Network
from weightlint.code.results import Analysis, Goal, Problem, Span
from weightlint.code.source import reach
from weightlint.code.state.budget import TOTAL_STEPS, GiveUp
from weightlint.code.state.call import Call
from weightlint.code.state.flow import Stop
from weightlint.code.state.frame import Frame
from weightlint.code.state.imports import load_module
from weightlint.code.state.run import Binding, Run
from weightlint.project.launches import Launch, launches_of
from weightlint.project.sources import Project
from weightlint.runs.history.recollection import Recollection

# Importing `library` fills the table of library functions.
__all__ = ["interpret", "library"]

#: The steps that a function may take when nothing calls it.
UNCALLED_STEPS = 3000
#: A script that imports one of these has the command line call its functions, with their defaults.
_COMMAND_LINE = re.compile(r"^\s*(import|from) (fire|typer|click|hydra|jsonargparse)\b", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def interpret(
    script: str, project: Project, leading: frozenset[str], goal: Goal, is_library: bool, past: Recollection | None
) -> Analysis:
    """Runs the script as a `past` run did. Without one: for each of the debugger's command lines, or the defaults."""
    analysis = Analysis()
    launches = [Launch(past.arguments_of(script))] if past else launches_of(script, project)
    for launch in launches or [Launch([])]:
        run = Run(script, project, goal, leading, analysis)
        run.past = past
        run.libraries.arguments = launch.arguments
        if launch.folder:
            run.disk.start_in(launch.folder)
        run.coverage.is_exploring = is_library
        if is_library and not reach.has_clue(project.text(script) or ""):
            run.budget.credit = 0  # No file will be found, so no model is worth building in full.
        load_module(run, script)
        _explore_uncalled(run)
    analysis.problems = _without_repeats(analysis.problems, analysis.suited)
    return analysis


def _without_repeats(problems: list[Problem], suited: set[Span]) -> list[Problem]:
    first_of_each: dict[object, Problem] = {}
    for problem in problems:
        if problem.shared_load in suited:  # Only another script's success excuses it.
            problem = problem._replace(shared_load=None)
        first_of_each.setdefault(_identity(problem), problem)
    return list(first_of_each.values())


def _identity(problem: Problem) -> object:
    """The same whichever caller led to it."""
    return problem.code, problem.severity, problem.message, problem.span


def _explore_uncalled(run: Run) -> None:
    """A `path=` comment in shared code names the file of one caller. Once it suits one, the others are excused."""
    coverage, problems = run.coverage, run.analysis.problems
    coverage.is_exploring = True
    called = reach.called_in(run.project.text(run.script) or "")
    script_problems = list(problems)
    script_bindings = set(coverage.bindings)
    suited: set[Binding] = set()
    complaints: dict[Binding, list[Problem]] = defaultdict(list)
    for definition in _uncalled(run, called):
        coverage.bindings = []
        first_problem = len(problems)
        _explore(run, definition, called)
        for binding in set(coverage.bindings):
            if own_problems := _problems_with(binding, problems[first_problem:]):
                complaints[binding] += own_problems
            else:
                suited.add(binding)

    excused: set[object] = set()
    for binding, own_problems in complaints.items():
        suits_script = binding in script_bindings and not _problems_with(binding, script_problems)
        if suits_script or binding in suited:
            excused.update(map(_identity, own_problems))
    explored = problems[len(script_problems) :]
    problems[len(script_problems) :] = [problem for problem in explored if _identity(problem) not in excused]


def _problems_with(binding: Binding, problems: Iterable[Problem]) -> list[Problem]:
    """Those that lie at its load, or that come from what was loaded there."""
    matching = []
    for problem in problems:
        if problem.span.overlaps(binding.load) or any(span == binding.load for span, _ in problem.related):
            matching.append(problem)
    return matching


def _uncalled(run: Run, called: set[str]) -> Iterator[Function | Class]:
    """The definitions that have not run and may lead to a load. Following one may define more, such as methods."""
    coverage = run.coverage
    considered = 0
    while run.budget.steps < TOTAL_STEPS and considered < len(coverage.defined):
        waiting = list(coverage.defined.values())[considered:]
        considered += len(waiting)
        # Callers first, so that helpers get their real arguments.
        waiting.sort(key=lambda definition: definition.name in called)
        for definition in waiting:
            if definition.node in coverage.entered:
                continue
            if not coverage.leads_to_load(definition.block.source(definition.node)):
                continue
            if coverage.is_thorough or _may_know_a_file(definition):
                yield definition


def _may_know_a_file(definition: Function | Class) -> bool:
    """With every argument unknown, only a path, a constant or a device in its own text can lead to a finding."""
    nodes: list[ast.stmt | ast.expr] = [definition.node]
    if isinstance(definition, Function) and definition.owner:
        for statement in definition.owner.node.body:
            if isinstance(statement, _DEFINITIONS) and statement.name != "__init__":
                continue
            nodes.append(statement)
    return any(reach.has_clue(definition.block.source(node)) for node in nodes)


def _explore(run: Run, definition: Function | Class, called: set[str]) -> None:
    run.budget.allow(UNCALLED_STEPS)
    with suppress(Stop, GiveUp, RecursionError), run.branch():
        if isinstance(definition, Class):
            members_of(run, definition)
        else:
            # A function whose calls were all ruled out is visited only for its load sites.
            is_dead = definition.name in called and not definition.owner
            _run_alone(run, definition, is_dead)


def _run_alone(run: Run, function: Function, is_dead: bool) -> None:
    """Its arguments are unknown, and its defaults are guesses that a caller may override."""
    frame = Frame(run, function.block, function.scope)
    call = Call(frame, function.node, [], {}, complete=False)  # type: ignore[arg-type]
    signature = function.node.args
    has_defaults = bool(signature.defaults or any(signature.kw_defaults))
    may_be_overridden = has_defaults and not reach.mentions(function.block.text, _COMMAND_LINE)
    run.uncertainty.distrusts_guesses = bool(function.owner) or may_be_overridden
    if function.owner and not function.is_decorated("staticmethod"):
        function = replace(function, receiver=_receiver(function, function.owner, call))
    with run.flow.muting(is_dead):
        invoke(function, call)


def _receiver(method: Function, cls: Class, call: Call) -> Value:
    """A stand-in for `self` or `cls`."""
    run = call.run
    if method.is_decorated("classmethod"):
        return cls
    instance: Value
    if find_member(run, cls, "__init__") is method:
        instance = blank_instance(run, cls)
    else:
        with run.flow.muting():
            instance = run.heap.as_guess(instantiate(cls, call))
    if isinstance(instance, Network):
        instance.partial = True  # It may be of a subclass.
        instance.shows_all_tensors = False
    return instance
