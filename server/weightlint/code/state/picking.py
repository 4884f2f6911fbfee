"""Which of a file's dicts some other dict was filled from, so that a filter which keeps nothing can be explained."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from weightlint.code.domain.abstract import Container, Dict, Value, Weight
from weightlint.code.state.run import Frame, Run


def consult(run: Run, value: Value) -> None:
    """Notes that the code walks through a value, or looks into it."""
    if isinstance(value, Container) and (value.picked_from or (value.load and value.load.path)):
        run.consulted.append(value)


def source_of(value: Value) -> Dict | None:
    """The dict itself if it holds anything from a file, or else the one that it was picked from."""
    if isinstance(value, Dict) and value.load and value.load.path and not holds_nothing_saved(value):
        return value
    return value.picked_from if isinstance(value, Container) else None


def holds_nothing_saved(state: Dict) -> bool:
    return all(isinstance(value, Weight) and value.is_models_own for value in state.slots.values())


def last_source(run: Run, since: int) -> Dict | None:
    """`since` is an earlier length of `run.consulted`."""
    consulted = dict.fromkeys(reversed(run.consulted[since:]))
    return next(filter(None, map(source_of, consulted)), None)


@contextmanager
def filling_in(frame: Frame, loop: ast.stmt) -> Iterator[None]:
    """The dicts that a loop writes to are picked from the file that it consults, even if no write is reached."""
    since = len(frame.run.consulted)
    yield
    if not (source := last_source(frame.run, since)):
        return
    for name in _written_dicts(loop):
        holder = next((scope for scope in frame.scope.chain() if name in scope.slots), frame.scope)
        if isinstance(target := holder.slots.get(name), Dict) and target is not source:
            target.picked_from = source


def _written_dicts(loop: ast.stmt) -> Iterator[str]:
    for node in ast.walk(loop):
        is_store = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        is_update = isinstance(node, ast.Attribute) and node.attr == "update"
        if (is_store or is_update) and isinstance(owner := getattr(node, "value", None), ast.Name):
            yield owner.id
