"""Undecided conditions, and whether one may be a test of what was loaded."""

import ast
import keyword
import os
import re
from collections import defaultdict
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from weightlint.code.domain.abstract import UNKNOWN, Const, Container, Function, Inside, Load, Scope, Value
from weightlint.code.source import syntax
from weightlint.code.source.names import variables_in
from weightlint.code.source.syntax import Block, Code, Positioned
from weightlint.code.state.disk import path_text

_ABOUT_GPU = re.compile(r"cuda|gpu|device|cpu|mps|xpu|hpu|accel|rank|distrib|ddp", re.IGNORECASE)
_LAST_NAME = re.compile(r"\b[^\W\d]\w*\b(?![.\[(])")

#: For each variable, the code that its value may depend on.
_Inputs = dict[str, list[ast.AST]]
_inputs_by_code: WeakKeyDictionary[Code, _Inputs] = WeakKeyDictionary()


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
    #: The defaults are known, and do not pass it.
    is_ruled_out: bool = False
    #: Where the calls that lead here are written.
    callers: tuple[Block, ...] = ()

    @property
    def is_about_gpu(self) -> bool:
        return _ABOUT_GPU.search(self.block.source(self.test)) is not None

    def may_be_about(self, load: Load, has_caller: bool) -> bool:
        """Whether anything that it reads, or that those variables were made from, tells of the file or the device."""
        if not self.scope or self.is_about_gpu:
            return True
        file_name = os.path.basename(load.path)
        waiting: list[ast.AST] = [self.test]
        seen: set[str] = set()
        while waiting:
            code = waiting.pop()
            if _has_literal_with(code, file_name):
                return True
            for name in variables_in(code).mentioned - seen:
                seen.add(name)
                value = self.scope.lookup(name)
                if _is_settings(value):
                    continue
                if value and _may_tell_of(value, file_name):
                    return True
                if isinstance(value, Function):
                    waiting.append(value.node)
                    continue
                inputs = self._inputs_of(name)
                if value is UNKNOWN and has_caller and not inputs:
                    return True  # An argument, which the caller may have made from anything.
                waiting += inputs
        return False

    def _inputs_of(self, name: str) -> list[ast.AST]:
        """A variable is set in the running code, in a caller that hands it on under the same name, or globally."""
        inputs = list(_global_inputs(self.block.path, self.block.text).get(name, ()))
        for block in {self.block, *self.callers}:
            if block.path == self.block.path:
                inputs += _inputs_in(block.code).get(name, ())
        return inputs


def settings_in(block: Block, test: Positioned, verdict: Value) -> set[Hashable]:
    """What a test reads, by its last name (`ema` for `not args.ema`) and by the place where its default is written."""
    words = _LAST_NAME.findall(block.source(test))
    settings: set[Hashable] = {word for word in words if not keyword.iskeyword(word)}
    if isinstance(verdict, Const):
        settings.update(origin.node for origin in verdict.origins)
    return settings


def _has_literal_with(code: ast.AST, text: str) -> bool:
    return any(isinstance(node, ast.Constant) and text in str(node.value) for node in ast.walk(code))


def _is_settings(value: Value | None) -> bool:
    return isinstance(value, Container) and value.guessed and not value.load


def _may_tell_of(value: Value, file_name: str) -> bool:
    if value.load or isinstance(value, Container | Inside):
        return True
    return (path_text(value) or "").endswith(file_name)


@lru_cache(maxsize=8)
def _global_inputs(path: str, text: str) -> _Inputs:
    inputs: _Inputs = defaultdict(list)
    for block in syntax.parse(path, text):
        if block.code.defines and "global " not in block.code.text:
            continue
        for name, nodes in _inputs_in(block.code).items():
            inputs[name] += nodes
    return inputs


def _inputs_in(code: Code) -> _Inputs:
    if code not in _inputs_by_code:
        inputs: _Inputs = defaultdict(list)
        for node in ast.walk(ast.Module(code.body, [])):
            if source := _input_of(node):
                for name in variables_in(node).assigned:
                    inputs[name].append(source)
        _inputs_by_code[code] = inputs
    return _inputs_by_code[code]


def _input_of(node: ast.AST) -> ast.AST | None:
    """The part of a node that the variables which it sets depend on."""
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr):
        return node.value
    if isinstance(node, ast.If | ast.While):
        return node.test
    if isinstance(node, ast.withitem):
        return node.context_expr
    if isinstance(node, ast.For):
        return node  # A loop's variable tells what its earlier rounds have done.
    return None
