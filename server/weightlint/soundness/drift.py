"""How far a model has moved between two checkpoints, from a sample of its values."""

import math

from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.training import model_tensors
from weightlint.soundness import sampling

_TENSORS, _ROWS, _ROW_LENGTH = 48, 3, 256


def sampled_drift(earlier: Checkpoint, later: Checkpoint) -> float | None:
    """The norm of the change over that of the earlier values. None where there is nothing to compare."""
    old, new = model_tensors(earlier), model_tensors(later)
    shared = [name for name, tensor in old.items() if name in new and tensor.shape == new[name].shape]
    # A norm's statistics move by other laws than weights do.
    weights = [name for name in shared if len(old[name].shape) > 1] or shared
    before: list[float] = []
    after: list[float] = []
    try:
        with data.Reader() as reader:
            for name in sampling.spread(weights, _TENSORS):
                if not (sampling.can_sample(old[name]) and sampling.can_sample(new[name])):
                    continue
                for tensor, values in (old[name], before), (new[name], after):
                    for row in sampling.rows(tensor, _ROWS, _ROW_LENGTH):
                        values += sampling.values(reader, row)
    except (data.NoData, data.FileChanged, OSError):
        return None
    size = math.hypot(*before)
    return math.dist(before, after) / size if size else None
