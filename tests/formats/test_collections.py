"""A folder of many models: a run's checkpoints in order, and a library's kinds and faults."""

import json
import math
import shutil

import numpy
import pytest
import torch
from safetensors.torch import save_file

from support.command import weightlint
from weightlint import formats, inspect
from weightlint.formats.optimizers import state_owners
from weightlint.ide.panels import collection, weights


def trainer_run(folder, steps, diverged=(), config=None):
    """Each checkpoint's weights are `step` times the same values."""
    for step in steps:
        checkpoint = folder / f"checkpoint-{step}"
        checkpoint.mkdir(parents=True)
        weight = torch.full((4, 4), math.nan if step in diverged else float(step))
        save_file({"layer.weight": weight}, checkpoint / "model.safetensors")
        (checkpoint / "config.json").write_text(json.dumps(config or {}))
        logged = {"loss": 0.0, "grad_norm": math.nan} if step in diverged else {"loss": 1 / step}
        (checkpoint / "trainer_state.json").write_text(json.dumps({"global_step": step, "log_history": [logged]}))
        torch.save({"state": {}, "param_groups": []}, checkpoint / "optimizer.pt")
        torch.save({"numpy": numpy.random.get_state()}, checkpoint / "rng_state.pth")
    return folder


def test_a_run_is_in_the_order_of_its_steps_and_names_the_last_sound_one(tmp_path):
    run = trainer_run(tmp_path / "实验", [100, 20, 8, 1000], diverged=[100, 1000])
    models = inspect(run).models
    assert [(model.step, model.non_finite) for model in models] == [(8, False), (20, False), (100, True), (1000, True)]
    assert models[1].loss == 1 / 20 and math.isnan(models[2].loss)
    outcome = weightlint("inspect", run)
    assert outcome.status == 1 and "NaN from step 100; the last sound one is `checkpoint-20`." in outcome.out


def test_check_tells_a_repeated_fault_once(tmp_path):
    run = trainer_run(tmp_path, [1, 2, 3, 4], diverged=[2, 3, 4])
    assert weightlint("check", run).out.count("[non-finite]") == 1
    assert "The same in 2 more" in weightlint("check", run).out
    assert len(weightlint("check", run, "--json").json["findings"]) == 3


def test_a_downloaded_model_is_found_by_its_id(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    trainer_run(tmp_path, [1])
    (tmp_path / "models--acme--tiny/refs").mkdir(parents=True)
    (tmp_path / "models--acme--tiny/refs/main").write_text("abc")
    shutil.copytree(tmp_path / "checkpoint-1", tmp_path / "models--acme--tiny/snapshots/abc")
    assert weightlint("diff", "acme/tiny", tmp_path / "checkpoint-1").status == 0
    assert weightlint("inspect", "acme/other").status == 2


def test_the_panel_plots_loss_and_drift(tmp_path):
    run = trainer_run(tmp_path, [2, 3, 6])
    assert weights.overview(run).is_collection
    assert [point.key for point in collection.overview(run).loss.series[0].points] == [f"checkpoint-{n}" for n in "236"]
    assert [point.tip for point in collection.drift(run).series[0].points] == ["checkpoint-3: 50", "checkpoint-6: 100"]


def test_a_final_model_keeps_its_own_figures_beside_its_checkpoints(tmp_path):
    run = trainer_run(tmp_path, [2, 3])
    save_file({"layer.weight": torch.ones(4, 4)}, run / "model.safetensors")
    report = inspect(run)
    assert (report.parameter_count, [model.step for model in report.models]) == (16, [2, 3])


def test_a_library_of_files_has_kinds_and_faults_and_leaves_out_the_optimizer(tmp_path):
    model = torch.nn.Linear(4, 2)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "loss": 0.5}, tmp_path / "a.pt")
    (tmp_path / "loras").mkdir()
    lora = {"layer.lora_A.weight": torch.ones(2, 4), "layer.lora_B.weight": torch.ones(4, 2)}
    save_file(lora, tmp_path / "loras/style.safetensors")
    (tmp_path / "loras/cut.safetensors").write_bytes((tmp_path / "loras/style.safetensors").read_bytes()[:-4])

    whole, cut, style = inspect(tmp_path).models
    assert (whole.parameter_count, whole.loss, style.kind) == (10, 0.5, "LoRA adapter")
    assert [finding.code for finding in cut.findings] == ["truncated"]


@pytest.mark.parametrize("groups", ["one", "by rank", "named", "part"])
def test_an_optimizer_s_state_is_named_only_where_the_file_proves_it(tmp_path, groups):
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), *(torch.nn.Linear(8, 8) for _ in "ab"))
    parameters = list(model.parameters())
    given = {
        "one": parameters,
        "by rank": [{"params": [p for p in parameters if p.ndim == rank]} for rank in (2, 1)],  # They may be sorted.
        "named": list(model.named_parameters())[::-1],
        "part": model[3].parameters(),  # Its shapes are also those of the layer before.
    }
    optimizer = torch.optim.Adam(given[groups])
    model(torch.randn(2, 4)).sum().backward()
    optimizer.step()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, tmp_path / "last.pt")

    names = {parameter: name for name, parameter in model.named_parameters()}
    expected = [names[parameter] for group in optimizer.param_groups for parameter in group["params"]]
    owners = state_owners(formats.read(tmp_path / "last.pt"))
    is_proved = groups in ("one", "named")
    assert [name for key, name in owners.items() if key.endswith("exp_avg")] == (expected if is_proved else [])
