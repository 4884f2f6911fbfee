"""One layer in each quantized layout, with the weights that an independent implementation reads from it."""

import json
from functools import partial
from typing import NamedTuple

import torch
from safetensors.torch import save_file

ROWS, COLUMNS = 96, 256


class Layer(NamedTuple):
    dtype: str
    #: By the endings of their names.
    stored: dict
    real: torch.Tensor
    config: dict | None = None
    #: Relative. Some libraries unpack in bf16.
    tolerance: float = 1e-6
    name: str = "weight"

    def tensors(self, prefix="layer."):
        return {prefix + ending: part.detach().contiguous().clone() for ending, part in self.stored.items()}

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        save_file(self.tensors(), folder / "model.safetensors")
        (folder / "config.json").write_text(json.dumps({"quantization_config": self.config}))
        return folder


def weights(rows=ROWS, columns=COLUMNS):
    """Each row and column has its own size, so that a misplaced scale shows."""
    return torch.randn(rows, columns) * (0.2 + torch.rand(rows, 1)) * torch.linspace(0.3, 2, columns)


def bitsandbytes_4bit(kind, shape=(ROWS, COLUMNS), **options):
    from bitsandbytes import functional

    codes, state = functional.quantize_4bit(weights(*shape), quant_type=kind, **options)
    stored = {"weight": codes} | {f"weight.{name}": part for name, part in state.as_dict(packed=True).items()}
    return Layer(kind, stored, functional.dequantize_4bit(codes, state), tolerance=1e-5)


def bitsandbytes_int8():
    from bitsandbytes import functional

    codes, scales, _ = functional.int8_vectorwise_quant(weights().half())
    stored = {"weight": codes, "SCB": scales, "weight_format": torch.tensor(0, dtype=torch.uint8)}
    return Layer("bnb-int8", stored, functional.int8_vectorwise_dequant(codes, scales))


