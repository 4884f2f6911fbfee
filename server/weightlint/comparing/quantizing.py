"""What did quantizing cost? The error of the tensors that one side has in codes."""

import math
from dataclasses import dataclass

from weightlint.formats.quantization import is_quantized
from weightlint.values.outcomes import Outcomes
from weightlint.values.text import percent
from weightlint.wording import counted, quoted


@dataclass(frozen=True)
class QuantizationError:
    tensor_count: int
    #: The norm of their whole difference over the norm of A's values.
    relative: float
    worst: str
    worst_relative: float

    def __str__(self) -> str:
        return (
            f"The error of the {counted(self.tensor_count, 'quantized tensor')} is {percent(self.relative)} overall, "
            f"and largest in {quoted(self.worst)}, at {percent(self.worst_relative)}."
        )


def quantization_error(outcomes: Outcomes) -> QuantizationError | None:
    distances = {}
    for name in outcomes.changed:
        old, new = outcomes.pairs[name]
        distance = outcomes.distances[name]
        is_requantized = old.dtype != new.dtype and (is_quantized(old) or is_quantized(new))
        if is_requantized and distance.old_norm and not distance.non_finite:
            distances[name] = distance
    if not distances:
        return None
    error = math.hypot(*(distance.norm for distance in distances.values()))
    whole = math.hypot(*(distance.old_norm for distance in distances.values()))
    relative = {name: distance.norm / distance.old_norm for name, distance in distances.items()}
    worst = max(relative, key=relative.__getitem__)
    return QuantizationError(len(distances), error / whole, worst, relative[worst])
