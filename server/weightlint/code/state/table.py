"""The table of library functions that the interpreter understands, and what each is handed."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from weightlint.code.domain.abstract import UNKNOWN, Value
from weightlint.code.results import Span
from weightlint.code.state.run import Frame, Run


@dataclass
class Call:
    frame: Frame
    node: ast.expr
    #: A method's receiver comes first.
    args: list[Value]
    kwargs: dict[str, Value]
    #: False if an unknown `*args` or `**kwargs` may hold more.
    complete: bool = True
    #: The full name of what is called, and whether it was reached as a method.
    name: str = ""
    bound: bool = False

    @property
    def run(self) -> Run:
        return self.frame.run

    @property
    def span(self) -> Span:
        return self.frame.span(self.node)

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.kwargs.values()]

    def get(self, position: int | None, keyword: str = "", default: Value = UNKNOWN) -> Value:
        if position is not None and position < len(self.args):
            return self.args[position]
        return self.kwargs.get(keyword, default if self.complete else UNKNOWN)

    def node_of(self, position: int | None, keyword: str = "") -> ast.expr | None:
        """Where an argument is written, unless it is unpacked from something."""
        if not isinstance(self.node, ast.Call):
            return None
        written = self.node.args
        if position is not None and 0 <= (index := position - self.bound) < len(written):
            return None if any(isinstance(one, ast.Starred) for one in written[: index + 1]) else written[index]
        return next((one.value for one in self.node.keywords if one.arg == keyword), None)

    def passing(self, /, *args: Value, **kwargs: Value) -> "Call":
        """Another call at the same place."""
        return Call(self.frame, self.node, list(args), kwargs)


#: A function that gives None has not understood its arguments, and is then treated like any unknown one.
Known = Callable[[Call], Value | None]

_BY_NAME: dict[str, Known] = {}
_BY_PATTERN: list[tuple[re.Pattern[str], Known]] = []
#: These packages export their classes at the top, whichever module defines them.
_INNER_MODULES = re.compile(r"^(torch\.nn|transformers|diffusers|peft|omegaconf)(?:\.[a-z_0-9]+)+(?=\.[A-Z])")


def knows(*names: str, prefix: str = "") -> Callable[[Known], Known]:
    """Registers a function under full names, several to a string if wanted. `*` matches any stretch of a name."""

    def register(function: Known) -> Known:
        for name in (prefix + name for name in " ".join(names).split()):
            if "*" in name:
                _BY_PATTERN.append((re.compile(re.escape(name).replace(r"\*", ".*")), function))
            else:
                _BY_NAME[name] = function
        return function

    return register


def harmless(*names: str, prefix: str = "") -> None:
    """These change nothing that they are given, and their result is unknown."""
    knows(*names, prefix=prefix)(lambda call: UNKNOWN)


def chained(*names: str, prefix: str = "") -> None:
    """These give back their first argument or receiver, with the names and shapes that it had."""
    knows(*names, prefix=prefix)(lambda call: next(iter(call.values), None))


def opaque(*names: str, prefix: str = "") -> None:
    """These may change all that they are given, whatever a pattern or a base class says."""
    knows(*names, prefix=prefix)(lambda call: None)


def canonical(name: str) -> str:
    return _INNER_MODULES.sub(r"\1", name)


def is_listed(name: str) -> bool:
    return name in _BY_NAME


@lru_cache(maxsize=4096)
def lookup(name: str) -> Known | None:
    """An exact name wins, then the longest pattern."""
    fitting = [entry for entry in _BY_PATTERN if entry[0].fullmatch(name)]
    return _BY_NAME.get(name) or (max(fitting, key=lambda entry: len(entry[0].pattern))[1] if fitting else None)
