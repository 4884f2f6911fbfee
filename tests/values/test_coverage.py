"""A verdict on values covers all that the files hold, or names what it left out."""

import json
import math
from typing import get_args

import gguf
import numpy as np
import pytest
import torch
import torch.distributed.checkpoint
from hypothesis import given, settings
from hypothesis import strategies as st

from support import weight_files
from support.command import weightlint
from weightlint import diff, inspect, stats
from weightlint.formats.checkpoint import Layout, Storage, Tensor
from weightlint.ide.panels import diff as diff_panel
from weightlint.ide.panels import tensor as tensor_panel
from weightlint.ide.panels import values as values_panel
from weightlint.ide.views import TreeQuery
from weightlint.values.changes import Distance, compare
from weightlint.values.moments import Moments, measure


@pytest.mark.parametrize("layout", [*get_args(Layout), "not invented yet"])
def test_only_a_dense_tensor_gets_figures(tmp_path, layout):
    (tmp_path / "data").write_bytes(np.arange(8, dtype="<f4").tobytes())
    old, new = (Tensor("float32", (4,), Storage(str(tmp_path / "data"), at, 16), layout=layout) for at in (0, 16))
    assert isinstance(measure([old])[old], Moments) == (layout == "dense")
    distance = compare([(old, new)])[old, new]
    assert not isinstance(distance, Distance) or (distance.changed and distance.opaque == (layout != "dense"))


@settings(max_examples=20)
@given(
    dtype=st.sampled_from(["<f2", "<f4", ">f4", "<f8", "i1", ">i8"]),
    shape=st.sampled_from([(), (3, 5), (260, 270)]),
    order=st.sampled_from("CF"),
    options=st.sampled_from(
        [{}, {"pickle_protocol": 4}, {"pickle_protocol": 5}, {"_use_new_zipfile_serialization": 0}]
    ),
)
def test_a_numpy_array_is_read_as_a_tensor_is(save, dtype, shape, order, options):
    array = np.array(np.random.default_rng(0).normal(size=shape) * 20, dtype, order=order)
    wide = array.astype(np.float64)
    path = save("a.pt", {"w": array}, **options)
    (figures,) = stats(path).tensors
    assert (figures.min, figures.max, figures.std) == (wide.min(), wide.max(), pytest.approx(wide.std()))
    assert diff(path, save("b.pt", {"w": torch.from_numpy(wide)})).identical


class Keeper(torch.nn.Module):
    """Keeps numbers that its state dict leaves out."""

    def __init__(self, array, buffer):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(2))
        self.array = np.full(3, array)
        self.register_buffer("buffer", torch.full((3,), buffer), persistent=False)


@pytest.mark.parametrize(
    "holder",
    [
        lambda number: Keeper(number, 0.0),
        lambda number: Keeper(0.0, number),
        lambda number: {torch.full((2,), number)},
        lambda number: [0.5] * 20_000 + [number],
        lambda number: bytes(300) + bytes([int(number)]),
        lambda number: bytes(100_000) + bytes([int(number)]),
        lambda number: torch.full((2,), number).untyped_storage(),
    ],
    ids=["attribute", "buffer", "set", "list", "bytes", "long bytes", "storage"],
)
def test_numbers_anywhere_in_a_pickle_are_compared(save, holder):
    a, twin, b = (
        save(f"{name}.pt", {"w": torch.ones(2), "held": holder(number)})
        for name, number in (("a", 1.0), ("twin", 1.0), ("b", 2.0))
    )
    assert diff(a, twin).identical
    assert not diff(a, b).identical


def test_an_array_that_cannot_be_reached_is_unread(tmp_path):
    path = tmp_path / "zipped.pt"
    path.write_bytes(weight_files.deflated(weight_files.torch_bytes({"w": np.zeros(100_000), "b": torch.ones(1)})))
    difference = diff(path, path)
    assert (difference.identical, [entry.name for entry in difference.unread]) == (False, ["w"])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float8_e5m2])
@pytest.mark.parametrize("value", [math.nan, -math.nan, -math.inf])
def test_what_is_not_finite_on_both_sides_is_named(save, dtype, value):
    path = save("w.safetensors", {"w": torch.tensor([-1.0] * 5000 + [value]).to(dtype)})
    result = weightlint("diff", path, path)
    assert "Both have NaN or infinity in `w`." in result.out
    assert result.status == weightlint("stats", path).status == int(math.isnan(value))


def test_comparing_nothing_does_not_pass(save):
    path = save("w.pt", {"w": torch.ones(1)})
    assert weightlint("diff", path, path, "--filter", "v")[:2] == (1, "No tensor was compared. No name matches `v`.\n")


