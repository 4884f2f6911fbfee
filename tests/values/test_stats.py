"""`stats`, against torch's float64."""

import json
import math
import tracemalloc
import zipfile

import gguf
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from support.command import weightlint
from support.inputs import generated
from weightlint import WeightlintError, diff, stats
from weightlint.records import Cancelled
from weightlint.runtime import progress

FLOATS = "float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"
INTEGERS = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64"


def assert_right(found, tensor):
    values = tensor.detach().double().flatten()
    finite = values[values.isfinite()]
    assert (found.nan, found.inf, found.zeros) == (values.isnan().sum(), values.isinf().sum(), (values == 0).sum())
    if not len(finite):
        assert found.min is found.max is found.mean is found.std is None
        return
    assert (found.min, found.max) == (finite.min(), finite.max())
    noise = 1e-15 * finite.abs().max().item()  # float64's own.
    assert found.mean == pytest.approx(finite.mean().item(), rel=1e-7, abs=noise)
    assert found.std == pytest.approx(finite.std(correction=0).item(), rel=2e-7, abs=noise)


def assert_all_right(path, tensors):
    found = stats(path).tensors
    assert {entry.name for entry in found} == set(tensors)
    for entry in found:
        assert_right(entry, tensors[entry.name])


@pytest.mark.parametrize("name", ["w.safetensors", "w.pt"])
def test_every_real_dtype(save, small_blocks, name):
    values = (torch.randn(61, 83) * 20).round(decimals=1)
    tensors = {dtype: values.to(getattr(torch, dtype)) for dtype in FLOATS.split()}
    tensors |= {dtype: values.abs().long().to(getattr(torch, dtype)) for dtype in INTEGERS.split()}
    assert_all_right(save(name, tensors), tensors)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_bit_pattern(save, small_blocks, dtype):
    tensors = {"w": torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)}
    assert_all_right(save("w.safetensors", tensors), tensors)


