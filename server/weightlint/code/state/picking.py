"""Which of a file's dicts some other dict was filled from, so that a filter which keeps nothing can be explained."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from weightlint.code.domain.abstract import Container, Dict, Value, Weight
from weightlint.code.state.frame import Frame
from weightlint.code.state.run import Run


def consult(run: Run, value: Value) -> None:
    """Notes that the code walks through a value, or looks into it."""
    if isinstance(value, Container) and (value.picked_from or value.saved_in):
        run.consulted.append(value)


def source_of(value: Value) -> Dict | None:
    """The dict itself if it holds anything from a file, or else the one that it was picked from."""
    if isinstance(value, Dict) and value.saved_in and not holds_nothing_saved(value):
        return value
    if isinstance(value, Container):
        return value.picked_from
    return None


def holds_nothing_saved(state: Dict) -> bool:
    """Whether it has only tensors that the model had already, or none."""
    return all(isinstance(value, Weight) and value.is_models_own for value in state.slots.values())


def last_source(run: Run, since: int) -> Dict | None:
    """The file's dict that the code looked into last. `since` is an earlier length of `run.consulted`."""
    for value in dict.fromkeys(reversed(run.consulted[since:])):
        if source := source_of(value):
            return source
    return None


@contextmanager
def filling_in(frame: Frame, loop: ast.stmt) -> Iterator[None]:
    """The dicts that a loop writes to are picked from the file that it consults, even if no write is reached."""
    since = len(frame.run.consulted)
    yield
    source = last_source(frame.run, since)
    if not source:
        return
    for name in _written_dicts(loop):
        target = frame.scope.lookup(name)
        if isinstance(target, Dict) and target is not source:
            frame.run.heap.set_field(target, "picked_from", source)


def _written_dicts(loop: ast.stmt) -> Iterator[str]:
    for node in ast.walk(loop):
        match node:
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) | ast.Attribute(ast.Name(name), "update"):
                yield name