def write_gguf(path, last_token="z", last_weight=1.0, per_part=0):
    path.parent.mkdir(exist_ok=True)
    writer = gguf.GGUFWriter(path, "llama", split_max_tensors=per_part)
    writer.add_name(str(path))
    writer.add_token_list([*"abcdefghijklmnopqrstuvwxy", last_token])
    writer.add_tensor("first", np.ones(4, np.float32))
    writer.add_tensor("last", np.full(4, last_weight, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(path.parent.glob(f"{path.stem}*.gguf"))


def test_one_token_of_a_long_vocabulary_is_a_difference(tmp_path):
    (a,), (b,) = write_gguf(tmp_path / "a.gguf"), write_gguf(tmp_path / "b.gguf", last_token="!")
    assert [change.name for change in diff(a, b).other_changes] == ["tokenizer.ggml.tokens"]
    assert [name for name, _ in diff_panel.overview(a, b, []).settings] == ["tokenizer.ggml.tokens"]


def test_any_part_of_a_split_gguf_stands_for_all(tmp_path):
    (whole,) = write_gguf(tmp_path / "whole.gguf")
    parts = write_gguf(tmp_path / "split" / "model.gguf", per_part=1)
    assert [diff(whole, part).identical for part in parts] == [True, True]
    renamed = parts[0].rename(tmp_path / "renamed.gguf")
    for path in renamed, parts[1]:
        assert [finding.code for finding in inspect(path).findings] == ["missing-shard"]


def test_two_folders_differ_in_their_configs_and_later_layers(save, tmp_path):
    for name, theta in ("a", 1e4), ("b", 1e6):
        (tmp_path / name / "2_Dense").mkdir(parents=True)
        save(f"{name}/model.safetensors", {"w": torch.ones(2)})
        save(f"{name}/2_Dense/model.safetensors", {"w": torch.randn(2)})
        (tmp_path / name / "config.json").write_text(json.dumps({"_name_or_path": name, "rope": {"theta": theta}}))
    document = weightlint("diff", tmp_path / "a", tmp_path / "b", "--json").json
    assert document["other_changes"] == [{"name": "rope.theta", "a": "10000.0", "b": "1000000.0"}]
    assert [entry["name"] for entry in document["unread"]] == ["2_Dense/model.safetensors"]
    assert diff(tmp_path / "a", tmp_path / "a").identical


def codes(dtype, *shape):
    return torch.randint(0, 100, shape).to(dtype)


#: A layer of 16 by 64 weights that is not decoded: its codes first, then its scale.
LAYERS = {
    "nf4 without its state": lambda: {"weight": codes(torch.uint8, 512, 1), "weight.absmax": torch.rand(16)},
    "w4a16 without its shape": lambda: {"weight_packed": codes(torch.int32, 16, 8), "weight_scale": torch.rand(16, 1)},
    "mlx": lambda: {"weight": codes(torch.uint32, 16, 8), "scales": torch.rand(16, 1), "biases": torch.rand(16, 1)},
    "quanto": lambda: {"weight._data": codes(torch.int8, 16, 64), "weight._scale": torch.rand(16, 1)},
}


@pytest.mark.parametrize("scheme", LAYERS)
def test_codes_are_not_taken_for_weights(save, scheme):
    layer = {f"q.{name}": tensor for name, tensor in LAYERS[scheme]().items()}
    codes_name, scale_name, *_ = layer
    path = save("a.safetensors", layer)
    rescaled = save("b.safetensors", layer | {scale_name: layer[scale_name] * 2})

    assert inspect(path).parameter_count == 16 * 64
    (figures,) = stats(path, codes_name).tensors
    assert figures.std is None and figures.unread.startswith("quantized by")
    assert "quantized by" in tensor_panel.picture(path, codes_name).unread
    assert diff(path, path).identical
    (change,) = diff(path, rescaled, filter=codes_name).changed
    assert change.relative is None
    original = save("original.safetensors", {codes_name: torch.randn(16, 64)})
    assert [entry.name for entry in diff(original, path).unread] == [codes_name]


def test_a_quantizers_names_alone_prove_nothing(save):
    tensors = {"a.weight": torch.randn(4), "a.weight_scale": torch.rand(1), "b.weight": codes(torch.float8_e4m3fn, 4)}
    assert not any(figures.unread for figures in stats(save("w.safetensors", tensors)).tensors)


def test_no_limit_shows_every_top_level_key(save):
    path = save("w.pt", {f"key{number}": number for number in range(141)})
    assert "key140" in weightlint("inspect", path, "--limit", "0").out
    assert "and 121 more" in weightlint("inspect", path).out


def test_a_group_with_a_lost_tensor_has_no_figures(save):
    path = save("w.safetensors", {"g.a": torch.tensor([1, math.nan]), "g.b": torch.ones(64)})
    path.write_bytes(path.read_bytes()[:-8])
    page = values_panel.tree(path, TreeQuery(), batches=1)
    group = dict(zip((heading.title for heading in page.headings), page.rows[0].cells, strict=True))
    assert (group["Max"], group["NaN, inf"]) == ("–", "≥ 1")
    assert page.note.startswith("1 tensor cannot be read")


def test_a_row_of_the_diff_leads_to_the_side_with_the_nan(save):
    a = save("a.pt", {"module.w": torch.tensor([math.nan, 1])})
    b = save("b.pt", {"w": torch.ones(2)})
    rules = ["strip:module."]
    assert diff_panel.tree(a, b, rules, TreeQuery()).rows[0].cells[0] == "NaN or inf in the first"
    assert [finding.path for finding in diff_panel.overview(a, b, rules).findings] == [str(a)]
    assert [(side.is_first, side.name) for side in diff_panel.sides(a, b, rules, "w")] == [
        (True, "module.w"),
        (False, "w"),
    ]


def test_an_index_drops_its_axis(save):
    path = save("w.pt", {"w": torch.randn(9, 9)})
    assert dict(tensor_panel.picture(path, "w", "[5, :8]").facts)["Slice"] == "[8]"
