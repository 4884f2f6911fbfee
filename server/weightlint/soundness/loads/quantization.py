"""A config's `quantization_config` against how the weights are stored."""

from collections.abc import Mapping
from typing import Any

from weightlint.formats.checkpoint import Tensor
from weightlint.records import Finding
from weightlint.soundness import settings
from weightlint.soundness.folder import CONFIG, ModelFolder
from weightlint.wording import listed, quoted

KEY = "quantization_config"
_WIDE_FLOATS = ("float16", "bfloat16", "float32", "float64")
#: Methods whose saves always hold codes. Others may quantize as they load, or only the activations.
_STORING_CODES = ("bitsandbytes", "gptq", "awq", "fp8", "fbgemm_fp8", "mxfp4")
#: Where other tools than transformers say that a model is quantized.
_OTHER_KEYS = ("quantization", "compression_config")
_OTHER_FILES = ("quantize_config.json", "quant_config.json", "hf_quant_config.json", "quantization_map.json")


def is_declared(folder: ModelFolder) -> bool:
    sections = (folder.config, settings.section(folder.config, ["text_config"]))
    in_config = any(section.get(key) for section in sections for key in (KEY, *_OTHER_KEYS))
    return in_config or any(name in folder.entries for name in _OTHER_FILES)


def hides_its_shape(tensor: Tensor) -> bool:
    """Whether it is a matrix of codes that was not read as the weights that it stands for."""
    if tensor.layout in ("packed", "opaque"):
        return True
    return tensor.layout == "dense" and not tensor.quantization and _is_matrix_of_codes(tensor)


def without_quantization(config: Mapping[str, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in config.items() if key != KEY}
    if isinstance(plain.get("text_config"), dict):
        plain["text_config"] = without_quantization(plain["text_config"])
    return plain


def mismatch(folder: ModelFolder) -> Finding | None:
    tensors = folder.weights.tensors
    quantized = [tensor for tensor in tensors.values() if tensor.quantization]
    if quantized and not is_declared(folder):
        return _undeclared(folder, quantized)
    method = _method_that_stores_codes(settings.section(folder.config, [KEY]))
    if method and not quantized and not any(map(_may_be_quantized, tensors.values())):
        message = (
            f"The config says that the model is quantized by {quoted(method)}, but no tensor is: it was merged or "
            f"dequantized, and kept its base's config. It would fail in loading or at its first use. Remove `{KEY}`."
        )
        return folder.finding_in(CONFIG, [KEY], "config-mismatch", "error", message)
    return None


def _undeclared(folder: ModelFolder, quantized: list[Tensor]) -> Finding:
    schemes = listed(sorted({tensor.quantization.scheme for tensor in quantized if tensor.quantization}))
    message = (
        f"The weights are quantized ({schemes}), but the config has no `{KEY}`. "
        "Loading would raise, or take the codes for weights without their scales. "
        "Use the config that was saved with these weights, not the base model's."
    )
    return folder.finding_in(CONFIG, [], "config-mismatch", "error", message)


def _method_that_stores_codes(stated: Mapping[str, Any]) -> str | None:
    method = stated.get("quant_method")
    if method is None and (stated.get("load_in_4bit") or stated.get("load_in_8bit")):
        return "bitsandbytes"
    if method == "compressed-tensors":
        is_packed = stated.get("quantization_status") == "compressed" and "quantized" in str(stated.get("format"))
        return method if is_packed else None
    return method if method in _STORING_CODES and not stated.get("dequantize") else None


def _may_be_quantized(tensor: Tensor) -> bool:
    return tensor.layout != "dense" or (len(tensor.shape) > 1 and tensor.dtype not in (*_WIDE_FLOATS, "int64", "bool"))


def _is_matrix_of_codes(tensor: Tensor) -> bool:
    return len(tensor.shape) > 1 and tensor.dtype in ("int8", "uint8", "int16", "int32", "uint32")
