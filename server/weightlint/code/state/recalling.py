"""What the last real run saw at a call, for where reading leaves the file or the model unknown."""

import ast
from collections.abc import Callable, Iterator

from weightlint.code.results import Span
from weightlint.code.source.names import has_body
from weightlint.code.state.call import Call
from weightlint.code.state.flow import CallSite
from weightlint.runs.history.recollection import Recollection
from weightlint.runs.history.records import PastLoad
from weightlint.watch.facts import Line, Stack


def file_read_by(call: Call, argument: ast.expr) -> str | None:
    """The file that this loader read, if its path is still spelled as it was then."""
    paths = [load.file for load in _seen_at(call, argument, lambda load: load.read_stack)]
    return paths[0] if paths else None


def load_into(call: Call, file: str) -> PastLoad | None:
    """The run's record of this `load_state_dict`, if the model is still the same."""
    if not (isinstance(call.node, ast.Call) and isinstance(call.node.func, ast.Attribute) and call.run.past):
        return None
    loads = list(_seen_at(call, call.node.func.value, lambda load: load.stack))
    if len(loads) > 1:
        loads = [load for load in loads if load.file == file]
    if len(loads) == 1 and loads[0].is_plain and call.run.past.has_same_model(loads[0]):
        return loads[0]
    return None


def _seen_at(call: Call, subject: ast.expr, stack_of: Callable[[PastLoad], Stack]) -> Iterator[PastLoad]:
    """The loads that went through this call and through its callers, with `subject` as it is written now."""
    past = call.run.past
    if past is None:
        return
    here = CallSite(call.frame.block, call.node)
    callers = [site for site in call.run.flow.calls if not has_body(site.node)]
    written = call.frame.block.source(subject)
    for load in past.run.loads:
        stack = stack_of(load)
        if not stack or not _holds(here, stack[0], past):
            continue
        if not all(any(_holds(site, line, past) for line in stack) for site in callers):
            continue
        lines = _lines_of(here.span, here.block.text)
        if written in past.text_then(stack[0], len(lines) + 2):
            yield load


def _holds(site: CallSite, line: Line, past: Recollection) -> bool:
    is_same_file = past.as_in_run(site.block.path) == line[0]
    return is_same_file and past.line_now(line) in _lines_of(site.span, site.block.text)


def _lines_of(span: Span, text: str) -> range:
    first = text.count("\n", 0, span.start) + 1
    return range(first, first + text.count("\n", span.start, span.end) + 1)
