"""What the side bar lists, and how it pages."""

import json
import os
import random

import numpy as np
import pytest
from safetensors.numpy import save_file

from weightlint.ide.panels import workspace
from weightlint.runtime import files


def save(path, key="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({key: np.zeros(2, "f4")}, path)
    return path


def save_model(folder):
    save(folder / "model.safetensors")
    (folder / "config.json").write_text("{}")
    return folder


def save_shards(folder, stem, count=2, index=True):
    homes = {f"w{number}": f"{stem}-{number + 1:05}-of-{count:05}.safetensors" for number in range(count)}
    for key, name in homes.items():
        save(folder / name, key)
    if index:
        (folder / f"{stem}.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))


def rows(root):
    return {entry.uri.relative_to(root).as_posix(): entry.severity for entry in workspace.models([root]).models}


def test_each_sharded_model_has_one_row_whatever_sorts_before_it(tmp_path):
    save(tmp_path / "a.safetensors")
    save_shards(tmp_path, "large", index=False)
    save_shards(tmp_path, "teacher", count=60)
    save_shards(tmp_path, "student")
    assert set(rows(tmp_path)) == {
        "a.safetensors",
        "large-00001-of-00002.safetensors",
        "teacher.safetensors.index.json",
        "student.safetensors.index.json",
    }
    assert not workspace.models([tmp_path]).next_pages


def test_a_model_folder_speaks_for_its_index_and_shards(tmp_path):
    save_shards(tmp_path / "base", "model")
    assert rows(tmp_path) == {"base": None}
    (tmp_path / "base" / "model-00002-of-00002.safetensors").unlink()
    assert rows(tmp_path) == {"base": "error"}


def test_a_later_shard_with_no_index_has_a_row_when_it_is_cut(tmp_path):
    save_shards(tmp_path, "large", index=False)
    os.truncate(tmp_path / "large-00002-of-00002.safetensors", 20)
    assert rows(tmp_path)["large-00002-of-00002.safetensors"] == "error"


@pytest.mark.parametrize("name", ["optimizer.pt", "optimizer.bin"])
def test_a_trainers_state_has_a_row_only_when_it_is_cut(tmp_path, name):
    import torch

    state = save_model(tmp_path / "checkpoint-5") / name
    torch.save(torch.optim.Adam(torch.nn.Linear(2, 2).parameters()).state_dict(), state)
    assert rows(tmp_path) == {"checkpoint-5": None}
    os.truncate(state, state.stat().st_size // 2)
    assert rows(tmp_path) == {"checkpoint-5": None, f"checkpoint-5/{name}": "error"}


@pytest.mark.parametrize("name", ["last.pt", "last.bin", "last.safetensors"])
def test_a_dangling_link_is_an_error_until_its_target_is_there(tmp_path, name):
    (root := tmp_path / "project").mkdir()
    (root / name).symlink_to(tmp_path / "target")
    with files.recording() as stamps:
        assert rows(root) == {name: "error"}
    save(tmp_path / "target")
    assert not files.unchanged(stamps)
    assert rows(root)[name] != "error"


def test_a_linked_folder_is_listed_once_and_by_its_own_name(tmp_path):
    root = tmp_path / "project"
    (root / "latest").parent.mkdir()
    (root / "latest").symlink_to(save_model(root / "run"))
    (root / "hidden").symlink_to(save_model(root / ".cache" / "model"))
    (root / "outside").symlink_to(save_model(tmp_path / "disk"))
    (root / "up").symlink_to(tmp_path)
    assert set(rows(root)) == {"run", "hidden", "outside"}


def test_the_first_page_looks_at_a_screenful_of_a_long_run_in_order_of_step(tmp_path):
    for step in range(200):
        save_model(tmp_path / "run" / f"checkpoint-{step}")
    save_model(tmp_path / "teacher")
    with files.recording() as stamps:
        catalog = workspace.models([tmp_path])
    *checkpoints, last = [entry.label for entry in catalog.models]
    assert checkpoints == [f"checkpoint-{step}" for step in range(len(checkpoints))]
    assert last == "teacher"
    assert [page.description for page in catalog.next_pages] == [f"{200 - len(checkpoints)} folders left"]
    assert not [path for path in stamps if "checkpoint-100" in path]
    assert len(workspace.all_entries([tmp_path])) == 201


@pytest.mark.parametrize("seed", range(3))
def test_the_pages_lead_to_every_file_once_and_no_row_goes_away(tmp_path, seed):
    chance = random.Random(seed)
    original = save(tmp_path / "original.safetensors")
    expected = [original]
    for number in range(300):
        folder = tmp_path.joinpath(*chance.choice([[], ["loras"], ["runs", str(chance.randrange(30))]]))
        folder.mkdir(parents=True, exist_ok=True)
        expected.append(folder / f"{number}.safetensors")
        os.link(original, expected[-1])
    shown, before = {}, set()
    while (catalog := workspace.models([tmp_path], shown)).next_pages:
        listed = {entry.uri for entry in catalog.models}
        assert listed > before
        before = listed
        page = chance.choice(catalog.next_pages)
        shown[page.id] = page.count
    assert shown
    assert sorted(entry.uri for entry in catalog.models) == sorted(expected)


def test_a_row_has_the_rank_and_its_tooltip_the_alpha(tmp_path):
    stem = "lora_unet_mid_block_attentions_0_proj_in"
    shapes = {"lora_down.weight": (4, 1280), "lora_up.weight": (1280, 4), "alpha": ()}
    save_file({f"{stem}.{end}": np.full(shape, 2, "f2") for end, shape in shapes.items()}, tmp_path / "a.safetensors")
    [entry] = workspace.models([tmp_path]).models
    assert (entry.group, entry.severity) == ("adapters", None)
    assert entry.description.startswith("LoRA rank 4")
    assert "alpha 2" in workspace.details(entry.uri, entry.group)


def test_a_data_set_of_many_folders_does_not_hide_the_models_after_it(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_FOLDERS", 20)
    for number in range(600):
        (tmp_path / "data" / "speakers" / str(number)).mkdir(parents=True)
    save_model(tmp_path / "runs" / "first")
    catalog = workspace.models([tmp_path])
    assert [entry.label for entry in catalog.models] == ["first"]
    assert catalog.truncated
