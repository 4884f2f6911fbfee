"""Whether a fault is worth reporting, and how loudly."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from weightlint.code.domain.abstract import Load
from weightlint.code.results import CALLED_FROM, Fix, LoadSite, Problem, Span
from weightlint.code.state.guards import Guard
from weightlint.code.state.run import Frame, Raised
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

_COMMENT = re.compile(r"#\s*weightlint\s*:(.*)", re.IGNORECASE)
_IGNORE = re.compile(r"(?:^|\s)ignore(?:\s*\[([^\]]*)\]|\s|$)", re.IGNORECASE)


class Violation(NamedTuple):
    code: str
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


def report(frame: Frame, fault: Violation, load: Load | None = None) -> None:
    """Raises where the code catches the failure, so that the run goes on in its handler."""
    run = frame.run
    if fault.raises and {"Exception", "BaseException", *CAUGHT_AS[fault.raises]}.intersection(run.catching):
        raise Raised
    if run.muted:
        return
    callers = [(block.text, block.span(node)) for block, node in reversed(run.calls) if not _is_definition(node)]
    later_guards = [guard for guard in run.guards if _may_excuse(guard, fault, load, bool(callers))] if load else []
    if not (fault.typo or all(guard.likely for guard in later_guards)):
        return
    own = frame.block.text if fault.span.path == frame.block.path else run.project.text(fault.span.path) or ""
    places = [(own, fault.span), *callers]
    if frame.statement and not hasattr(frame.statement, "body"):
        places.append((frame.block.text, frame.span(frame.statement)))
    for text, span in places:
        if any(_ignores(comment, fault.code) for _, comment in comments(text, span)):
            return
    unsure = fault.guessed or bool(load and (load.guessed or later_guards))
    if unsure and (run.doubts_guesses or any(guard.is_contrary for guard in run.guards)):
        return
    severity = "warning" if unsure and fault.severity == "error" else fault.severity
    related = [*fault.related, *((span, CALLED_FROM) for _, span in callers)]
    if load and not _overlap(load.site.span, fault.span):
        related.insert(0, (load.site.span, "Loaded here"))
    fixes = tuple(filter(None, fault.fixes))
    if site := load.site if load else fault.site:
        site.fixes += fixes
    run.found.problems.append(Problem(fault.code, severity, fault.message, fault.span, fixes, tuple(related)))


def _may_excuse(guard: Guard, fault: Violation, load: Load, has_caller: bool) -> bool:
    """A condition that came after the load may be a test of what was loaded."""
    if guard in load.guards:
        return False
    # Whoever picks another way, or switches on an entry that only some files have, may pick another file too.
    is_about_entry = fault.code in ("unknown-key", "not-a-module")
    goes_with_file = (fault.guessed or load.guessed) and (is_about_entry or not guard.is_switch)
    return goes_with_file or not guard.is_aside(load, has_caller)


def comments(text: str, span: Span) -> list[tuple[int, str]]:
    """Where and what `# weightlint:` comments say, on a span's lines and in the comment lines just above them."""
    start = text.rfind("\n", 0, span.start) + 1
    while start:
        above = text.rfind("\n", 0, start - 1) + 1
        if not text[above:start].lstrip().startswith("#"):
            break
        start = above
    end = text.find("\n", span.end)
    if end < 0:
        end = len(text)
    return [(comment.start(1), comment[1].rstrip()) for comment in _COMMENT.finditer(text, start, end)]


def _ignores(comment: str, code: str) -> bool:
    return any(not codes or code in re.split(r"[\s,]+", codes.lower()) for codes in _IGNORE.findall(comment))


def _is_definition(node: object) -> bool:
    return hasattr(node, "body")


def _overlap(one: Span, other: Span) -> bool:
    return one.path == other.path and one.start < other.end and other.start < one.end
