"""Shards, model folders, pipelines and the Hub cache."""

import json
import os

import numpy as np
import pytest
import torch
from huggingface_hub import save_torch_state_dict, snapshot_download
from safetensors.torch import save_file

import weightlint
from support.weight_files import write_gguf
from weightlint import formats
from weightlint.formats.hub import cached_snapshot


def fill(folder, *names):
    """Each weight file holds one tensor, named as the file is."""
    for name in names:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".json"):
            path.write_text("{}")
        else:
            (save_file if name.endswith(".safetensors") else torch.save)({path.name: torch.ones(2)}, path)
    return folder


def codes(checkpoint):
    return [finding.code for finding in checkpoint.findings]


@pytest.mark.parametrize(
    "names",
    [
        ["model.safetensors", "pytorch_model.bin", "model.fp16.safetensors", "optimizer.pt", "training_args.bin"],
        ["pytorch_model.bin", "model.fp16.safetensors", "._pytorch_model.bin"],
        ["model.fp16.safetensors", "model.bf16.safetensors"],
        ["model.safetensors", "consolidated.safetensors"],
        ["adapter_model.bin", "adapter_config.json", "rng_state_0.pth"],
        ["weights.pt", "config.json", "scheduler.pt"],
    ],
)
def test_a_folder_is_the_weights_that_a_loader_takes(tmp_path, names):
    assert formats.is_model_folder(fill(tmp_path, *names))
    assert list(formats.read(tmp_path).tensors) == names[:1]


@pytest.mark.parametrize("names", [["a.pt", "b.pt"], ["config.json"], []])
def test_a_folder_of_several_models_or_none(tmp_path, names):
    assert not formats.is_model_folder(fill(tmp_path, *names))
    assert codes(formats.read(tmp_path)) == ["not-a-model"]


def test_a_config_describes_the_model_and_not_its_neighbors(tmp_path):
    fill(tmp_path, "model.safetensors", "optimizer.pt")
    (tmp_path / "config.json").write_bytes(b'\xef\xbb\xbf{"model_type": "bert"}\r\n')
    assert formats.read(tmp_path / "model.safetensors").config == {"model_type": "bert"}
    assert formats.read(tmp_path / "optimizer.pt").config is None
    (tmp_path / "config.json").write_text('{"model_type": ')
    checkpoint = formats.read(tmp_path)
    assert (codes(checkpoint), len(checkpoint.tensors)) == (["corrupt"], 1)


@pytest.fixture
def index(tmp_path):
    save_torch_state_dict({name: torch.ones(10) for name in "abc"}, tmp_path, max_shard_size=40)
    return tmp_path / "model.safetensors.index.json"


def test_a_missing_shard_leaves_the_rest(index):
    index.with_name("model-00002-of-00003.safetensors").unlink()
    checkpoint = formats.read(index.parent)
    assert list(checkpoint.tensors) == ["a", "c"]
    assert "lacks 1 of its 3 shards: `model-00002-of-00003.safetensors`" in checkpoint.findings[0].message


def test_shards_without_their_index(index):
    index.unlink()
    checkpoint = formats.read(index.parent)
    assert (list(checkpoint.tensors), codes(checkpoint)) == (["a", "b", "c"], ["missing-shard"])


def test_an_index_from_another_save(index):
    index.write_text(index.read_text().replace('"a"', '"z"'))
    assert "promises `z`" in formats.read(index).findings[0].message


def test_a_split_gguf(tmp_path):
    arrays = {name: np.ones(2, np.float32) for name in "abc"}
    write_gguf(tmp_path / "tiny.gguf", arrays, split_max_tensors=2)
    checkpoint = formats.read(tmp_path)
    assert (list(checkpoint.tensors), len(checkpoint.files), codes(checkpoint)) == (["a", "b", "c"], 2, [])


def test_an_adapter_with_unfrozen_weights_is_one_bundle(tmp_path):
    pair = {"q.lora_A.weight": torch.ones(2, 4), "q.lora_B.weight": torch.ones(4, 2)}
    save_file(
        {f"base_model.model.{name}": tensor for name, tensor in pair.items()}, tmp_path / "adapter_model.safetensors"
    )
    (tmp_path / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 2, "lora_alpha": 4}')
    torch.save({"ldr_head": torch.nn.Linear(4, 3).state_dict()}, tmp_path / "unfrozen_weights.pth")
    report = weightlint.inspect(tmp_path)
    assert (report.adapter.ranks, report.parameter_count, report.findings) == ([2], 16 + 15, ())
    assert report.tensors[-1].name == "unfrozen_weights.ldr_head.bias"
    assert [(part.name, part.parameter_count) for part in report.parts] == [("adapter", 16), ("unfrozen_weights", 15)]
    assert len(formats.read(tmp_path).tensors) == 2


@pytest.mark.parametrize("variant", [None, "fp16"])
def test_a_pipeline_is_its_parts(tmp_path, variant):
    from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [32]}
    unet = UNet2DModel(sample_size=8, layers_per_block=1, **blocks)
    DDPMPipeline(unet, DDPMScheduler()).save_pretrained(tmp_path, variant=variant, max_shard_size="200KB")
    checkpoint = formats.read(tmp_path)
    assert (list(checkpoint.parts), checkpoint.format, codes(checkpoint)) == (["unet"], "sharded", [])
    assert checkpoint.tensors.keys() == {f"unet.{name}" for name in unet.state_dict()}
    assert weightlint.inspect(tmp_path).parameter_count == unet.num_parameters()


def test_the_hub_cache_is_found_and_read_through_its_links(tmp_path, monkeypatch):
    model, commit = tmp_path / "hub" / "models--acme--tiny", "a" * 40
    fill(model, "blobs/0123", f"snapshots/{commit}/config.json")
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(commit)
    os.symlink("../../blobs/0123", model / "snapshots" / commit / "pytorch_model.bin")
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    snapshot = cached_snapshot("acme/tiny")
    assert str(snapshot) == snapshot_download("acme/tiny", cache_dir=tmp_path / "hub", local_files_only=True)
    assert (list(formats.read(snapshot).tensors), codes(formats.read(snapshot))) == (["0123"], [])
    assert cached_snapshot("acme/other") is cached_snapshot("../hub") is None


def test_a_trainers_folder_has_its_epoch_and_step(tmp_path):
    fill(tmp_path, "model.safetensors")
    (tmp_path / "trainer_state.json").write_text(json.dumps({"epoch": 1.5, "global_step": 500}))
    assert str(weightlint.inspect(tmp_path).training) == "epoch 1.5 · step 500"


def test_an_adapter_file_says_that_its_config_is_broken(tmp_path):
    fill(tmp_path, "adapter_model.safetensors")
    (tmp_path / "adapter_config.json").write_text('{"lora_alpha": 16,}')
    (finding,) = formats.read(tmp_path / "adapter_model.safetensors").findings
    assert (finding.code, finding.severity, finding.path) == (
        "corrupt",
        "warning",
        str(tmp_path / "adapter_config.json"),
    )
