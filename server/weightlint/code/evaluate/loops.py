"""`for` and `while`: round by round while the elements are known, then once more for all the rest."""

import ast
from collections.abc import Callable
from contextlib import suppress

from weightlint.code.domain.abstract import UNKNOWN, Const
from weightlint.code.domain.junction import Junction
from weightlint.code.domain.knowledge import part_of, truth
from weightlint.code.evaluate.assignment import assign
from weightlint.code.rules import copy_loops
from weightlint.code.state import picking
from weightlint.code.state.flow import Stop
from weightlint.code.state.frame import Frame, Loop, handles

#: After this many steps, the rest of a loop's rounds are taken as one unknown round.
FOR_STEPS = 20_000
WHILE_STEPS = 1000
#: A loop that counts, and meets more than this many calls that it cannot follow, trains: it builds nothing.
BLIND_CALLS_IN_COUNTING_LOOP = 50


@handles(ast.For, ast.AsyncFor)
def _for(frame: Frame, node: ast.For | ast.AsyncFor) -> None:
    with copy_loops.checking(frame, node), picking.filling_in(frame, node):
        _run_for(frame, node)


def _run_for(frame: Frame, node: ast.For | ast.AsyncFor) -> None:
    run = frame.run
    source = frame.evaluate(node.iter)
    picking.consult(run, source)
    elements = run.heap.elements(source)
    if source.guessed:
        run.uncertainty.guesses += 1
    last_step = run.budget.steps + FOR_STEPS
    last_blind_call = run.uncertainty.blind_calls + BLIND_CALLS_IN_COUNTING_LOOP

    def known_rounds(end: Junction) -> bool:
        if elements is None:
            return False
        for element in elements:
            is_training = isinstance(source, Const) and run.uncertainty.blind_calls > last_blind_call
            if is_training or run.budget.steps > last_step:
                return False
            assign(frame, node.target, element)
            _round(frame, node.body, end)
        return True

    def unknown_round(end: Junction) -> None:
        assign(frame, node.target, part_of(source))
        _round(frame, node.body, end)

    _loop(frame, known_rounds, unknown_round, node.orelse)


@handles(ast.While)
def _while(frame: Frame, node: ast.While) -> None:
    run = frame.run
    last_step = run.budget.steps + WHILE_STEPS
    last_blind_call = run.uncertainty.blind_calls + BLIND_CALLS_IN_COUNTING_LOOP

    def known_rounds(end: Junction) -> bool:
        while goes_on := truth(frame.evaluate(node.test)):
            if run.budget.steps >= last_step or run.uncertainty.blind_calls >= last_blind_call:
                return False
            _round(frame, node.body, end)
        return goes_on is False

    _loop(frame, known_rounds, lambda end: _round(frame, node.body, end), node.orelse)


def _loop(
    frame: Frame,
    known_rounds: Callable[[Junction], bool],
    unknown_round: Callable[[Junction], None],
    orelse: list[ast.stmt],
) -> None:
    """`known_rounds` says whether those were all. Each function is handed the junction that `break` goes to."""
    end = Junction(frame.run.heap)
    try:
        if not known_rounds(end):
            _any_number_of_rounds(frame, lambda: unknown_round(end))
        frame.execute(orelse)
    except Stop:
        if end.merge() is None:
            raise
    else:
        end.arrive(likely=frame.run.flow.is_likely)
        end.merge()


def _any_number_of_rounds(frame: Frame, one_round: Callable[[], None]) -> None:
    run = frame.run
    mark = run.heap.mark()
    _one_round_or_none(frame, one_round)
    if any(old not in (None, UNKNOWN) for _, _, old in run.heap.slot_writes_since(mark)):
        # A second pass sees as unknown what the first one changed. Its faults would be the same.
        with run.flow.muting():
            _one_round_or_none(frame, one_round)


def _one_round_or_none(frame: Frame, one_round: Callable[[], None]) -> None:
    run = frame.run
    after = Junction(run.heap)
    with run.branch():
        after.arrive()
    with suppress(Stop), run.flow.any_round(), run.branch():
        one_round()
        after.arrive()
    after.merge()


def _round(frame: Frame, body: list[ast.stmt], end: Junction) -> None:
    """Raises Stop where no way leads to a next round."""
    flow = frame.run.flow
    next_round = Junction(frame.run.heap)
    outer_guards = len(flow.guards)
    frame.loops.append(Loop(end, next_round))
    try:
        frame.execute(body)
        next_round.arrive(likely=flow.is_likely)
        next_round.merge()
    except Stop:
        if next_round.merge() is None:
            raise
    finally:
        frame.loops.pop()
        del flow.guards[outer_guards:]


@handles(ast.Break)
def _break(frame: Frame, node: ast.Break) -> None:
    if frame.loops:
        frame.loops[-1].end.arrive(likely=frame.run.flow.is_likely)
    raise Stop


@handles(ast.Continue)
def _continue(frame: Frame, node: ast.Continue) -> None:
    if frame.loops:
        frame.loops[-1].next_round.arrive(likely=frame.run.flow.is_likely)
    raise Stop
