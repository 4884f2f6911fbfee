import json

import pytest
from safetensors.numpy import load_file

from support.adapters import load_case, lora_shapes, write_case, write_sparse
from weightlint.ide.panels import adapter as panel
from weightlint.records import WeightlintError


def cells(view):
    return [cell for one in view.grids for row in one.grid.cells for cell in row if cell]


def test_each_rank_has_its_color_and_each_block_its_column(tmp_path):
    view = panel.view(write_case("peft-llama-rank-pattern", tmp_path))
    [stack] = view.grids
    assert stack.title == "model.layers · 48 modules"
    assert stack.grid.rows == ["mlp.down_proj", "self_attn.q_proj", "self_attn.v_proj"]
    assert stack.grid.columns == [str(block) for block in range(16)]
    assert {(f"rank {cell.text}", cell.color) for cell in cells(view)} == {(one.text, one.color) for one in view.legend}
    assert len({one.color for one in view.legend}) == 3
    assert stack.grid.cells[0][10].tip.endswith("layers.10.mlp.down_proj · rank 32 · alpha 64 · scale 2 · 8192 → 2048")


@pytest.mark.parametrize("case", ["kohya-sd15-locon", "kohya-sdxl-lokr", "diffusers-hunyuan-video", "peft-t5-ia3"])
def test_every_module_has_a_cell_of_its_own(case, tmp_path):
    stems = {key.removesuffix(".weight").rpartition(".")[0] for key in load_case(case)["tensors"]}
    assert sorted(cell.tip.split(" · ")[0] for cell in cells(panel.view(write_case(case, tmp_path)))) == sorted(stems)


def test_experts_share_a_row(tmp_path):
    layers = {f"model.layers.{block}.mlp.experts.{one}.up_proj": (8, 8) for block in range(3) for one in range(100)}
    [stack] = panel.view(write_sparse(tmp_path / "a.safetensors", lora_shapes(layers, "peft"))).grids
    assert stack.grid.rows == ["mlp.experts.N.up_proj"] and "and 99 more" in stack.grid.cells[0][0].tip


def test_sensitive_metadata_is_apart_from_what_is_shown(tmp_path):
    view = panel.view(write_case("kohya-sd15", tmp_path))
    assert dict(view.training).items() >= {"Trigger phrase": "paper lantern", "Rank": "32", "Alpha": "16.0"}.items()
    assert [*dict(view.sensitive)] == ["ss_dataset_dirs", "ss_output_name", "ss_sd_model_name", "ss_tag_frequency"]


def test_a_stale_claim_stands_beside_what_the_tensors_say(tmp_path):
    shown = dict(panel.view(write_case("kohya-sdxl-wrong-metadata", tmp_path)).training)
    assert (shown["Rank"], shown["Base model"]) == ("128 (the tensors have 16)", "sd_v1 (the shapes fit SDXL)")


@pytest.mark.parametrize(
    ("frequency", "text"),
    [
        (json.dumps({"a": {"night": 5, " lantern": 4}, "b": {"lantern": 3, "": 9}}), "lantern, night"),
        ('{"a": {"x": "many"}, "b": 3}', ""),
        ("{cut", ""),
    ],
)
def test_tags_are_counted_over_all_folders(frequency, text, tmp_path):
    shapes = lora_shapes({"q": (8, 8)}, "kohya")
    path = write_sparse(tmp_path / "a.safetensors", shapes, metadata={"ss_tag_frequency": frequency})
    assert (panel.tags(path).text, panel.view(path).has_tags) == (text, bool(text))


def test_only_a_plain_lora_is_offered_conversion_and_outside_its_folder(tmp_path):
    suggested = panel.view(write_case("peft-llama-qv", tmp_path / "run.1")).conversions
    assert suggested["kohya"] == tmp_path / "run.1-kohya.safetensors"
    assert panel.view(write_case("peft-llama-dora", tmp_path / "dora")).conversions == {}


def test_a_file_is_replaced_only_with_consent_and_never_the_source(tmp_path):
    source, out = write_case("peft-llama-qv", tmp_path / "run"), tmp_path / "out.safetensors"
    out.write_text("old")
    with pytest.raises(WeightlintError, match="exists"):
        panel.convert(source, out, "kohya")
    panel.convert(source, out, "kohya", replace=True)
    assert all(name.startswith("lora_unet_") for name in load_file(out))

    before = source.read_bytes()
    with pytest.raises(WeightlintError, match="not replaced"):
        panel.convert(source, source, "kohya", replace=True)
    assert source.read_bytes() == before
