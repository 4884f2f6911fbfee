"""What the panels are given to draw, against the tensors that the test saved."""

import base64
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.server import Client, ServerError
from weightlint import WeightlintError, formats
from weightlint.ide.panels import diff, tensor, values
from weightlint.ide.views import TreeQuery
from weightlint.values import pictures, slicing, survey
from weightlint.values.moments import measure

SHAPES = st.lists(st.integers(1, 13), min_size=2, max_size=4)
BOUNDS = st.none() | st.integers(-9, 9)


@given(st.lists(st.integers(-5, 4) | st.builds(slice, BOUNDS, BOUNDS, st.none() | st.integers(1, 3)), max_size=3))
def test_a_slice_takes_what_numpy_takes(items):
    def spelled(item):
        return str(item) if isinstance(item, int) else f"{item.start}:{item.stop}:{item.step}".replace("None", "")

    array = np.arange(5 * 6 * 7).reshape(5, 6, 7)
    for text, index in (
        (f"[{', '.join(map(spelled, items))}]", items),
        (",".join(["...", *map(spelled, items)]), [..., *items]),
    ):
        assert array[np.ix_(*slicing.parse(text, array.shape))].ravel().tolist() == array[tuple(index)].ravel().tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [("[4]", "outside an axis of 4"), ("0, 0, 0", "has 2 axes"), ("::-1", "1 or more"), ("exit()", "neither an index")],
)
def test_a_wrong_slice_says_why(text, message):
    with pytest.raises(WeightlintError, match=message):
        slicing.parse(text, (4, 4))


@given(shape=SHAPES, choices=st.data())
def test_a_heat_map_cell_holds_its_extreme(save, small_blocks, monkeypatch, shape, choices):
    monkeypatch.setattr(pictures, "SIDE", 4)
    stored = torch.randn(shape).permute(choices.draw(st.permutations(range(len(shape)))))
    stored[tuple(choices.draw(st.integers(0, size - 1)) for size in stored.shape)] = math.nan
    down, across, *_ = choices.draw(st.permutations(range(len(shape))))

    cells, (tall, wide) = pictures.heat_map(formats.read(save("w.pt", stored)).tensors[""], down, across)

    bands = stored.movedim((down, across), (0, 1)).split(tall)
    expected = [[cell.flatten()[cell.abs().argmax()].item() for cell in band.split(wide, 1)] for band in bands]
    np.testing.assert_array_equal(cells, expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.int32])
def test_a_histogram_counts_every_finite_value(save, small_blocks, dtype):
    stored = (torch.randn(5000) * 9).to(dtype)
    stored[0] = math.inf if dtype.is_floating_point else 0
    found = formats.read(save("w.pt", stored)).tensors[""]
    edges, counts = pictures.histogram(found, measure([found])[found])
    assert counts == np.histogram(stored[stored.isfinite()].double(), edges)[0].tolist()


def test_one_nan_and_one_outlier_in_a_million_are_ringed_and_can_be_zoomed_to(save):
    stored = torch.randn(1024, 1024)
    stored[700, 33], stored[100, 400] = math.nan, -500
    picture = tensor.picture(save("w.safetensors", {"w": stored}), "w")
    drawn = picture.heat_map
    assert [(drawn.rows[ring.row], drawn.columns[ring.column], ring.label) for ring in drawn.rings] == [
        ("696:704", "32:40", "NaN or infinity"),
        ("96:104", "400:408", "The largest magnitude, -500"),
    ]
    pixels = np.frombuffer(base64.b64decode(drawn.pixels), np.uint8).reshape(128, 128, 4)
    colors = [f"#{pixels[ring.row, ring.column, :3].tobytes().hex()}" for ring in drawn.rings]
    assert [(entry.text, entry.color) for entry in drawn.legend[:-3:-1]] == [
        ("NaN or infinite", colors[0]),
        ("500", colors[1]),
    ]
    assert picture.histogram.series[0].points[0].y > 0


@pytest.mark.parametrize(
    "stored",
    [
        torch.tensor(2.5),
        torch.zeros(0, 3),
        torch.zeros(3, 3),
        torch.full((2, 2), math.nan),
        torch.tensor([True, False]),
        torch.tensor([-1.7e308, 5e-324, 1.7e308], dtype=torch.float64),
        torch.tensor([0, 5e-324], dtype=torch.float64),
        torch.tensor([2**63 - 1, 2**62]),
        torch.ones(2).expand(3, 4, 2),
        torch.tensor([1, 2], dtype=torch.uint8).view(torch.float4_e2m1fn_x2),
    ],
    ids=lambda stored: f"{stored.dtype}{list(stored.shape)}",
)
def test_odd_tensors_are_shown(save, stored):
    path = save("w.pt", {"w": stored})
    assert tensor.picture(path, "w").facts
    if stored.dtype != torch.float4_e2m1fn_x2:
        shown = [
            float(cell.tip.split(" = ")[1].replace("True", "1").replace("False", "0"))
            for row in tensor.page(path, "w").grid.cells
            for cell in row
        ]
        np.testing.assert_array_equal(shown, stored.double().flatten())


