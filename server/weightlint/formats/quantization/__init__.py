"""Quantized layers that a file stores as ordinary tensors: codes, with their scales beside them.

A checkpoint is read as it is stored, since those are the keys that a loader sees. `dequantized` gives the tensors that
the model sees: one for each layer, with a codec. The schemes are imported only for a file that could have one.
"""

from weakref import WeakKeyDictionary

from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.dtypes import ITEM_SIZES

#: Every scheme stores something in one of these.
_CODE_DTYPES = frozenset(dtype for dtype in ITEM_SIZES if dtype.endswith(("int8", "int32")) or "float8" in dtype)

#: None for a checkpoint that is its own answer, which would else be kept forever.
_dequantized: WeakKeyDictionary[Checkpoint, Checkpoint | None] = WeakKeyDictionary()


def is_quantized(tensor: Tensor) -> bool:
    """Whether it is a quantized layer's weight, whose values can be read."""
    return tensor.layout == "dense" and tensor.dtype not in ITEM_SIZES


def with_quantization(checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint with each quantized layer's tensors marked, so that nothing takes codes for weights."""
    if not _may_have_codes(checkpoint):
        return checkpoint
    from weightlint.formats.quantization import layers

    return layers.marked(checkpoint)


def dequantized(checkpoint: Checkpoint) -> Checkpoint:
    """With one tensor for each quantized layer, under its unquantized name and shape. No weights are read.

    A layer that cannot be read stays as it is stored. A checkpoint in which nothing changes is returned itself.
    """
    if checkpoint not in _dequantized:
        seen = checkpoint
        if any(map(_may_have_codes, (checkpoint, *checkpoint.companions.values()))):
            from weightlint.formats.quantization import layers

            seen = layers.with_weights(checkpoint)
        _dequantized[checkpoint] = None if seen is checkpoint else seen
    return _dequantized[checkpoint] or checkpoint


def _may_have_codes(checkpoint: Checkpoint) -> bool:
    return any(tensor.dtype in _CODE_DTYPES for tensor in checkpoint.tensors.values())
