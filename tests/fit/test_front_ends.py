"""`fit`, its panel, `check`, a watched run and `load_weights` give one explanation of each misfit."""

import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from safetensors.torch import load_file

from support.command import weightlint, weightlint_process
from support.inputs import generated
from weightlint.code.analysis import analyze
from weightlint.ide.panels import fit as panel
from weightlint.project.sources import Project
from weightlint.torch import LoadError, load_weights

HEADER = """\
import torch
from safetensors.torch import load_file
from torch import nn
"""
RUN_EACH = """\
import contextlib, runpy
for script in {scripts}:
    with contextlib.suppress(RuntimeError):
        runpy.run_path(script)
"""
#: Sources beside the shared ones, all for `plain.safetensors`.
MORE = ("two-models.pt", "deep.pt", "transposed.pt")


class Case(NamedTuple):
    source: str
    target: str
    is_adapter: bool

    @property
    def script(self):
        return f"{self.source}-into-{self.target}.py".replace("-", "_")


def model_source(folder, case):
    """Lines that build the target as `model`."""
    if (folder / case.target).is_dir():
        return [
            "from peft import PeftModel",
            "from transformers import AutoConfig, AutoModelForCausalLM",
            f'model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained("{case.target}"))',
        ]
    lines = ["model = nn.Module()"]
    modules = set()
    for name, tensor in load_file(folder / case.target).items():
        *path, leaf = name.split(".")
        owner = "model"
        for part in path:
            child = f'getattr({owner}, "{part}")'
            if child not in modules:
                modules.add(child)
                lines.append(f'{owner}.add_module("{part}", nn.Module())')
            owner = child
        lines.append(f'{owner}.register_buffer("{leaf}", torch.zeros({tuple(tensor.shape)}))')
        if tensor.is_floating_point():
            lines[-1] = f"{owner}.{leaf} = nn.Parameter(torch.zeros({tuple(tensor.shape)}))"
    return lines


def load_source(case):
    if case.is_adapter:
        return f'PeftModel.from_pretrained(model, "{case.source}")'
    reader = "load_file" if case.source.endswith(".safetensors") else "torch.load"
    return f'model.load_state_dict({reader}("{case.source}"))'


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A folder with a script for each pair, whose last line loads the source into the target."""
    shared = generated("loading")
    folder = shutil.copytree(shared / "fit", tmp_path_factory.mktemp("front-ends") / "fit")
    state = load_file(folder / "plain.safetensors")
    oblong = next(name for name, tensor in state.items() if tensor.ndim == 2 and tensor.shape[0] != tensor.shape[1])
    torch.save({"model": state, "teacher": load_file(folder / "plain.safetensors")}, folder / "two-models.pt")
    torch.save({"train": {"model": state, "step": 3}, "epoch": 1}, folder / "deep.pt")
    torch.save(state | {oblong: state[oblong].T.contiguous()}, folder / "transposed.pt")

    cases = [Case(source, "plain.safetensors", False) for source in MORE]
    for pair in json.loads((shared / "expected.json").read_text())["fit"]:
        cases.append(Case(pair["source"], pair["target"], (folder / pair["source"] / "adapter_config.json").exists()))
    for case in cases:
        (folder / case.script).write_text(HEADER + "\n".join([*model_source(folder, case), load_source(case)]) + "\n")
    return folder, cases


def fit_causes(folder, case):
    findings = weightlint("fit", case.source, case.target, "--json", cwd=folder).json["findings"]
    return [finding for finding in findings if finding["severity"] == "error"]


def problems_in(folder, case):
    problems = analyze(folder / case.script, Project((folder,))).problems
    return [problem for problem in problems if problem.severity != "info"]


def test_the_panel_has_the_findings_of_the_command(workspace):
    folder, cases = workspace
    for case in cases:
        findings = panel.summary(folder / case.source, folder / case.target, []).findings
        shown = [finding.message for finding in findings if finding.severity == "error"]
        assert shown == [cause["message"] for cause in fit_causes(folder, case)], case


def test_a_load_in_code_has_the_causes_that_fit_gives(workspace):
    folder, cases = workspace
    for case in cases:
        causes, problems = fit_causes(folder, case), problems_in(folder, case)
        if not causes:
            # `fit` lets a tied name be missing, and says in a note that a strict load does not.
            notes = weightlint("fit", case.source, case.target, "--json", cwd=folder).json["findings"]
            assert len(problems) == len(notes), case
            for problem, note in zip(problems, notes, strict=True):
                assert note["message"] in problem.message, case
            continue
        assert len(problems) == 1, case
        assert problems[0].code in (causes[0]["code"], "unknown-target-module"), case
        for cause in causes:
            assert cause["message"] in problems[0].message, case


def test_load_weights_raises_with_the_causes_that_fit_gives(workspace, monkeypatch):
    folder, cases = workspace
    monkeypatch.chdir(folder)
    for case in cases:
        if case.is_adapter:
            continue
        names = {}
        exec(HEADER + "\n".join(model_source(folder, case)), names)
        causes = fit_causes(folder, case)
        if not causes:
            load_weights(names["model"], case.source)
            continue
        with pytest.raises(LoadError) as raised:
            load_weights(names["model"], case.source)
        for cause in causes:
            assert cause["message"] in str(raised.value), case


def test_a_watched_run_has_the_root_cause_that_fit_gives(workspace):
    """Against files alone, which spares the run an import of transformers."""
    folder, cases = workspace
    # A program that catches the error and goes on without one layer may mean to, so a run only counts those.
    one_layer_left = ("headless.safetensors", "transposed.pt")
    cases = [case for case in cases if (folder / case.target).is_file() and case.source not in one_layer_left]
    (folder / "all.py").write_text(RUN_EACH.format(scripts=[case.script for case in cases]))
    weightlint_process("run", "--report", "report.json", "--", sys.executable, "all.py", cwd=folder)
    findings = json.loads((folder / "report.json").read_text())["findings"]
    by_script = {Path(finding["path"]).name: finding for finding in findings}
    for case in cases:
        causes = fit_causes(folder, case)
        assert bool(causes) == (case.script in by_script), case
        if causes:
            assert by_script[case.script]["code"] == causes[0]["code"], case
            assert causes[0]["message"] in by_script[case.script]["message"], case


@pytest.mark.parametrize(
    ("source", "titles"),
    [("two-models.pt", ["Load `model`", "Load `teacher`"]), ("deep.pt", ["Load `train.model`"]), ("transposed.pt", [])],
)
def test_the_quick_fixes_are_the_repairs_that_fit_gives(workspace, source, titles):
    folder, _ = workspace
    [problem] = problems_in(folder, Case(source, "plain.safetensors", False))
    assert [fix.title for fix in problem.fixes] == titles
    assert all(bool(fix.risk) == (len(titles) > 1) for fix in problem.fixes)
