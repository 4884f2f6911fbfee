"""A loop that loads a model in place: `own[name].copy_(tensor)`, where `own` is the model's `state_dict()`."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from weightlint.code.domain.abstract import Const, Dict, Weight
from weightlint.code.models.layout import layout_of
from weightlint.code.models.networks import OwnState
from weightlint.code.rules import state_dicts
from weightlint.code.rules.misfit import Misfit, explained, saved_keys
from weightlint.code.source.names import variables_in
from weightlint.code.state import picking
from weightlint.code.state.call import Call
from weightlint.code.state.flow import Raised
from weightlint.code.state.frame import Frame
from weightlint.code.state.report import Violation, report
from weightlint.wording import quoted


@contextmanager
def checking(frame: Frame, loop: ast.For | ast.AsyncFor) -> Iterator[None]:
    """Judges the loop that runs within as one load."""
    own, key = _destination(frame, loop)
    if own is None:
        yield
        return
    call = Call(frame, loop.iter, [], {})
    since = len(frame.run.consulted)
    try:
        yield
    except Raised:
        saved = picking.last_source(frame.run, since, but=[own])
        is_renamed = any(key in variables_in(statement).assigned for statement in loop.body)
        if saved and key in variables_in(loop.target).assigned and not is_renamed:
            _report_refusal(call, own, saved)
        raise
    if saved := picking.last_source(frame.run, since, but=[own]):
        frame.run.heap.set_field(own, "picked_from", saved)
        state_dicts.check(call, own.network, own, Const(True))


def _destination(frame: Frame, loop: ast.For | ast.AsyncFor) -> tuple[OwnState | None, str]:
    """The state dict that the loop copies into, and the variable that holds each key."""
    if "copy_(" not in frame.block.code.text:
        return None, ""
    for node in ast.walk(loop):
        match _copied_into(node):
            case ast.Subscript(ast.Name(name), ast.Name(key)):
                own = frame.scope.lookup(name)
                is_loaded_later = f"load_state_dict({name}" in frame.block.text
                if isinstance(own, OwnState) and not is_loaded_later:
                    return own, key
    return None, ""


def _copied_into(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Attribute(ast.Attribute(tensor, "data") | tensor, "copy_"):
            return tensor
    return None


def _report_refusal(call: Call, own: OwnState, saved: Dict) -> None:
    """The loop's own `raise` was reached. That is explained if the file's keys do not fit."""
    if not saved.load or saved.open or own.open:
        return
    layout = layout_of(call.run, own.network)
    keys = saved_keys(saved)
    misfit = Misfit(quoted(saved.load.name), keys, layout.target_for(keys))
    causes = misfit.diagnosis.causes
    if causes and (misfit.comparison.unexpected or misfit.comparison.shape_mismatches):
        message = explained(f"This loop will raise on a key of {misfit.file}.", causes)
        violation = Violation(causes[0].code, message, call.span, raises="KeyError")
        report(call.frame, violation._replace(guessed=saved.guessed or layout.guessed), saved.load)


def check_shapes(call: Call, own: Weight, saved: Weight) -> None:
    """`copy_` broadcasts its source, and raises if it cannot."""
    wanted, given = own.whole_shape, saved.whole_shape
    if wanted is None or given is None or not saved.load:
        return
    sizes = zip(reversed(given), reversed(wanted), strict=False)
    if len(given) <= len(wanted) and all(size in (1, wanted_size) for size, wanted_size in sizes):
        return
    file = quoted(saved.load.name)
    message = f"This copy will fail: a tensor is {list(given)} in {file}, and {list(wanted)} in the model."
    violation = Violation("shape-mismatch", message, call.span, raises="RuntimeError", guessed=own.guessed)
    report(call.frame, violation, saved.load)
