"""What `check` and the editor keep of a run, and when they drop it."""

import shutil
import sys

import pytest
import torch

from support.command import weightlint_process
from weightlint import check
from weightlint.code.analysis import analyze
from weightlint.ide.panels import fit, runs
from weightlint.project.sources import Project

MODELS = """\
from torch import nn


def small():
    return nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2))
"""
#: Reading can tell neither the model nor the file.
SCRIPT = """\
import os
import torch
import models

model = eval("models." + os.environ["ARCH"])()
checkpoint = torch.load(os.environ["WEIGHTS"])
model.load_state_dict(checkpoint["model"], strict=False)
model(torch.ones(4))
"""
SOUND = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Linear(8, 2)).state_dict()
WRAPPED = {f"module.{key}": value for key, value in SOUND.items()}


def write(root, weights=SOUND, script=SCRIPT, models=MODELS):
    (root / "train.py").write_text(script)
    (root / "models.py").write_text(models)
    torch.save({"model": weights}, root / "last.pt")


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    root = tmp_path_factory.mktemp("学习")
    write(root)
    assert check(root).findings == ()
    command = [shutil.which("env"), "ARCH=small", "WEIGHTS=last.pt", sys.executable, "train.py"]
    assert weightlint_process("run", "--dry", "--", *command, cwd=root).status == 0
    return root


def findings(root):
    return [(finding.code, finding.line) for finding in check(root).findings]


def test_the_file_is_judged_as_it_is_now(watched):
    write(watched)
    assert findings(watched) == []
    [count] = analyze(watched / "train.py", Project((watched,))).counts
    assert (count.loaded, count.total, count.is_from_run) == (4, 4, True)
    write(watched, WRAPPED)
    assert findings(watched) == [("key-mismatch", 7)]
    assert "last `weightlint run`" in check(watched).findings[0].message


def test_it_survives_an_edit_elsewhere(watched):
    write(watched, WRAPPED, "import sys\n\n\ndef helper():\n    return 1\n\n\n" + SCRIPT + "print('done')\n")
    assert findings(watched) == [("key-mismatch", 14)]


def test_a_mistyped_key_is_found_without_another_run(watched):
    write(watched, script=SCRIPT.replace('["model"]', '["modle"]'))
    assert findings(watched) == [("unknown-key", 7)]


@pytest.mark.parametrize("change", [{"models": MODELS.replace("8", "16")}, {"script": SCRIPT.replace("ARCH", "OTHER")}])
def test_the_model_is_dropped_when_the_code_that_built_it_changes(watched, change):
    wider = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.Linear(16, 2)).state_dict()
    write(watched, wider)
    assert findings(watched) == [("shape-mismatch", 7)]
    write(watched, wider, **change)
    assert findings(watched) == []


def test_the_side_bar_leads_to_the_fit_panel_and_tells_an_outdated_row(watched):
    write(watched)
    [row] = runs.last([watched]).rows
    assert (row.label, row.description, row.line) == ("last.pt → Sequential", "4 of 4 parameters", 7)
    load = runs.seen_load(watched, row.load)
    assert fit.summary(load.source, load.target, list(load.rules), load.model).fits
    write(watched, WRAPPED)
    assert "before a change" in runs.last([watched]).rows[0].description


def test_commands_come_from_the_launches_the_readme_and_shell_scripts(tmp_path):
    for name in "src/train.py", "other.py", "scripts/go.sh", ".vscode/launch.json":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / ".vscode/launch.json").write_text('{"configurations": [{"program": "${file}", "args": ["-n", "a b"]}]}')
    readme = "```\r\n$ python other.py\r\npython gone.py\r\ncd src && python train.py --lr 1  # Fast.\r\n```\r\n"
    (tmp_path / "README.md").write_text(readme, encoding="utf-8-sig")
    (tmp_path / "scripts/go.sh").write_text("GPU=0 torchrun -m src.train \\\n    --resume last.pt > log.txt 2>&1 &\n")
    assert [(choice.line, choice.folder) for choice in runs.commands(tmp_path / "src/train.py", [tmp_path])] == [
        ("python src/train.py -n 'a b'", tmp_path),
        ("GPU=0 torchrun -m src.train --resume last.pt", tmp_path),
        ("python train.py --lr 1", tmp_path / "src"),
        ("python other.py", tmp_path),
        ("python src/train.py", tmp_path),
    ]
