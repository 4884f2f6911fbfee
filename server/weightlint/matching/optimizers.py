"""An optimizer's parameters against a saved state. torch pairs them by position alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from weightlint.matching.target import Shape
from weightlint.wording import counted, listed, quoted, shape_text

#: Each parameter's name, or nothing, and its shape where that is known.
Group = Sequence[tuple[str, Shape | None]]
_REMEDY = "Build the optimizer from the same parameters, in the same order, as when it was saved."


class OptimizerMisfit(NamedTuple):
    message: str
    #: Else torch takes the state, and fails at the first step.
    fails_at_load: bool


def optimizer_misfit(groups: Sequence[Group], saved: Sequence[Sequence[Shape | None]]) -> OptimizerMisfit | None:
    if list(map(len, groups)) != list(map(len, saved)):
        message = f"The saved optimizer has {_sizes(saved)}, and this one has {_sizes(groups)}. {_REMEDY}"
        return OptimizerMisfit(message, True)
    parameters = [parameter for group in groups for parameter in group]
    saved_shapes = [shape for group in saved for shape in group]
    wrong = []
    for (name, shape), saved_shape in zip(parameters, saved_shapes, strict=True):
        if shape is not None and saved_shape is not None and not _may_be_same_state(shape, saved_shape):
            wrong.append((name, shape, saved_shape))
    if not wrong:
        return None
    name, shape, saved_shape = wrong[0]
    places = counted(len(parameters), "place")
    message = (
        f"The saved optimizer's state is for other parameters at {len(wrong):,} of {places}: "
        f"{quoted(name) if name else 'the first'} is {shape_text(shape)}, and gets state of {shape_text(saved_shape)}. "
        f"torch notices only at the first step. {_REMEDY}"
    )
    return OptimizerMisfit(message, False)


def _sizes(groups: Sequence[Sequence[object]]) -> str:
    if len(groups) == 1:
        return counted(len(groups[0]), "parameter")
    return f"groups of {listed((f'{len(group):,}' for group in groups), 8)} parameters"


def _may_be_same_state(shape: Shape, saved: Shape) -> bool:
    """Sharding optimizers flatten their state."""
    return math.prod(shape) == math.prod(saved) if len(saved) == 1 else tuple(shape) == tuple(saved)
