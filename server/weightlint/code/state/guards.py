"""Undecided conditions, and whether one may be a test of what was loaded."""

import ast
import keyword
import os
import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from weightlint.code.domain.abstract import UNKNOWN, Const, Container, Function, Inside, Load, Scope, Value
from weightlint.code.domain.escaping import names_in
from weightlint.code.source import syntax
from weightlint.code.source.syntax import Block, Positioned
from weightlint.code.state.disk import path_text

_ABOUT_GPU = re.compile(r"cuda|gpu|device|cpu|mps|xpu|hpu|accel|rank|distrib|ddp", re.IGNORECASE)
_LAST_NAME = re.compile(r"\b[^\W\d]\w*\b(?![.\[(])")
#: For each kind of node that sets variables, the part of it that they depend on.
_CAUSES: dict[type[ast.AST], str] = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr), "value"),
    **dict.fromkeys((ast.If, ast.While), "test"),
    ast.withitem: "context_expr",
}


def settings_in(block: Block, test: Positioned, verdict: Value) -> set[object]:
    """What a test reads, by its last name (`ema` for `not args.ema`) and by the place where its default is written."""
    names = (word for word in _LAST_NAME.findall(block.source(test)) if not keyword.iskeyword(word))
    return {*names, *(origin.node for origin in (verdict.origins if isinstance(verdict, Const) else ()))}


class Guard(NamedTuple):
    """An undecided condition that the running code depends on."""

    block: Block
    test: Positioned
    #: A run with the defaults passes it.
    likely: bool
    #: Where its variables are; None if it is no plain test.
    scope: Scope | None = None
    #: It is an `if` with no `else`, which switches code on and does not choose between two ways of doing it.
    is_switch: bool = False
    #: Where it fails, the code raises.
    is_demand: bool = False
    #: The defaults do not lead here, and earlier code was followed on the guess that they hold.
    is_contrary: bool = False
    #: Where the calls that lead here are written.
    callers: tuple[Block, ...] = ()

    @property
    def is_about_gpu(self) -> bool:
        return _ABOUT_GPU.search(self.block.source(self.test)) is not None

    def is_aside(self, load: Load, has_caller: bool) -> bool:
        """Whether nothing that it reads, or that those variables were made from, tells of the file or the device."""
        if not self.scope or self.is_about_gpu:
            return False
        file_name = os.path.basename(load.path)
        waiting: list[ast.AST] = [self.test]
        seen: set[str] = set()
        while waiting:
            node = waiting.pop()
            if any(file_name in str(one.value) for one in ast.walk(node) if isinstance(one, ast.Constant)):
                return False
            for name in names_in(node)[0] - seen:
                seen.add(name)
                value = next((scope.slots[name] for scope in self.scope.chain() if name in scope.slots), None)
                if isinstance(value, Container) and value.guessed and not value.load:
                    continue  # Settings.
                if value and (value.load or isinstance(value, Container | Inside)):
                    return False
                if (path_text(value) or "").endswith(file_name):
                    return False
                causes = self._causes_of(name)
                if value is UNKNOWN and has_caller and not causes:
                    return False  # An argument, which the caller may have made from anything.
                waiting += [value.node] if isinstance(value, Function) else causes
        return True

    def _causes_of(self, name: str) -> list[ast.AST]:
        """A variable is set in the running code, in a caller that hands it on under the same name, or globally."""
        causes = list(_global_causes(self.block.path, self.block.text).get(name, ()))
        for block in {self.block, *self.callers}:
            if block.path == self.block.path:
                for statement in block.body:
                    causes += _causes(statement).get(name, ())
        return causes


@lru_cache(maxsize=8)
def _global_causes(path: str, text: str) -> dict[str, list[ast.AST]]:
    causes: dict[str, list[ast.AST]] = defaultdict(list)
    for block in syntax.parse(path, text):
        if block.code.defines and "global " not in block.code.text:
            continue
        for statement in block.body:
            for name, expressions in _causes(statement).items():
                causes[name] += expressions
    return causes


@lru_cache(maxsize=32)
def _causes(statement: ast.stmt) -> dict[str, list[ast.AST]]:
    """The expressions that each variable may be made from."""
    found: dict[str, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(statement):
        # A loop's variable tells what its earlier rounds have done.
        if cause := node if isinstance(node, ast.For) else getattr(node, _CAUSES.get(type(node), ""), None):
            for name in names_in(node)[1]:
                found[name].append(cause)
    return found