def test_packed_four_bit_floats(save):
    # 0x1 is 0.5, 0x7 is 6, 0xF is -6.
    packed = torch.tensor([0x71, 0x0F], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    assert_right(stats(save("w.safetensors", {"w": packed})).tensors[0], torch.tensor([0.5, 6, -6, 0]))


def test_large_tensors_at_the_real_block_size(save):
    values = torch.randn(3001, 3001) * 0.02
    tensors = {
        "bf16": values.bfloat16(),
        "fp32": values[:700],
        "offset": values[:700] + 0.015,
        "far": values[:700] + 99,
    }
    assert_all_right(save("w.safetensors", tensors), tensors)


def test_values_that_defeat_simple_sums(save, small_blocks):
    noise = torch.randn(5000, dtype=torch.float64)
    tensors = {
        "far from zero": noise * 1e-3 + 1e9,
        "near one": (noise * 1e-4 + 1).float(),
        "squares overflow": (noise * 1e37).float(),
        "squares vanish": (noise * 1e-30).float(),
        "cancels": torch.tensor([1e6, 1e-3, -1e6] * 1000),
        "wraps": torch.full((5000,), 2**62) + (noise * 2**55).long(),
        "constant": torch.full((5000,), 0.1),
        "negative zero": -torch.zeros(5000),
        "all NaN": torch.full((5000,), math.nan),
        "empty": torch.zeros(0, 3),
        "scalar": torch.tensor(2.5),
    }
    assert_all_right(save("w.safetensors", tensors), tensors)


@pytest.mark.parametrize("size", [1.7e308, 1e-300])
def test_the_ends_of_float64(save, small_blocks, size):
    values = torch.tensor([size] * 3000 + [-size] * 1000, dtype=torch.float64)
    (found,) = stats(save("w.safetensors", {"w": values})).tensors
    assert (found.mean / size, found.std / size) == pytest.approx((0.5, math.sqrt(0.75)))


@given(values=arrays("float32", st.integers(0, 2500), elements=st.floats(width=32)), narrow=st.booleans())
def test_any_floats(save, small_blocks, values, narrow):
    tensors = {"w": torch.from_numpy(values).to(torch.bfloat16 if narrow else torch.float32)}
    assert_all_right(save("w.safetensors", tensors), tensors)


@pytest.mark.parametrize("packing", ["zip", "legacy", "deflated"])
def test_views_of_one_storage(save, small_blocks, packing):
    base = torch.randn(40, 30, 9)
    tensors = {
        "whole": base,
        "tied": base,
        "permuted": base.permute(2, 0, 1),
        "stepped": base[3::2, 1:, ::4],
        "expanded": base[5, :, 0].expand(70, 30),
        "overlapping": base.flatten().unfold(0, 50, 7),
    }
    path = save("w.pt", tensors, _use_new_zipfile_serialization=packing != "legacy")
    if packing == "deflated":
        with zipfile.ZipFile(path) as plain, zipfile.ZipFile(path := path.with_stem("d"), "w", 8) as packed:
            for name in plain.namelist():
                packed.writestr(name, plain.read(name))
    assert_all_right(path, tensors)


def test_a_tensor_expanded_to_a_trillion_is_read_once(save):
    (found,) = stats(save("w.pt", {"w": torch.tensor([0.0, 2.0]).expand(10**6, 10**6, 2)})).tensors
    assert (found.mean, found.std, found.zeros) == (1, 1, 10**12)


@pytest.mark.parametrize("order", list(gguf.GGUFEndian))
def test_gguf_blocks_are_decoded_unless_they_are_big_endian(tmp_path, order):
    values = np.random.default_rng(0).standard_normal((4, 64), dtype=np.float32)
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama", endianess=order)
    writer.add_tensor("half", values.astype(np.float16))
    block = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("blocks", gguf.quantize(values, block), raw_dtype=block)
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()

    half, blocks = stats(tmp_path / "m.gguf").tensors

    assert_right(half, torch.from_numpy(values).half())
    if order == gguf.GGUFEndian.BIG:
        assert (blocks.unread, blocks.mean, blocks.nan) == ("quantized", None, None)
    else:
        assert_right(blocks, torch.from_numpy(gguf.dequantize(gguf.quantize(values, block), block)))
    assert diff(tmp_path / "m.gguf", tmp_path / "m.gguf").unchanged == 2


@pytest.mark.filterwarnings("ignore::UserWarning")  # torch has remarks on the samples that it loads.
def test_every_sample_file_is_read_or_explained():
    folder = generated("formats")
    cases = json.loads((folder / "expected.json").read_text())["files"]
    checked = 0
    for name, case in cases.items():
        document = weightlint("stats", folder / name, "--json").json
        assert weightlint("stats", folder / name).out
        assert all(entry["nan"] is not None or entry["unread"] for entry in document["tensors"])
        assert weightlint("diff", folder / name, folder / name, "--json").json["changed"] == []
        if case.get("weights_only_loads") and not case["codes"]:
            loaded = torch.load(folder / name, weights_only=True, map_location="cpu")
            for found in stats(folder / name).tensors:
                if isinstance(loaded, dict) and found.name in loaded and not found.unread:
                    checked += 1
                    if found.dtype != "float4_e2m1fn_x2":
                        assert_right(found, loaded[found.name])
    assert checked > 30


def test_what_is_not_numbers_is_listed(save):
    odd = {"complex": torch.ones(2, dtype=torch.complex64), "sparse": torch.eye(2).to_sparse()}
    path = save("w.pt", {"plain": torch.ones(2), "meta": torch.ones(2, device="meta"), **odd})
    result = weightlint("stats", path)
    assert result.status == 0
    assert result.out.splitlines()[-4:] == [
        "No NaN or infinity in 1 of 4 tensors.",
        "Not read as numbers (saved from the meta device, without values): `meta`.",
        "Not read as numbers (complex): `complex`.",
        "Not read as numbers (sparse): `sparse`.",
    ]


def test_a_cut_file_gives_the_tensors_that_arrived(save):
    path = save("w.safetensors", {"a": torch.ones(100), "b": torch.ones(100)})
    path.write_bytes(path.read_bytes()[:-10])
    result = weightlint("stats", path, "--json")
    assert (result.status, [finding["code"] for finding in result.json["findings"]]) == (1, ["truncated"])
    assert [(entry["mean"], "unread" in entry) for entry in result.json["tensors"]] == [(1, False), (None, True)]


def test_a_diverged_tensor_is_named_and_not_cut_from_the_table(save):
    tensors = {f"layers.{number}.w": torch.ones(4) for number in range(30)}
    tensors["layers.27.w"] = torch.tensor([1, math.nan, math.nan, -math.inf])
    result = weightlint("stats", save("w.pt", tensors))
    assert result.status == 1
    assert result.out.splitlines()[1].split() == ["layers.27.w", "fp32", "1", "1", "1", "0", "0", "2", "1"]
    assert "error[non-finite] NaN or infinity in 1 of 30 tensors: `layers.27.w` (2 NaN, 1 infinite)." in result.out


def test_a_filter_picks_what_is_read(save):
    path = save("w.pt", {"a.weight": torch.ones(1), "a.bias": torch.tensor([math.nan])})
    found = stats(path, "*.weight")
    assert ([entry.name for entry in found.tensors], found.findings) == (["a.weight"], ())
    assert weightlint("stats", path, "--filter", "b.*").out == "No tensor matches `b.*`.\n"


def test_a_missing_or_remote_file_is_a_wrong_call(tmp_path):
    assert weightlint("stats", tmp_path / "none.pt").status == 2
    assert "local files only" in weightlint("stats", "hf://someone/model").err


@pytest.mark.parametrize("length", [10, 5000])
def test_a_file_rewritten_during_the_read_gives_no_answer(save, small_blocks, length):
    path = save("w.safetensors", {"a": torch.ones(5000), "b": torch.ones(5000)})
    later = save("later.safetensors", {"a": torch.zeros(length), "b": torch.zeros(length)}).read_bytes()
    with progress.listening(lambda *_: path.write_bytes(later)), pytest.raises(WeightlintError, match="changed while"):
        stats(path)


def test_a_new_file_in_the_folder_does_not_spoil_the_read(save, tmp_path):
    save("model.safetensors", {"a": torch.ones(5)})
    with progress.listening(lambda *_: (tmp_path / "log.txt").touch()):
        assert stats(tmp_path).tensors[0].mean == 1


def test_progress_reaches_the_end_and_a_cancel_stops_it(save, small_blocks):
    path, reports = save("w.safetensors", {"a": torch.ones(90_000)}), []
    with progress.listening(lambda _, done, total: reports.append(done / total)):
        stats(path)
    assert reports == sorted(reports) and len(reports) > 10 and reports[-1] == 1

    def cancel(*_):
        raise Cancelled

    with progress.listening(cancel), pytest.raises(Cancelled):
        stats(path)


def test_memory_does_not_grow_with_the_tensor(save, small_blocks, monkeypatch):
    monkeypatch.setattr("weightlint.values.sweep.PIECE", 2**16)
    path = save("w.safetensors", {"w": torch.randn(2**20)})
    stats(path)
    tracemalloc.start()
    stats(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 8


def test_many_tiny_tensors_keep_their_own_figures(save):
    tensors = {
        str(n): torch.randn(n % 3 + 1, 2).to([torch.float32, torch.bfloat16][n % 2]) * (n % 7) for n in range(200)
    }
    tensors["50"][0, 0] = math.inf
    assert_all_right(save("w.safetensors", tensors), tensors)


def test_a_header_that_claims_petabytes_is_soon_given_up(tmp_path):
    entry = {"dtype": "F32", "shape": [2**25, 2**31], "data_offsets": [0, 2**58]}
    header = json.dumps({"w": entry}).encode()
    (path := tmp_path / "a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(64))
    assert [tensor.unread for tensor in stats(path).tensors] == ["the file ends before its data does"]
