"""Which of a file's dicts some other dict was filled from, so that a filter which keeps nothing can be explained."""

import ast
from collections.abc import Collection, Iterator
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


def last_source(run: Run, since: int, but: Collection[Value] = ()) -> Dict | None:
    """The file's dict that the code looked into last. `since` is an earlier length of `run.consulted`."""
    for value in dict.fromkeys(reversed(run.consulted[since:])):
        source = source_of(value)
        if source and source not in but:
            return source
    return None


@contextmanager
def filling_in(frame: Frame, loop: ast.stmt) -> Iterator[None]:
    """The dicts that a loop writes to are picked from the file that it consults, even if no write is reached."""
    since = len(frame.run.consulted)
    yield
    if not last_source(frame.run, since):
        return
    written = [target for target in map(frame.scope.lookup, _written_dicts(loop)) if isinstance(target, Dict)]
    if source := last_source(frame.run, since, but=written):
        for target in written:
            frame.run.heap.set_field(target, "picked_from", source)


def _written_dicts(loop: ast.stmt) -> Iterator[str]:
    for node in ast.walk(loop):
        match node:
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) | ast.Attribute(ast.Name(name), "update"):
                yield name
