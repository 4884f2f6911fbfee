"""Runs a script from its top, and then each of its functions that nothing called."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from weightlint.code import library
from weightlint.code.domain.abstract import Class, Function, Value
from weightlint.code.domain.knowledge import as_guess
from weightlint.code.evaluate import handlers, loops, statements
from weightlint.code.evaluate.calls import instantiate, invoke
from weightlint.code.evaluate.classes import blank_instance, find_member, prepared
from weightlint.code.library.arguments import launches
from weightlint.code.models.networks import Network
from weightlint.code.results import Analysis, Goal, Problem
from weightlint.code.source import reach
from weightlint.code.state.imports import TOTAL_STEPS, load_module
from weightlint.code.state.run import Binding, Frame, GiveUp, Run, Stop
from weightlint.code.state.table import Call
from weightlint.project.sources import Project

# Importing these modules fills the tables of what syntax and libraries do.
__all__ = ["handlers", "interpret", "library", "loops", "statements"]

#: The steps that a function may take when nothing calls it.
UNCALLED_STEPS = 3000
#: A script that imports one of these has the command line call its functions, with their defaults.
_COMMAND_LINE = re.compile(r"^\s*(import|from) (fire|typer|click|hydra|jsonargparse)\b", re.MULTILINE)


def interpret(script: str, project: Project, leading: frozenset[str], goal: Goal, is_library: bool) -> Analysis:
    """Once for each of the debugger's command lines, or else once with the defaults."""
    found = Analysis()
    for arguments in launches(script, project) or [[]]:
        run = Run(script, project, leading, goal)
        run.found, run.arguments, run.is_exploring = found, arguments, is_library
        if is_library and not reach.has_clue(project.text(script) or ""):
            run.credit = 0  # No file will be found, so no model is worth building in full.
        load_module(run, script)
        _run_uncalled(run)
    found.problems = list({problem[:4]: problem for problem in reversed(found.problems)}.values())[::-1]
    return found


def _run_uncalled(run: Run) -> None:
    run.is_exploring = True
    called = reach.called_in(run.project.text(run.script) or "")
    problems = run.found.problems
    first_explored = len(problems)
    called_bindings = set(run.bindings)
    satisfied: set[Binding] = set()
    #: For each comment, the problems that the uncalled functions have with its file.
    complaints: defaultdict[Binding, list[Problem]] = defaultdict(list)
    for definition in _uncalled(run, called):
        run.bindings, first_problem = [], len(problems)
        _explore(run, definition, called)
        satisfied |= _satisfied_bindings(run.bindings, problems[first_problem:])
        for binding in set(run.bindings):
            complaints[binding] += _problems_with(binding, problems[first_problem:])
    satisfied |= _satisfied_bindings(called_bindings.intersection(complaints), problems[:first_explored])
    # A comment in shared code names the file of one caller, and says nothing of the others.
    excused = {problem[:4] for binding in satisfied for problem in complaints[binding]}
    problems[first_explored:] = [problem for problem in problems[first_explored:] if problem[:4] not in excused]


def _uncalled(run: Run, called: set[str]) -> Iterator[Function | Class]:
    """Following one may define more, such as a class's methods."""
    done: set[ast.AST] = set()
    while run.steps < TOTAL_STEPS and (waiting := [one for node, one in run.defined.items() if node not in done]):
        # Callers first, so that helpers get their real arguments.
        for definition in sorted(waiting, key=lambda one: getattr(one.node, "name", "") in called):
            done.add(node := definition.node)
            if node in run.entered or not run.leads_to_load(definition.block.source(node)):
                continue
            if run.is_thorough or _may_know_a_file(definition):
                yield definition


def _explore(run: Run, definition: Function | Class, called: set[str]) -> None:
    run.step_limit = run.steps + UNCALLED_STEPS
    with suppress(Stop, GiveUp, RecursionError), run.branch():
        if isinstance(definition, Class):
            prepared(run, definition)
        else:
            is_dead = getattr(definition.node, "name", "") in called and not definition.owner
            _run_alone(run, definition, is_dead)


def _satisfied_bindings(bindings: Iterable[Binding], problems: list[Problem]) -> set[Binding]:
    return {binding for binding in set(bindings) if not _problems_with(binding, problems)}


def _problems_with(binding: Binding, problems: list[Problem]) -> list[Problem]:
    """Those that lie at its load, or that come from what was loaded there."""
    load = binding.load
    matching = []
    for problem in problems:
        path, start, end = problem.span
        is_at_load = path == load.path and start < load.end and load.start < end
        if is_at_load or any(span == load for span, _ in problem.related):
            matching.append(problem)
    return matching


def _may_know_a_file(definition: Function | Class) -> bool:
    """With every argument unknown, only a path, a constant or a device in its own text can lead to a finding."""
    owner = definition.owner if isinstance(definition, Function) else None
    nodes = [
        definition.node,
        *(one for one in (owner.node.body if owner else ()) if getattr(one, "name", "__init__") == "__init__"),
    ]
    return any(reach.has_clue(definition.block.source(node)) for node in nodes)


def _run_alone(run: Run, function: Function, is_dead: bool) -> None:
    """Its arguments are unknown, and its defaults are guesses that a caller may override."""
    call = Call(Frame(run, function.block, function.scope), function.node, [], {}, complete=False)  # type: ignore[arg-type]
    signature = function.node.args
    has_defaults = bool(signature.defaults or any(signature.kw_defaults))
    has_other_callers = has_defaults and not reach.mentions(function.block.text, _COMMAND_LINE)
    run.doubts_guesses = bool(function.owner) or has_other_callers
    if function.owner and not function.is_decorated("staticmethod"):
        function = replace(function, receiver=_receiver(run, function, function.owner, call))
    with run.muting(is_dead):
        invoke(function, call)


def _receiver(run: Run, method: Function, cls: Class, call: Call) -> Value:
    if method.is_decorated("classmethod"):
        return cls
    if find_member(run, cls, "__init__") is method:
        instance: Value = blank_instance(run, cls)
    else:
        with run.muting():
            instance = as_guess(instantiate(cls, call))
    if isinstance(instance, Network):
        instance.partial = True  # It may be of a subclass.
    return instance
