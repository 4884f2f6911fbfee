"""`weightlint run` without `--dry`: the command behaves as it would alone."""

import json
import os
import subprocess
import sys
import textwrap

import pytest
import torch

from support.command import weightlint_process

TRAINING = """
    import sys
    import torch
    from torch.utils._python_dispatch import _get_current_dispatch_mode_stack as modes

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Linear(8, 2))
    model.load_state_dict(torch.load(sys.argv[1]), strict=False)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(3):
        loss = model(torch.randn(5, 4)).square().sum()
        loss.backward()
        optimizer.step()
        print(loss.item().hex(), modes(), torch.nn.Module.__call__.__code__.co_name)
    print(getattr(sys, "greeting", None), sys.path[1:])
    sys.exit(7)
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "训练 project"
    (folder / "site").mkdir(parents=True)
    (folder / "site" / "sitecustomize.py").write_text("import sys\nsys.greeting = 'theirs'\n")
    (folder / "train.py").write_text(textwrap.dedent(TRAINING))
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Linear(8, 2))
    torch.save(model.state_dict(), folder / "sound.pt")
    torch.save(torch.nn.DataParallel(model).state_dict(), folder / "wrapped.pt")
    return folder


def test_a_watched_run_gives_the_same_output_and_leaves_nothing_in_its_steps(project):
    command = [sys.executable, "train.py", "sound.pt"]
    options = {"cwd": project, "env": os.environ | {"PYTHONPATH": str(project / "site")}}
    alone = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    watched = weightlint_process("run", "--", *command, **options)
    assert "theirs" in alone.stdout
    assert (watched.status, watched.out) == (alone.returncode, alone.stdout)
    assert watched.err == "weightlint: sound.pt → Sequential: 4 of 4 parameters\n"


def test_a_model_whose_first_use_is_a_trace_is_judged(project):
    traced = "import warnings; warnings.simplefilter('ignore'); torch.jit.trace(model.eval(), torch.ones(4)); exit()"
    (project / "train.py").write_text(textwrap.dedent(TRAINING).replace("optimizer = ", f"{traced}; optimizer = "))
    outcome = weightlint_process("run", "--", sys.executable, "train.py", "sound.pt", cwd=project)
    assert outcome.err == "weightlint: sound.pt → Sequential: 4 of 4 parameters\n"


@pytest.mark.parametrize(
    ("folder", "shown"), [("snapshots/best", "snapshots/best"), ("models--acme--tiny/snapshots/abc", "tiny")]
)
def test_only_a_file_in_the_hubs_cache_goes_by_its_models_name(project, folder, shown):
    (project / folder).mkdir(parents=True)
    (project / "sound.pt").rename(project / folder / "sound.pt")
    outcome = weightlint_process("run", "--", sys.executable, "train.py", f"{folder}/sound.pt", cwd=project)
    assert outcome.err.replace("\\", "/") == f"weightlint: {shown}/sound.pt → Sequential: 4 of 4 parameters\n"


def test_ranks_report_once(project):
    (project / "train.py").write_text(textwrap.dedent(TRAINING).replace("sys.exit(7)", ""))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", "train.py", "wrapped.pt"]
    outcome = weightlint_process("run", "--report", "report.json", "--", *command, cwd=project)
    report = json.loads((project / "report.json").read_text())
    assert outcome.status == 0
    assert outcome.err.count("train.py:8: error[key-mismatch]") == 1
    assert [(load["line"], load["loaded"], load["total"]) for load in report["loads"]] == [(8, 0, 4)]


def test_the_watcher_steps_aside_on_an_error_of_its_own(project):
    program = """
        import torch

        class Secretive(torch.nn.Linear):
            def named_parameters(self, *arguments, **options):
                raise RuntimeError("not for you")

        model = Secretive(4, 8)
        for _ in range(2):
            model.load_state_dict(torch.load("sound.pt"), strict=False)
        print(model(torch.zeros(4)).shape)
    """
    outcome = weightlint_process("run", "--", sys.executable, "-c", textwrap.dedent(program), cwd=project)
    assert (outcome.status, outcome.out) == (0, "torch.Size([8])\n")
    assert outcome.err.count("warning[not-watched]") == 1


@pytest.mark.parametrize("arguments", [[], ["--", "no-such-program"], ["--report", "absent/r.json", "--", "python"]])
def test_a_wrong_call_runs_nothing(arguments, tmp_path):
    outcome = weightlint_process("run", *arguments, cwd=tmp_path)
    assert outcome.status == 2
    assert outcome.err.count("\n") == 1
