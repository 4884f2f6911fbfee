"""NaN and infinity in the weights: from a sample by default, since divergence spreads, or from every value."""

import math
import re
from collections.abc import Mapping

from weightlint.formats import coverage, data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.matching.key_templates import summary
from weightlint.records import Finding
from weightlint.soundness import sampling
from weightlint.values import non_finite
from weightlint.wording import counted

_ROWS, _ROW_LENGTH = 3, 1024
#: In a file with no config, other tensors may be data or a metric, where NaN can stand for "not yet".
_LEARNED = re.compile(r"weight|bias|lora|embed|kernel|gamma|running_(mean|var)|exp_avg", re.IGNORECASE)
#: The last byte of a float whose exponent may be all ones.
_SUSPECT_BYTES = {"float16": re.compile(b"[\x7c-\x7f\xfc-\xff]")}
_SUSPECT_WIDE = re.compile(b"[\x7f\xff]")
_REMEDY = "The run diverged or a cast overflowed: go back to an earlier checkpoint."


def from_sample(checkpoint: Checkpoint, tensor_count: int) -> list[Finding]:
    """Reads three short rows of at most so many tensors."""
    is_model = bool(checkpoint.config or checkpoint.adapter_config or checkpoint.is_gguf)
    names = []
    for name, tensor in checkpoint.tensors.items():
        if tensor.shape and tensor.dtype.startswith(("float", "bfloat")) and (is_model or _LEARNED.search(name)):
            names.append(name)
    plain = [name for name in names if not checkpoint.tensors[name].quantization]
    chosen = [name for name in sampling.spread(plain, tensor_count) if sampling.can_sample(checkpoint.tensors[name])]
    with_nan, with_infinity = [], []
    try:
        with data.Reader() as reader:
            for name in chosen:
                odd = _non_finite_values(reader, checkpoint.tensors[name])
                if any(map(math.isnan, odd)):
                    with_nan.append(name)
                elif odd and name.endswith("weight"):  # Masks and observers hold infinities on purpose.
                    with_infinity.append(name)
    except (data.NoData, data.FileChanged, OSError):
        return []  # It is being written. Whoever reads it next sees what has become of it.
    sampled = counted(len(chosen), "sampled tensor")
    if with_nan:
        message = f"NaN in {len(with_nan):,} of {sampled}: {summary(with_nan, 2)}. {_REMEDY}"
        return [Finding("non-finite", "error", message, checkpoint.path)]
    if with_infinity:
        message = f"Infinity in {len(with_infinity):,} of {sampled}: {summary(with_infinity, 2)}. {_REMEDY}"
        return [Finding("non-finite", "warning", message, checkpoint.path)]
    return []


def _non_finite_values(reader: data.Reader, tensor: Tensor) -> list[float]:
    width = data.item_size(tensor.dtype)
    suspect = _SUSPECT_BYTES.get(tensor.dtype, _SUSPECT_WIDE)
    odd = []
    for part in _parts(tensor):
        content = bytes(reader.read(part))
        if suspect.search(content[width - 1 :: width]):
            odd += [value for value in sampling.decoded(content, tensor.dtype) if not math.isfinite(value)]
    return odd


def _parts(tensor: Tensor) -> list[Tensor]:
    if not data.is_row_major(tensor):  # Single values, since picking a row out of strides would need numpy.
        return sampling.rows(tensor, 4 * _ROWS, 1)
    if tensor.elements <= _ROWS * _ROW_LENGTH:
        return [tensor]
    return sampling.rows(data.run_of(tensor, 0, tensor.elements), _ROWS, _ROW_LENGTH)


def from_every_value(checkpoint: Checkpoint) -> list[Finding]:
    """Tensors that cannot be read as numbers are named, as no pass."""
    from weightlint.values.moments import measure  # Only this needs numpy.

    tensors = {name: tensor for name, tensor in coverage.contents(checkpoint).items() if "complex" not in tensor.dtype}
    measured = measure(tensors.values())
    counts: dict[str, tuple[int, int]] = {}
    reasons: dict[str, str] = {}
    for name, tensor in tensors.items():
        moments = measured[tensor]
        if isinstance(moments, data.NoData):
            reasons[name] = str(moments)
        else:
            counts[name] = (moments.nan, moments.inf)
    return [*non_finite.findings(counts, checkpoint.path), *_unread(reasons, checkpoint.path)]


def _unread(reasons: Mapping[str, str], path: str) -> list[Finding]:
    if not reasons:
        return []
    reason = next(iter(reasons.values()))
    message = f"The values of {summary(reasons, 2)} were not read ({reason}), so they may hold NaN."
    return [Finding("unsupported-format", "warning", message, path)]
