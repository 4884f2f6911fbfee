"""Comprehensions and generator expressions, which are all run at once."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from weightlint.code.domain.abstract import Dict, List, Scope, Value
from weightlint.code.domain.knowledge import part_of, truth
from weightlint.code.evaluate.assignment import assign, set_item
from weightlint.code.state import picking
from weightlint.code.state.frame import Frame, handles
from weightlint.code.state.guards import Guard


@handles(ast.ListComp, ast.SetComp, ast.GeneratorExp)
def _sequence(frame: Frame, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Value:
    result = List(kind=set if isinstance(node, ast.SetComp) else list)
    for inner in _each_element(frame, node.generators, result):
        result.slots[len(result.slots)] = inner.evaluate(node.elt)
    return result


@handles(ast.DictComp)
def _dict(frame: Frame, node: ast.DictComp) -> Value:
    result = Dict()
    for inner in _each_element(frame, node.generators, result):
        set_item(inner, result, inner.evaluate(node.key), inner.evaluate(node.value))
    return result


def _each_element(frame: Frame, generators: list[ast.comprehension], result: Dict | List) -> Iterator[Frame]:
    """Yields the comprehension's own frame, with its variables set for each element of the result."""
    run = frame.run
    outer_guards = len(run.flow.guards)
    consulted_before = len(run.consulted)
    yield from _rounds(replace(frame, scope=Scope(frame.scope)), generators, result)
    del run.flow.guards[outer_guards:]
    result.picked_from = picking.last_source(run, consulted_before)


def _rounds(frame: Frame, generators: list[ast.comprehension], result: Dict | List) -> Iterator[Frame]:
    """Where the elements are unknown, one round stands for them all."""
    if not generators:
        yield frame
        return
    run = frame.run
    generator, *inner_generators = generators
    source = frame.evaluate(generator.iter)
    picking.consult(run, source)
    result.load = result.load or source.load
    if source.guessed:
        result.guessed = True
        run.uncertainty.guesses += 1
    elements = run.heap.elements(source)
    if elements is None:
        result.open = True
        elements = [part_of(source)]
    for element in elements:
        assign(frame, generator.target, element)
        if _may_pass(frame, generator.ifs, result):
            yield from _rounds(frame, inner_generators, result)


def _may_pass(frame: Frame, tests: list[ast.expr], result: Dict | List) -> bool:
    for test in tests:
        verdict = frame.evaluate(test)
        result.guessed |= verdict.guessed
        passes = truth(verdict)
        if passes is False:
            return False
        if passes is None:
            result.open = True
            frame.run.flow.guards.append(Guard(frame.block, test, likely=False))
    return True
