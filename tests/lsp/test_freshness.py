"""A client hears of each change to a file behind what it shows."""

import json
import os
import threading

import numpy
import pytest
from safetensors.numpy import save_file

from support.editing import Editor, write
from support.processes import until

FILE_EVENTS = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}


def save(path, value=0.0, keys=("weight",)):
    """In place, which leaves its folder as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.parents[1] / "scratch"
    save_file({key: numpy.full((2, 2), value, "float32") for key in keys}, scratch)
    path.write_bytes(scratch.read_bytes())
    scratch.unlink()
    return path


def save_shards(folder, count):
    names = [f"model-{number + 1:05}-of-{count:05}.safetensors" for number in range(count)]
    for name in names:
        save(folder / name, keys=[name])
    write(folder / "model.safetensors.index.json", json.dumps({"weight_map": dict(zip(names, names, strict=True))}))
    return [folder / name for name in names]


def ask(editor, watch, method, eager=True, **params):
    return editor.request(f"weightlint/{method}", {**params, "watch": {"id": watch, "eager": eager}})


def wait_for_changes(editor, watches):
    waiting = set(watches)
    while waiting:
        name = editor.wait_for("weightlint/changed")["id"]
        assert name in watches
        waiting.discard(name)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with Editor(tmp_path_factory.mktemp("fresh")) as client:
        yield client


def test_a_panel_hears_of_every_file_behind_its_answer_while_a_log_grows(editor, tmp_path):
    index = {"_class_name": "StableDiffusionPipeline", "unet": ["diffusers", "UNet2DConditionModel"]}
    write(tmp_path / "pipeline/model_index.json", json.dumps(index))
    write(tmp_path / "pipeline/unet/config.json", "{}")
    component = save(tmp_path / "pipeline/unet/diffusion_pytorch_model.safetensors")
    shards = save_shards(tmp_path / "sharded", 3)
    lora_keys = [f"base_model.model.q_proj.lora_{side}.weight" for side in "AB"]
    adapter = save(tmp_path / "adapter/adapter_model.safetensors", keys=lora_keys)
    config = write(tmp_path / "adapter/adapter_config.json", '{"peft_type": "LORA", "r": 2, "lora_alpha": 2}')
    target = save(tmp_path / "blobs/abc")
    (tmp_path / "link.safetensors").symlink_to(target)
    shown = {
        "pipeline": tmp_path / "pipeline",
        "index": tmp_path / "sharded/model.safetensors.index.json",
        "adapter": adapter,
        "link": tmp_path / "link.safetensors",
        "moved": save(tmp_path / "runs/first/step-1/model.safetensors"),
        "untouched": save(tmp_path / "other/model.safetensors"),
        "closed": component,
    }
    log = write(tmp_path / "other/train.log", "")
    for watch, path in shown.items():
        ask(editor, watch, "weights/overview", uri=path.as_uri())
    editor.notify("weightlint/unwatch", {"id": "closed"})
    assert "NaN or infinity in 1" not in str(
        ask(editor, "index", "values/overview", uri=shown["index"].as_uri(), batches=9)
    )
    finished = threading.Event()

    def train():
        while not finished.wait(0.05):
            log.write_text("loss 0.1")

    threading.Thread(target=train).start()
    try:
        for path in (component, target):
            save(path, numpy.nan)
        save(shards[1], numpy.nan, [shards[1].name])
        write(config, '{"peft_type": "LORA", "r": 2, "lora_alpha": 16}')
        (tmp_path / "runs/first").rename(tmp_path / "runs/second")
        wait_for_changes(editor, ["pipeline", "index", "adapter", "link", "moved"])
    finally:
        finished.set()
    assert "NaN or infinity in 1" in str(ask(editor, None, "values/overview", uri=shown["index"].as_uri(), batches=9))


def test_a_file_is_followed_from_absent_through_half_saved_to_whole(editor, tmp_path):
    path = tmp_path / "model.safetensors"
    content = save(tmp_path / "source/model.safetensors").read_bytes()
    params = {"uri": path.as_uri(), "watch": {"id": "saving", "eager": True}}
    assert "does not exist" in str(editor.send("weightlint/inspect", params).exception())
    for written, codes in [(content[:-4], ["truncated"]), (content, [])]:
        path.write_bytes(written)
        editor.wait_for("weightlint/changed", lambda changed: changed["id"] == "saving")
        assert [finding["code"] for finding in editor.request("weightlint/inspect", params)["findings"]] == codes


def test_a_file_event_brings_a_folder_s_turn_forward(tmp_path):
    root = tmp_path / "project"
    for number in range(900):  # Polling alone would take minutes to reach the last.
        (root / f"{number // 30:02}" / f"{number % 30:02}").mkdir(parents=True)
    with Editor(root, capabilities=FILE_EVENTS) as editor:
        [registration] = editor.wait_for("client/registerCapability")["registrations"]
        ask(editor, "side bar", "workspace/models", eager=False, roots=[root.as_uri()])
        moved = save(tmp_path / "Qwen2.5-0.5B/model.safetensors").parent.rename(root / "29/29/Qwen2.5-0.5B")
        editor.notify(registration["method"], {"changes": [{"uri": moved.as_uri(), "type": 1}]})
        wait_for_changes(editor, ["side bar"])


def test_one_of_many_shards_that_is_cut_in_place_shows_while_the_user_types(tmp_path):
    shards = save_shards(tmp_path / "model", 12)
    script = "from safetensors.torch import load_file\n\n" + "".join(f"load_file({str(path)!r})\n" for path in shards)
    with Editor(tmp_path) as editor:
        editor.open("run.py", script)
        assert editor.diagnostics("run.py") == []
        os.truncate(shards[9], shards[9].stat().st_size - 4)

        def type_on():
            editor.open("run.py", script)
            return editor.diagnostics("run.py")

        until(type_on)
        assert [(each["code"], each["range"]["start"]["line"]) for each in type_on()] == [("truncated", 11)]
