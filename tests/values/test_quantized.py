"""Quantized layers are read as the weights that their own libraries give."""

import ctypes
import json
import random

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from support import quantizers
from support.command import weightlint
from support.llama_cpp import llama_tool
from support.weight_files import write_gguf
from weightlint import convert, diff, inspect, stats
from weightlint.formats import data
from weightlint.formats.gguf import BLOCK_TYPES
from weightlint.ide.panels import tensor as tensor_panel
from weightlint.ide.panels import weights as weights_panel
from weightlint.ide.views import TreeQuery
from weightlint.values import numbers, sources


def values_of(path, name, *slices):
    tensor = sources.read(path).tensors[name]
    box = tuple(range(size)[taken] for size, taken in zip(tensor.shape, slices or [slice(None)] * 9, strict=False))
    with data.Reader() as reader:
        return numbers.load(reader, data.view(tensor, box))


@pytest.mark.parametrize("kind", quantizers.LAYERS)
def test_each_layout_against_its_library(tmp_path, save, small_blocks, kind):
    layer = quantizers.layer(kind)
    folder, name, real = layer.save(tmp_path / "model"), f"layer.{layer.name}", layer.real.double()

    listing = inspect(folder)
    assert [(tensor.name, tensor.dtype, tensor.shape) for tensor in listing.tensors] == [
        (name, layer.dtype, real.shape)
    ]
    assert listing.parameter_count == real.numel()
    assert listing.dtypes[0].size == sum(part.nbytes for part in layer.stored.values())
    stored = {tensor.name: tensor.shape for tensor in inspect(folder, stored=True).tensors}
    assert stored == {key: part.shape for key, part in layer.tensors().items()}

    np.testing.assert_allclose(values_of(folder, name), real, rtol=layer.tolerance)
    chance = random.Random(kind)
    for _ in range(3):
        slices = [slice(chance.randrange(size), None, chance.randint(1, 5)) for size in real.shape]
        np.testing.assert_allclose(values_of(folder, name, *slices), real[tuple(slices)], rtol=layer.tolerance)
    (figures,) = stats(folder).tensors
    assert figures.std == pytest.approx(real.std(correction=0).item(), rel=10 * layer.tolerance)
    (change,) = diff(save("double.safetensors", {name: 2 * real.float()}), folder).changed
    assert change.relative == pytest.approx(0.5, rel=10 * layer.tolerance)


@pytest.mark.parametrize("name", [name for name, _, _ in BLOCK_TYPES.values()])
def test_each_gguf_type_against_llama_cpp(tmp_path, small_blocks, name):
    kind = gguf.GGMLQuantizationType[name]
    block_elements, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(0).integers(256, size=(5, 1024 // block_elements * block_bytes), dtype=np.uint8)
    path = write_gguf(tmp_path / "w.gguf", {}, prepare=lambda writer: writer.add_tensor("w", blocks, raw_dtype=kind))
    if name in ("Q8_1", "Q8_K", "Q1_0"):
        with pytest.raises(NotImplementedError):
            gguf.dequantize(blocks, kind)
        assert stats(path).tensors[0].unread == "quantized"
        return

    ggml = ctypes.CDLL(str(next(llama_tool("llama-quantize").parents[1].glob("lib/libggml-base.*"))))
    real = np.empty((5, 1024), np.float32)
    function = getattr(ggml, "dequantize_row_" + name.lower().replace("_k", "_K"))
    function(ctypes.c_void_p(blocks.ctypes.data), ctypes.c_void_p(real.ctypes.data), ctypes.c_int64(real.size))
    sound = np.isfinite(real)  # Random bytes make some scales NaN.
    np.testing.assert_allclose(values_of(path, "w")[sound], real[sound], rtol=1e-5)
    np.testing.assert_array_equal(
        values_of(path, "w", slice(1, 4), slice(7, 999, 3)), values_of(path, "w")[1:4, 7:999:3]
    )


def test_convert_writes_a_ggufs_real_values_and_keeps_other_codes(tmp_path):
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32), kind)
    path = write_gguf(tmp_path / "w.gguf", {}, prepare=lambda writer: writer.add_tensor("w", blocks, raw_dtype=kind))
    convert(path, tmp_path / "w.safetensors")
    np.testing.assert_array_equal(load_file(tmp_path / "w.safetensors")["w"], gguf.dequantize(blocks, kind))

    layer = quantizers.layer("nf4")
    convert(layer.save(tmp_path / "nf4"), tmp_path / "nf4.safetensors")
    assert load_file(tmp_path / "nf4.safetensors").keys() == layer.tensors().keys()


def test_a_pickle_with_a_layer_inside_a_training_checkpoint(save):
    layer = quantizers.layer("gptq, out of order")
    path = save("run.pt", {"step": 3, "model": layer.tensors()})
    assert [figures.name for figures in stats(path).tensors] == ["model.layer.weight"]
    np.testing.assert_allclose(values_of(path, "model.layer.weight"), layer.real, rtol=1e-6)