def test_pages_give_the_exact_values_at_their_places(save):
    stored = torch.randn(5, 9, 30).bfloat16()
    path, seen = save("w.safetensors", {"w": stored}), {}
    first = tensor.page(path, "w", "[1:, :, ::3]")
    for down in range(first.pages_down):
        for across in range(first.pages_across):
            grid = tensor.page(path, "w", "[1:, :, ::3]", down, across).grid
            for row, cells in zip(grid.rows, grid.cells, strict=True):
                for column, cell in zip(grid.columns, cells, strict=True):
                    seen[(*map(int, row.split(",")), int(column))] = np.float32(cell.text)
    assert len(seen) == 4 * 9 * 10
    assert all(stored[place].item() == value for place, value in seen.items())


def layered(**odd):
    tensors = {f"layers.{layer}.{module}.weight": torch.randn(32, 32) for layer in range(8) for module in ("q", "v")}
    return tensors | {f"layers.{name[1:]}.v.weight": value for name, value in odd.items()}


def test_statistics_fill_the_tree_as_they_come_in_any_worker(save, monkeypatch):
    monkeypatch.setattr(survey, "_BATCH", 4 * survey._EACH_TENSOR)
    tensors = layered(_5=torch.randn(32, 32) * 40)
    path = save("w.safetensors", tensors)

    def spreads():
        page = values.tree(path, TreeQuery(sort="Std", descending=True))
        column = [heading.title for heading in page.headings].index("Std")
        return {row.key: float(row.cells[column]) for row in page.rows if row.cells[column]}

    assert spreads() == {}
    assert values.advance(path).percentage == 25
    assert len(spreads()) == 4
    assert [values.advance(path, batches).percentage for batches in (1, 2, 3)] == [50, 75, 100]
    assert next(iter(spreads())) == "layers.5.v.weight"
    assert spreads() == pytest.approx({name: value.std(correction=0).item() for name, value in tensors.items()}, 1e-3)
    elsewhere = survey.Survey(str(path))
    elsewhere.catch_up()
    assert elsewhere.share_done == 1


def test_statistics_reach_another_worker_where_the_cache_cannot_be_written(save, monkeypatch):
    path = save("w.safetensors", layered())
    monkeypatch.setenv("WEIGHTLINT_CACHE", str(path))
    monkeypatch.setattr(survey, "_survey", survey.Survey)  # Each request meets a new worker.
    monkeypatch.setattr(survey, "_BATCH", 4 * survey._EACH_TENSOR)
    step = values.advance(path, values.advance(path).batches)
    assert values.overview(path, step.batches).sentences[:2] == [
        "No NaN or infinity in 8 tensors.",
        "Not read yet: 8 tensors.",
    ]


def test_the_plot_of_spread_marks_an_outlier_and_a_nan(save):
    path = save("w.safetensors", layered(_5=torch.randn(32, 32) * 40, _2=torch.full((32, 32), math.nan)))
    values.advance(path)
    overview = values.overview(path)
    marked = {point.key: point.tone for line in overview.plots[0].series for point in line.points if point.tone}
    assert marked == {"layers.2.v.weight": "error", "layers.5.v.weight": "warning"}
    assert "`layers.5.v.weight` (×" in overview.sentences[-1]
    assert [finding.code for finding in overview.findings] == ["non-finite"]


def test_the_diff_grid_colors_just_what_changed(save):
    old = layered()
    new = old | {
        "layers.1.q.weight": old["layers.1.q.weight"] * 1.01,
        "layers.6.v.weight": old["layers.6.v.weight"] * 2,
    }
    a, b = save("a.pt", old), save("b.safetensors", new | {"head": torch.ones(1)})
    overview = diff.overview(a, b, [])
    layers, outside = (section.grid for section in overview.grids.sections)
    colored = {
        (row, column): cell.color
        for row, cells in zip(layers.rows, layers.cells, strict=True)
        for column, cell in zip(layers.columns, cells, strict=True)
        if cell.color
    }
    least, *_, most = overview.grids.legend
    assert (least.text, most.text) == ("1%", "100%")
    assert colored == {("q", "1"): least.color, ("v", "6"): most.color}
    assert (outside.rows, outside.cells[0][0].tip) == (["head"], "head: added")
    rows = diff.tree(a, b, [], TreeQuery(sort="Relative", descending=True)).rows
    assert [(row.key, row.cells[1]) for row in rows[:2]] == [("layers.6.v.weight", "100%"), ("layers.1.q.weight", "1%")]


def test_the_server_never_answers_from_a_files_earlier_values(save, tmp_path):
    a = save("a.safetensors", {"w": torch.ones(4)})
    with Client(tmp_path) as client:

        def ask(method, **params):
            return client.request(f"weightlint/{method}", {"uri": (tmp_path / "b.safetensors").as_uri(), **params})

        for value, summary in (1.0, "is identical"), (math.inf, "changed"):
            save("b.safetensors", {"w": torch.full((4,), value)})
            assert ask("values/advance")["percentage"] == 100
            assert len(ask("values/overview")["findings"]) == (value != 1)
            assert summary in ask("diff/overview", other=a.as_uri(), rules=[])["summary"]
            assert ask("tensor/page", name="w")["grid"]["cells"][0][0]["text"] == str(value)
        with pytest.raises(ServerError, match="There is no tensor `v`"):
            ask("tensor/picture", name="v")