def compressed_tensors(dtype, preset, storage_format, tolerance=1e-6, **changes):
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import preset_name_to_scheme
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    scheme = preset_name_to_scheme(preset, ["Linear"])
    scheme.weights = args = scheme.weights.model_copy(update=changes)
    weight = weights()
    sides = {"tensor": (ROWS, COLUMNS), "channel": (1, COLUMNS), "block": args.block_structure}
    height, width = sides.get(args.strategy, (1, args.group_size))
    tiles = weight.reshape(ROWS // height, height, COLUMNS // width, width)
    state = {"weight": weight}
    if args.strategy == "tensor_group":
        state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
    state["weight_scale"], state["weight_zero_point"] = calculate_qparams(
        tiles.amin((1, 3)), tiles.amax((1, 3)), args, state.get("weight_global_scale")
    )
    compressor = BaseCompressor.get_value_from_registry(storage_format)
    stored = compressor.compress(state, scheme)
    config = {"quant_method": "compressed-tensors", "config_groups": {"all": json.loads(scheme.model_dump_json())}}
    return Layer(dtype, stored, compressor.decompress(stored, scheme)["weight"], config, tolerance)


def model_optimizer():
    """compressed-tensors converts NVIDIA's layout to its own, and then reads it."""
    from compressed_tensors.compressors import NVFP4PackedCompressor
    from compressed_tensors.entrypoints.convert.converters.modelopt_nvfp4 import ModelOptNvfp4Converter
    from compressed_tensors.quantization import preset_name_to_scheme

    stored = {
        "weight": torch.randint(256, (ROWS, COLUMNS // 2), dtype=torch.uint8),
        "weight_scale": torch.rand(ROWS, COLUMNS // 16).to(torch.float8_e4m3fn),
        "weight_scale_2": torch.tensor(0.25),
    }
    converted = ModelOptNvfp4Converter(targets=["layer"]).process({f"layer.{k}": part for k, part in stored.items()})
    converted = {name.removeprefix("layer."): part for name, part in converted.items()}
    real = NVFP4PackedCompressor.decompress(converted, preset_name_to_scheme("NVFP4A16", ["Linear"]))["weight"]
    return Layer("nvfp4", stored, real, tolerance=1e-2)


def fp8_blocks(shape, block, name="weight", stated=True):
    from transformers.integrations.finegrained_fp8 import _dequantize_fp8_weight

    codes = (40 * torch.randn(shape)).to(torch.float8_e4m3fn)
    scales = torch.rand(*shape[:-2], -(-shape[-2] // block[0]), -(-shape[-1] // block[1]))
    config = {"quant_method": "fp8", "weight_block_size": block} if stated else None
    real = _dequantize_fp8_weight(codes, scales, block, torch.float32)
    return Layer("scaled-fp8", {name: codes, f"{name}_scale_inv": scales}, real, config, name=name)


def gpt_oss():
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    blocks = torch.randint(256, (3, 40, 4, 16), dtype=torch.uint8)
    scales = torch.randint(118, 130, (3, 40, 4), dtype=torch.uint8)
    stored = {"down_proj_blocks": blocks, "down_proj_scales": scales}
    return Layer("mxfp4", stored, convert_moe_packed_tensors(blocks, scales), name="down_proj")


def torchao_int8(group_size=None, symmetric=True):
    from torchao.prototype.safetensors.safetensors_support import flatten_tensor_state_dict
    from torchao.quantization import Int8Tensor, MappingType, PerGroup, PerRow

    granularity = PerGroup(group_size) if group_size else PerRow()
    mapping = MappingType.SYMMETRIC if symmetric else MappingType.ASYMMETRIC
    weight = Int8Tensor.from_hp(weights(), granularity, mapping_type=mapping)
    flat, _ = flatten_tensor_state_dict({"layer.weight": weight})
    return Layer("scaled-int8", {name.removeprefix("layer."): part for name, part in flat.items()}, weight.dequantize())


def _in_groups(bits, groups):
    """Codes [inputs, outputs], zero points and scales [groups, outputs], and the weight that they stand for."""
    codes = torch.randint(2**bits, (COLUMNS, ROWS))
    zeros = torch.randint(1, 2**bits, (int(groups.max()) + 1, ROWS))
    scales = torch.rand(zeros.shape).half()
    return codes, zeros, scales, ((codes - zeros[groups]) * scales[groups].float()).T


def _words(numbers, bits, axis):
    """Packed by compressed-tensors, whose order of bits is GPTQ's."""
    from compressed_tensors.compressors.pack_quantized.helpers import pack_to_int32

    return pack_to_int32((numbers - 2 ** (bits - 1)).to(torch.int8), bits, packed_dim=axis)


def gptq(bits, shuffled=False, version="gptq", with_groups=True):
    groups = (torch.randperm(COLUMNS) if shuffled else torch.arange(COLUMNS)) // 64
    codes, zeros, scales, real = _in_groups(bits, groups)
    stored_zeros = zeros - 1 if version == "gptq" else zeros
    stored = {"qweight": _words(codes, bits, 0), "qzeros": _words(stored_zeros, bits, 1), "scales": scales}
    if with_groups:
        stored["g_idx"] = groups.int()
    config = {"quant_method": "gptq", "bits": bits, "group_size": 64, "checkpoint_format": version}
    return Layer(f"gptq-int{bits}", stored, real, config)


def awq():
    """Any words are valid. compressed-tensors converts them to its own layout, and then reads them."""
    from compressed_tensors.compressors import PackedQuantizationCompressor
    from compressed_tensors.entrypoints.convert.converters.autoawq import AutoAWQConverter

    stored = {
        "qweight": torch.randint(-(2**31), 2**31, (COLUMNS, ROWS // 8), dtype=torch.int32),
        "qzeros": torch.randint(-(2**31), 2**31, (COLUMNS // 64, ROWS // 8), dtype=torch.int32),
        "scales": torch.rand(COLUMNS // 64, ROWS),
    }
    converter = AutoAWQConverter(group_size=64)
    converted = converter.process({f"layer.{name}": part for name, part in stored.items()})
    converted = {name.removeprefix("layer."): part for name, part in converted.items()}
    scheme = converter.update_config(None).config_groups["config_group_0"]
    real = PackedQuantizationCompressor.decompress(converted, scheme)["weight"]
    return Layer("awq-int4", stored, real, {"quant_method": "awq", "bits": 4, "group_size": 64, "version": "gemm"})


_PACKED = partial(compressed_tensors, storage_format="pack-quantized")
_FP8 = partial(compressed_tensors, "scaled-fp8", storage_format="float-quantized")
LAYERS = {
    "nf4": partial(bitsandbytes_4bit, "nf4"),
    "nf4, nested": partial(bitsandbytes_4bit, "nf4", compress_statistics=True),
    "nf4, typed as bf16": partial(bitsandbytes_4bit, "nf4", quant_storage=torch.bfloat16),
    "nf4, an odd count": partial(bitsandbytes_4bit, "nf4", (37, 51)),
    "fp4": partial(bitsandbytes_4bit, "fp4", blocksize=128),
    "bitsandbytes int8": bitsandbytes_int8,
    "fp8 by tensor": partial(_FP8, "FP8"),
    "fp8 by row": partial(_FP8, "FP8_DYNAMIC"),
    "fp8 by block": partial(_FP8, "FP8_BLOCK", block_structure=[32, 64]),
    "fp8, short blocks": partial(fp8_blocks, (96, 200), [64, 128]),
    "fp8, short blocks and no config": partial(fp8_blocks, (192, 320), [128, 128], stated=False),
    "fp8 experts": partial(fp8_blocks, (3, 40, 72), [32, 32], "gate_up_proj"),
    "mxfp8": partial(compressed_tensors, "mxfp8", "MXFP8A16", "mxfp8-quantized"),
    "int8 by row": partial(compressed_tensors, "scaled-int8", "W8A8", "int-quantized"),
    "int8 with zero points": partial(compressed_tensors, "scaled-int8", "W8A8", "int-quantized", symmetric=False),
    "w4a16": partial(_PACKED, "packed-int4", "W4A16"),
    "w4a16 with zero points": partial(_PACKED, "packed-int4", "W4A16_ASYM"),
    "w3a16 with zero points": partial(_PACKED, "packed-int3", "W3A16", symmetric=False),
    "w8a16": partial(_PACKED, "packed-int8", "W8A16"),
    "nvfp4": partial(compressed_tensors, "nvfp4", "NVFP4A16", "nvfp4-pack-quantized", 1e-2),
    "nvfp4 of Model Optimizer": model_optimizer,
    "mxfp4": partial(compressed_tensors, "mxfp4", "MXFP4A16", "mxfp4-pack-quantized"),
    "mxfp4 of gpt-oss": gpt_oss,
    "torchao": torchao_int8,
    "torchao in groups, with zero points": partial(torchao_int8, 32, symmetric=False),
    "gptq": partial(gptq, 4),
    "gptq, out of order": partial(gptq, 4, shuffled=True),
    "gptq_v2 without g_idx": partial(gptq, 4, version="gptq_v2", with_groups=False),
    **{f"gptq, {bits} bits": partial(gptq, bits) for bits in (2, 3, 8)},
    "awq": awq,
}


def layer(kind):
    torch.manual_seed(0)
    return LAYERS[kind]()
