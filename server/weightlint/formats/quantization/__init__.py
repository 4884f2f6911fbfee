"""Quantized layers that a file stores as ordinary tensors: codes, with their scales beside them.

A checkpoint is read as it is stored, since those are the keys that a loader sees. `dequantized` gives the tensors that
the model sees: one for each layer, with a codec.
"""

from weightlint.formats.quantization.layers import dequantized, is_quantized, quantized_layers, with_quantization

__all__ = ["dequantized", "is_quantized", "quantized_layers", "with_quantization"]