def test_each_component_of_a_pipeline_has_its_own_config(tmp_path):
    layer = quantizers.layer("gptq_v2 without g_idx")
    layer.save(tmp_path / "text_encoder")
    (tmp_path / "model_index.json").write_text(json.dumps({"text_encoder": ["transformers", "T5EncoderModel"]}))
    np.testing.assert_allclose(values_of(tmp_path, "text_encoder.layer.weight"), layer.real, rtol=1e-6)


def test_a_scale_of_the_inputs_is_still_compared(save):
    tensors = quantizers.layer("fp8 by tensor").tensors()
    a, b = (save(f"{scale}.safetensors", tensors | {"layer.input_scale": torch.tensor(scale)}) for scale in (1.0, 2.0))
    assert inspect(a).parameter_count == quantizers.ROWS * quantizers.COLUMNS
    assert [change.name for change in diff(a, b).changed] == ["layer.input_scale"]


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("gptq", {"checkpoint_format": "marlin"}),
        ("gptq", {"quant_method": "auto-round"}),
        ("awq", {"version": "gemv"}),
        ("int8 by row", {"quant_method": "another"}),
        ("fp8, short blocks", {"weight_block_size": [16, 16]}),
    ],
)
def test_a_layout_that_is_not_known_gets_no_figures(tmp_path, kind, config):
    layer = quantizers.layer(kind)
    folder = layer._replace(config=layer.config | config).save(tmp_path)
    codes = next(figures for figures in stats(folder).tensors if figures.name.endswith("weight"))
    assert codes.std is None and codes.unread.startswith("quantized by")
    assert "Not read" in weightlint("inspect", folder).out


def test_a_group_without_a_scale_is_named(tmp_path):
    layer = quantizers.layer("gptq")
    layer.stored["g_idx"][5] = 4
    assert "names a group that has no scale" in stats(layer.save(tmp_path)).tensors[0].unread


def test_a_row_past_the_limit_is_not_decoded(save):
    codes = torch.zeros(1, dtype=torch.int8).expand(1, 2**40)
    path = save("wide.pt", {"a.weight": codes, "a.SCB": torch.ones(1)})
    assert stats(path, "a.weight").tensors[0].unread == "quantized by bitsandbytes int8"


def damaged(part, chance):
    flat = part.detach().contiguous().flatten()
    noise = torch.randint(256, (flat.nbytes,), dtype=torch.uint8).view(part.dtype).reshape(part.shape)
    other_dtype = chance.choice([torch.uint8, torch.int8, torch.int32, torch.int64, torch.bool, torch.float16])
    retyped = torch.ones(part.shape, dtype=other_dtype)
    shapes = [flat, flat[:0], flat[1:], flat[0], part[None], part[None, None], part.transpose(0, -1), flat[None, :0]]
    return chance.choice([noise, retyped, *shapes, None])


@pytest.mark.parametrize("kind", quantizers.LAYERS)
def test_a_damaged_layer_gives_figures_or_a_reason(tmp_path, kind):
    layer, chance = quantizers.layer(kind), random.Random(kind)
    for attempt in range(12):
        ending = chance.choice(list(layer.stored))
        stored = layer.stored | {ending: damaged(layer.stored[ending], chance)}
        stored = {name: part for name, part in stored.items() if part is not None}
        for figures in stats(layer._replace(stored=stored).save(tmp_path / str(attempt))).tensors:
            assert (figures.nan is None) == bool(figures.unread)


@pytest.mark.parametrize("kind", ["nf4, nested", "w4a16", "awq"])
def test_a_cut_file_never_gets_figures_for_its_weight(tmp_path, kind):
    content = (quantizers.layer(kind).save(tmp_path) / "model.safetensors").read_bytes()
    for lost in 1, 200, 5000:
        (path := tmp_path / f"cut{lost}.safetensors").write_bytes(content[:-lost])
        report = stats(path, "layer.*weight")
        assert "truncated" in [finding.code for finding in report.findings]
        assert all(figures.unread for figures in report.tensors)


def test_the_panel_shows_the_weight_and_its_stored_tensors(tmp_path):
    layer = quantizers.layer("nf4")
    folder = layer.save(tmp_path)
    assert weights_panel.overview(folder).is_packed
    facts = dict(tensor_panel.picture(folder, "layer.weight").facts)
    assert (facts["nf4"], facts["Std"]) == ("[96, 256]", f"{layer.real.std(correction=0):.4g}")
    rows = weights_panel.stored_tree(folder, TreeQuery(sort="Parameters")).rows
    assert {row.key for row in rows} == layer.tensors().keys()
    first_byte = tensor_panel.page(folder, "layer.weight", stored=True).grid.cells[0][0]
    assert first_byte.text == str(layer.stored["weight"][0].item())
