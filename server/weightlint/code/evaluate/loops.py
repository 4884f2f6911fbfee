"""`for` and `while`: round by round while the elements are known, then once more for all the rest."""

import ast
from collections.abc import Callable
from contextlib import suppress

from weightlint.code.domain.abstract import UNKNOWN, Const
from weightlint.code.domain.heap import Junction
from weightlint.code.domain.knowledge import items_of, part_of, truth
from weightlint.code.evaluate.expressions import assign
from weightlint.code.state import picking
from weightlint.code.state.run import Frame, Stop, handles

#: After this many steps, the rest of a loop's rounds are taken as one unknown round.
LOOP_STEPS = 20_000
#: A loop that counts, and meets more than this many calls that it cannot follow, trains: it builds nothing.
BLIND_CALLS_IN_COUNTING_LOOP = 50


@handles(ast.For, ast.AsyncFor)
def _for(frame: Frame, node: ast.For | ast.AsyncFor) -> None:
    with picking.filling_in(frame, node):
        _run_for(frame, node)


def _run_for(frame: Frame, node: ast.For | ast.AsyncFor) -> None:
    run, source = frame.run, frame.evaluate(node.iter)
    picking.consult(run, source)
    elements = items_of(source)
    run.guesses += source.guessed
    counts = isinstance(source, Const)
    steps, blind_calls = run.steps + LOOP_STEPS, run.blind_calls + BLIND_CALLS_IN_COUNTING_LOOP

    def rounds(end: Junction) -> bool:
        for element in elements or ():
            if run.steps > steps or (counts and run.blind_calls > blind_calls):
                return False
            assign(frame, node.target, element)
            _round(frame, node.body, end)
        return elements is not None

    _loop(frame, node, rounds, lambda: assign(frame, node.target, part_of(source)))


@handles(ast.While)
def _while(frame: Frame, node: ast.While) -> None:
    run = frame.run
    steps, blind_calls = run.steps + LOOP_STEPS // 20, run.blind_calls + BLIND_CALLS_IN_COUNTING_LOOP

    def rounds(end: Junction) -> bool:
        while (going := truth(frame.evaluate(node.test))) and run.steps < steps and run.blind_calls < blind_calls:
            _round(frame, node.body, end)
        return going is False

    _loop(frame, node, rounds, lambda: None)


def _loop(
    frame: Frame,
    node: ast.For | ast.AsyncFor | ast.While,
    rounds: Callable[[Junction], bool],
    begin: Callable[[], None],
) -> None:
    """`rounds` runs those that are known, and says whether that was all. `begin` starts any other."""
    run, end = frame.run, Junction(frame.run.heap)
    stopped: Stop | None = None
    try:
        if not rounds(end):
            # The second pass sees as unknown what the first one changed. Its faults would be the same.
            for muted in (False, True):
                mark = len(run.heap.trail)
                after = Junction(run.heap)
                with run.branch():
                    after.arrive()
                with run.muting(muted), suppress(Stop), run.branch():
                    begin()
                    _round(frame, node.body, end)
                    after.arrive()
                after.merge()
                if all(old in (None, UNKNOWN) for _, _, old in run.heap.trail[mark:]):
                    break
        frame.execute(node.orelse)
        end.arrive(likely=run.is_likely)
    except Stop as stop:
        stopped = stop
    if end.merge() is None and stopped:
        raise stopped


def _round(frame: Frame, body: list[ast.stmt], end: Junction) -> None:
    """Raises Stop where no way leads to a next round."""
    run, following = frame.run, Junction(frame.run.heap)
    depth = len(run.guards)
    frame.loops.append((end, following))
    try:
        frame.execute(body)
        following.arrive(likely=run.is_likely)
        following.merge()
    except Stop:
        if following.merge() is None:
            raise
    finally:
        frame.loops.pop()
        del run.guards[depth:]


@handles(ast.Break, ast.Continue)
def _leave_round(frame: Frame, node: ast.Break | ast.Continue) -> None:
    if frame.loops:
        frame.loops[-1][isinstance(node, ast.Continue)].arrive(likely=frame.run.is_likely)
    raise Stop
