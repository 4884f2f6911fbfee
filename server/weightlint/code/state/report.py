"""Whether a fault is worth reporting, and how loudly."""

from collections.abc import Iterable
from typing import NamedTuple

from weightlint.code.domain.abstract import Load
from weightlint.code.results import CALLED_FROM, Fix, LoadSite, Problem, Span
from weightlint.code.source.names import has_body
from weightlint.code.state.flow import CallSite, Raised
from weightlint.code.state.frame import Frame
from weightlint.code.state.guards import Guard
from weightlint.code_names import FindingCode
from weightlint.project.comments import is_ignored_at
from weightlint.records import Severity

#: For each exception that a fault raises, the names that an `except` clause catches it by.
CAUGHT_AS = {
    "KeyError": {"KeyError", "LookupError"},
    "FileNotFoundError": {"FileNotFoundError", "OSError", "IOError", "EnvironmentError"},
    "UnpicklingError": {"UnpicklingError", "PickleError"},
    "SafetensorError": {"SafetensorError"},
    "RuntimeError": {"RuntimeError"},
    "TypeError": {"TypeError"},
    "ValueError": {"ValueError"},
    "AttributeError": {"AttributeError"},
}
_NOT_FROM_DAMAGE = {"KeyError", "FileNotFoundError", "AttributeError"}
#: A damaged file raises any of the others, depending on where the damage lies.
CAUGHT_AS["Exception"] = {"EOFError", "BadZipFile"}.union(*CAUGHT_AS.values()) - _NOT_FROM_DAMAGE


class Violation(NamedTuple):
    """What a rule has found. `report` decides whether it becomes a problem, and how severe a one."""

    code: FindingCode
    message: str
    span: Span
    severity: Severity = "error"
    #: The exception that the code would meet; None if it goes on in silence.
    raises: str | None = None
    fixes: Iterable[Fix | None] = ()
    related: Iterable[tuple[Span, str]] = ()
    #: It rests on a guess other than the load's.
    guessed: bool = False
    #: It looks like a slip of the hand, which no condition would excuse.
    typo: bool = False
    #: The load that its fixes are for, where the fault is reported whatever file that reads.
    site: LoadSite | None = None


def report(frame: Frame, violation: Violation, load: Load | None = None) -> None:
    """Adds a problem, unless the code expects or excuses it.

    Raises where the code catches the failure, so that the run goes on in its handler.
    """
    flow = frame.run.flow
    if _is_caught(violation, flow.catching):
        raise Raised
    if flow.muted:
        return
    callers = [call for call in reversed(flow.calls) if not has_body(call.node)]
    excuses = []
    if load:
        excuses = [guard for guard in flow.guards if _may_excuse(guard, violation, load, bool(callers))]
    if not violation.typo and not all(guard.likely for guard in excuses):
        return
    if _is_ignored(frame, violation, callers):
        return
    if violation.guessed or (load and load.guessed) or excuses:
        if frame.run.uncertainty.distrusts_guesses or any(guard.is_contrary for guard in flow.guards):
            return
        if violation.severity == "error":
            violation = violation._replace(severity="warning")
    problem = _as_problem(violation, load, callers)
    if load and load.is_bound and load.site.span.path != frame.run.script:
        problem = problem._replace(shared_load=load.site.span)
    frame.run.analysis.problems.append(problem)
    if site := load.site if load else violation.site:
        site.fixes += problem.fixes


def _is_caught(violation: Violation, catching: list[str]) -> bool:
    if not violation.raises:
        return False
    return not {"Exception", "BaseException", *CAUGHT_AS[violation.raises]}.isdisjoint(catching)


def _may_excuse(guard: Guard, violation: Violation, load: Load, has_caller: bool) -> bool:
    """A condition that came after the load may be a test of what was loaded."""
    if guard in load.guards:
        return False
    # Whoever picks another way, or switches on an entry that only some files have, may pick another file too.
    is_about_entry = violation.code in ("unknown-key", "not-a-module")
    if (violation.guessed or load.guessed) and (is_about_entry or not guard.is_switch):
        return True
    return guard.may_be_about(load, has_caller)


def _is_ignored(frame: Frame, violation: Violation, callers: list[CallSite]) -> bool:
    """Whether an `ignore` comment stands at the fault, at its statement, or at a call that leads to it."""
    own_text = frame.block.text
    if violation.span.path != frame.block.path:
        own_text = frame.run.project.text(violation.span.path) or ""
    places = [(own_text, violation.span)]
    places += [(caller.block.text, caller.span) for caller in callers]
    if statement := frame.simple_statement:
        places.append((frame.block.text, frame.span(statement)))
    return any(is_ignored_at(text, span.start, span.end, violation.code) for text, span in places)


def _as_problem(violation: Violation, load: Load | None, callers: list[CallSite]) -> Problem:
    related = []
    if load and not load.site.span.overlaps(violation.span):
        related.append((load.site.span, "Loaded here"))
    related += violation.related
    for caller in callers:
        related.append((caller.span, CALLED_FROM))
    fixes = tuple(filter(None, violation.fixes))
    return Problem(violation.code, violation.severity, violation.message, violation.span, fixes, tuple(related))
