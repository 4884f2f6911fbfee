"""A call, as a library function or a rule is handed it."""

import ast
from dataclasses import dataclass

from weightlint.code.domain.abstract import UNKNOWN, Value
from weightlint.code.domain.heap import Heap
from weightlint.code.results import Span
from weightlint.code.state.frame import Frame
from weightlint.code.state.run import Run


@dataclass
class Call:
    """A call whose arguments have been evaluated."""

    frame: Frame
    node: ast.expr
    #: A method's receiver comes first.
    args: list[Value]
    kwargs: dict[str, Value]
    #: False if an unknown `*args` or `**kwargs` may hold more.
    complete: bool = True
    #: The full name of what is called.
    name: str = ""
    #: It was reached as a method, so its first argument is not written between the brackets.
    bound: bool = False

    @property
    def run(self) -> Run:
        return self.frame.run

    @property
    def heap(self) -> Heap:
        return self.frame.run.heap

    @property
    def span(self) -> Span:
        return self.frame.span(self.node)

    @property
    def last_name(self) -> str:
        """`load` for `torch.load`."""
        return self.name.rpartition(".")[2]

    @property
    def values(self) -> list[Value]:
        """All of its arguments."""
        return [*self.args, *self.kwargs.values()]

    def get(self, position: int | None, keyword: str = "", default: Value = UNKNOWN) -> Value:
        """An argument, however it was passed. The default holds only if the argument is surely absent."""
        if position is not None and position < len(self.args):
            return self.args[position]
        if not self.complete:
            default = UNKNOWN
        return self.kwargs.get(keyword, default)

    def node_of(self, position: int | None, keyword: str = "") -> ast.expr | None:
        """Where an argument is written, unless it is unpacked from something."""
        if not isinstance(self.node, ast.Call):
            return None
        written = self.node.args
        if position is not None and 0 <= (index := position - int(self.bound)) < len(written):
            if any(isinstance(argument, ast.Starred) for argument in written[: index + 1]):
                return None
            return written[index]
        for argument in self.node.keywords:
            if argument.arg == keyword:
                return argument.value
        return None

    def passing(self, /, *args: Value, **kwargs: Value) -> "Call":
        """Another call at the same place."""
        return Call(self.frame, self.node, list(args), kwargs)

    def with_receiver(self, receiver: Value, name: str) -> "Call":
        """The same arguments, handed to a method."""
        return Call(self.frame, self.node, [receiver, *self.args], self.kwargs, self.complete, name, bound=True)
