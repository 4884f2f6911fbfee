"""The frame in which code is evaluated, and the table of what each kind of syntax does."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from weightlint.code.domain.abstract import UNKNOWN, Function, Scope, Value
from weightlint.code.domain.junction import Junction
from weightlint.code.results import Span
from weightlint.code.source.names import has_body, variables_in
from weightlint.code.source.syntax import Block, Positioned
from weightlint.code.state.budget import GiveUp
from weightlint.code.state.run import Run

Handler = TypeVar("Handler", bound=Callable[..., Any])

_HANDLERS: dict[type[ast.AST], Callable[["Frame", Any], Any]] = {}


def handles(*kinds: type[ast.AST]) -> Callable[[Handler], Handler]:
    """Registers what some kinds of node do. A kind without a handler does nothing, and its value is unknown."""

    def register(handler: Handler) -> Handler:
        for kind in kinds:
            _HANDLERS[kind] = handler
        return handler

    return register


class Loop(NamedTuple):
    """Where `break` and `continue` go."""

    end: Junction
    next_round: Junction


@dataclass
class Frame:
    """A running module, class body or call."""

    run: Run
    block: Block
    scope: Scope
    function: Function | None = None
    #: Where `return` goes.
    exit: Junction | None = None
    loops: list[Loop] = field(default_factory=list)
    statement: ast.stmt | None = None

    @property
    def simple_statement(self) -> ast.stmt | None:
        """The running statement, unless it has a block of its own."""
        if self.statement and not has_body(self.statement):
            return self.statement
        return None

    def evaluate(self, node: ast.expr) -> Value:
        budget = self.run.budget
        budget.steps += 1
        if budget.steps > budget.limit:
            raise GiveUp
        if handler := _HANDLERS.get(type(node)):
            value: Value = handler(self, node)
            return value
        return UNKNOWN

    def execute(self, body: list[ast.stmt]) -> None:
        for statement in body:
            self.statement = statement
            if handler := _HANDLERS.get(type(statement)):
                handler(self, statement)

    def span(self, node: Positioned) -> Span:
        return self.block.span(node)

    def bind(self, name: str, value: Value | None) -> None:
        """Sets a variable. A value of None deletes it."""
        holder = self.scope.outer.get(name, self.scope)
        self.run.heap.write(holder, name, value)

    def forget(self, code: ast.AST) -> None:
        """Some code was not followed to its end: all that it mentions is unknown."""
        variables = variables_in(code)
        self.run.uncertainty.blind_calls += 1
        self.run.heap.escape(*self.scope.values_named(variables.mentioned))
        for name in variables.assigned:
            self.bind(name, UNKNOWN)
