"""`weightlint run --dry`: it needs no GPU and no memory, and costs the user nothing."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from support.command import weightlint_process

PROGRAMS = Path(__file__).parent / "programs"


def contents(folder):
    state = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        is_file = path.is_file() and not path.is_symlink()
        state[path] = (status.st_mode, status.st_mtime_ns, path.read_bytes()) if is_file else status.st_mode
    return state


def dry_run(folder, *arguments, **variables):
    """The outcome and the report. The folder must be as it was."""
    report, before = folder.parent / f"{folder.name}.json", contents(folder)
    command = ["run", "--dry", "--report", report, "--", sys.executable, *arguments]
    outcome = weightlint_process(*command, cwd=folder, env=os.environ | {"HF_HUB_OFFLINE": "1", **variables})
    assert contents(folder) == before
    return outcome, json.loads(report.read_text())


def counts(report):
    return [(load["model"], load["loaded"], load["total"]) for load in report["loads"]]


def test_no_sequence_of_writes_changes_a_file_or_leaves_one(tmp_path):
    folders = [tmp_path / str(seed) for seed in range(40)]
    for folder in folders:
        (folder / "out" / "deep").mkdir(parents=True)
        for name in ("log.txt", "out/best.pt", "out/deep/a"):
            (folder / name).write_text(name)
        (folder / "runs.db").touch()
        (folder / "latest").symlink_to("out/best.pt")
    outcome, report = dry_run(tmp_path, PROGRAMS / "vandal.py", *folders)
    assert outcome.status == 1
    assert [finding["code"] for finding in report["findings"]] == ["not-watched"]


def test_a_cluster_s_trainer_runs_on_one_cpu(tmp_path):
    config = LlamaConfig(vocab_size=2**16, hidden_size=64, intermediate_size=64, num_hidden_layers=2, head_dim=2)
    model = LlamaForCausalLM(config)
    model.save_pretrained(tmp_path / "base")
    outcome, report = dry_run(tmp_path, PROGRAMS / "trainers.py", "with_transformers")
    total = len(list(model.parameters()))
    assert (outcome.status, report["findings"]) == (0, [])
    assert counts(report) == [("LlamaForCausalLM", total, total)]


def test_lightning_runs_on_one_cpu(tmp_path):
    state = {"net.weight": torch.zeros(4096, 4096), "net.bias": torch.zeros(4096)}
    torch.save({"state_dict": state, "pytorch-lightning_version": "2.5.0"}, tmp_path / "last.ckpt")
    outcome, report = dry_run(tmp_path, PROGRAMS / "trainers.py", "with_lightning")
    assert (outcome.status, counts(report)) == (0, [("Task", 2, 2)])


def test_a_model_larger_than_memory_is_judged_when_it_waits_for_a_prompt(tmp_path):
    with torch.serialization.skip_data():
        torch.save({f"module.{layer}.weight": torch.empty(2**12, 2**12) for layer in range(2)}, tmp_path / "big.pt")
    tracker = tmp_path / "site-packages" / "mlflow"
    tracker.mkdir(parents=True)
    (tracker / "__init__.py").write_text("raise SystemExit('the tracker was imported')")
    program = """
        import mlflow.pytorch
        import torch

        with mlflow.start_run():
            vast = torch.nn.Linear(2**16, 2**16).cuda().half()
            model = torch.nn.Sequential(*(torch.nn.Linear(2**12, 2**12, bias=False) for _ in range(2))).cuda()
            model.load_state_dict(torch.load("big.pt", map_location="cuda:0"), strict=False)
            input("Prompt: ")
    """
    outcome, report = dry_run(tmp_path, "-c", textwrap.dedent(program), PYTHONPATH=str(tracker.parent))
    assert (outcome.status, counts(report)) == (1, [("Sequential", 0, 2)])
    assert [(finding["code"], finding["line"]) for finding in report["findings"]] == [("key-mismatch", 8)]


def test_a_failure_before_the_loads_is_placed_and_never_passes(tmp_path):
    (tmp_path / "train.py").write_text("import os\n\nos.listdir('data/train')\nimport torch\n")
    command = [sys.executable, "-m", "weightlint", "run", "--dry", "--report", "report.json", "--", sys.executable]
    done = subprocess.run([*command, "train.py"], cwd=tmp_path, capture_output=True)
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (done.returncode, finding["code"], finding["path"], finding["line"]) == (1, "run-failed", "train.py", 3)
    assert "data/train" in finding["message"]


@pytest.mark.parametrize(
    ("shell", "line"),
    [("sh", "PYTHONPATH=lib python clear.py"), ("bash", 'PATH="$1:$PATH"; export PYTHONPATH=lib; python clear.py')],
)
def test_a_script_that_sets_its_own_python_path_is_still_held_back(tmp_path, shell, line):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/paths.py").write_text("OLD = 'old.pt'")
    (tmp_path / "clear.py").write_text("import os, paths\nos.remove(paths.OLD)\nprint('ran')")
    (tmp_path / "old.pt").touch()
    programs = os.path.dirname(sys.executable)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    outcome = weightlint_process(
        "run", "--dry", "--", shell, "-c", line, shell, programs, cwd=tmp_path, env=environment
    )
    assert "ran" in outcome.out and (tmp_path / "old.pt").exists()


def test_a_key_error_names_the_entries_that_the_file_has(tmp_path):
    torch.save({"net_state": torch.nn.Linear(2, 2).state_dict(), "epoch": 1}, tmp_path / "last.pt")
    script = "import sys, torch\nsys.tracebacklimit = 0\n"
    script += "torch.nn.Linear(2, 2).load_state_dict(torch.load('last.pt')['model'])"
    (tmp_path / "train.py").write_text(script)
    outcome, report = dry_run(tmp_path, "train.py")
    finding = report["findings"][-1]
    assert (outcome.status, finding["code"], finding["line"]) == (1, "unknown-key", 3)
    assert "`net_state`" in finding["message"]
