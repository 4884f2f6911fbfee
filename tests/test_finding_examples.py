"""Each example in docs/findings.md gives its finding, and its fix takes the finding away."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomllib

from support.command import weightlint
from support.inputs import ROOT
from weightlint.codes import CODES

EXAMPLES = tomllib.loads((ROOT / "examples" / "findings.toml").read_text(encoding="utf-8"))
WATCHED = [code for code, example in EXAMPLES.items() if example.get("command", "").startswith("run ")]
DIRECT = [code for code, example in EXAMPLES.items() if "untested" not in example and code not in WATCHED]
#: What the page says that its examples leave out.
PRELUDE = """\
import argparse, json, os, shutil, torch
from pathlib import Path
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

model = AutoModelForCausalLM.from_pretrained("base")
tokenizer = AutoTokenizer.from_pretrained("tokenizer")
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "workspace"
    subprocess.run([sys.executable, ROOT / "examples" / "make_workspace.py", folder], check=True)
    return folder


def merge_json(path, fields):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | fields))


def findings_with(example, side):
    """Carries out one side of the example in the working directory."""
    text, file = example[side], Path(example.get("file", ""))
    is_shell = example.get("language") == "sh"
    names = {"merge_json": merge_json}
    if "setup" in example or not (is_shell or file.name):
        exec(PRELUDE + example.get("setup", ""), names)
    if is_shell:
        *earlier, command = filter(None, (shlex.split(line, comments=True)[1:] for line in text.splitlines()))
        for arguments in earlier:
            assert weightlint(*arguments).status == 0
        return weightlint(*command, "--json").json["findings"]
    if not file.name:
        exec(text, names)
    elif file.suffix == ".py":
        file.write_text(PRELUDE + text)
        if side == "after":
            exec(PRELUDE + text, names)
    elif file.suffix == ".json" and file.exists():
        merge_json(file, json.loads(text))
    else:
        file.write_text(text)
    return weightlint(*shlex.split(example["command"]), "--json").json["findings"]


def test_every_code_has_an_example():
    assert EXAMPLES.keys() == CODES.keys(), "Add it to examples/findings.toml"


@pytest.mark.parametrize("code", DIRECT)
def test_an_example_gives_its_finding_and_its_fix_does_not(code, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(workspace, tmp_path / "before"))
    assert code in [finding["code"] for finding in findings_with(EXAMPLES[code], "before")]
    if "after" in EXAMPLES[code]:
        monkeypatch.chdir(shutil.copytree(workspace, tmp_path / "after"))
        findings = findings_with(EXAMPLES[code], "after")
        assert [finding for finding in findings if finding["code"] == code or finding["severity"] == "error"] == []


def test_the_examples_of_runs(tmp_path, monkeypatch):
    """All in one run, since each run imports torch."""
    monkeypatch.chdir(tmp_path)
    lines = ["import runpy"]
    for code in WATCHED:
        exec(f"import torch\n{EXAMPLES[code]['setup']}", {})
        for side in ("after", "before"):
            Path(f"{code}-{side}.py").write_text(f"import torch\n{EXAMPLES[code][side]}")
            lines.append(f"runpy.run_path('{code}-{side}.py')")
    Path("all.py").write_text("\n".join(lines))
    assert weightlint("run", "--report", "report.json", "--", sys.executable, "all.py").status == 0
    findings = json.loads(Path("report.json").read_text())["findings"]
    places = sorted((finding["code"], Path(finding["path"]).name) for finding in findings)
    assert places == [(code, f"{code}-before.py") for code in sorted(WATCHED)]
