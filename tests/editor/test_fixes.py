"""Each script fails for real; after any one of the quick fixes offered for it, it runs and its weights are loaded."""

import argparse
import contextlib
import runpy
import sys

import pytest
import torch

from support.editing import Editor, apply_on_disk, make_project, net_state, save, write
from weightlint.codes import GROUPS

HEAD = """\
import torch
from pathlib import Path
from safetensors.torch import load_file
from net import Net

model = Net()
"""
LOADED = "\nassert (model.body.weight == 0.25).all()\n"
ADAPTED = """\
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM
import yaml

base = AutoModelForCausalLM.from_pretrained("llama")
model = get_peft_model(base, LoraConfig(target_modules={}))
assert len(model.targeted_module_names) == 2
"""
FAULTS = {
    "missing-file": [
        'model.load_state_dict(torch.load("runs/bset.pt"))',
        'model.load_state_dict(torch.load(Path(__file__).parent / "runs" / "bset.pt"))',
        'import yaml\nmodel.load_state_dict(torch.load(yaml.safe_load(open("config.yaml"))["weights"]))',
    ],
    "wrong-loader": [
        'model.load_state_dict(load_file("runs/best.pt"))',
        'model.load_state_dict(torch.jit.load("runs/best.pt"))',
    ],
    "unknown-key": ['model.load_state_dict(torch.load("runs/wrapped.pt")["modle"])'],
    "wrapped-state-dict": [
        'model.load_state_dict(torch.load("runs/wrapped.pt"), strict=False)',
        'state = torch.load("runs/wrapped.pt")\nmodel.load_state_dict(state)',
    ],
    "key-mismatch": [
        'model.load_state_dict(torch.load("runs/parallel.pt"), strict=False)',
        'state = torch.load("runs/parallel.pt")\nif state:\n\tmodel.load_state_dict(state)',
        'model.load_state_dict(torch.load("runs/renamed.pt"), strict=False)',
    ],
    "shape-mismatch": ['model = Net(classes=5)\nmodel.load_state_dict(torch.load("runs/best.pt"))'],
    "hard-coded-device": ['model.load_state_dict(torch.load("runs/best.pt", map_location="cuda:99"))'],
    "weights-only-fails": ['model.load_state_dict(torch.load("runs/arguments.pt")["model"])'],
}
SCRIPTS = [(code, HEAD + body + LOADED) for code, bodies in FAULTS.items() for body in bodies] + [
    ("unknown-target-module", ADAPTED.format(targets))
    for targets in ('["q_proj", "v_prj"]', 'yaml.safe_load(open("config.yaml"))["targets"]')
]
CONFIG = "weights: runs/bset.pt  # the best so far\ntargets: [q_proj, v_prj]\n"


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    from transformers import LlamaConfig, LlamaForCausalLM

    root = make_project(tmp_path_factory.mktemp("fixes"))
    state = {name: torch.full_like(tensor, 0.25) for name, tensor in net_state().items()}
    save(root / "runs/best.pt", state)
    save(root / "runs/wrapped.pt", {"model": state, "epoch": 1})
    save(root / "runs/arguments.pt", {"model": state, "args": argparse.Namespace(rate=0.1)})
    save(root / "runs/parallel.pt", {f"module.{name}": tensor for name, tensor in state.items()})
    save(root / "runs/renamed.pt", {name.replace("body", "trunk"): tensor for name, tensor in state.items()})
    sizes = {"vocab_size": 8, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, **sizes)).save_pretrained(root / "llama")
    with Editor(root) as client:
        yield client


def run(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    try:
        with contextlib.chdir(script.parent):
            runpy.run_path(str(script), run_name="__main__")
    finally:
        sys.modules.pop("net", None)
        torch.serialization.clear_safe_globals()


def test_a_fix_that_another_script_would_suffer_from_is_not_preferred(tmp_path):
    root = make_project(tmp_path)
    write(root / "store.py", 'import torch\n\n\ndef read(path):\n    return torch.load(path)["state_dict"]\n')
    write(root / "sound.py", 'from store import read\n\nread("sound.pt")\n')
    write(root / "faulty.py", 'from store import read\n\nread("runs/last.pt")\n')
    save(root / "sound.pt", {"state_dict": net_state()})
    with Editor(root) as editor:
        fix = editor.actions(editor.show("faulty.py"))[0]
    assert fix["title"] == "Replace with `model` (risk: also changes the load of `sound.pt`)"
    assert not fix.get("isPreferred")


def test_every_code_about_code_has_a_case():
    unfixable = {"not-a-module"}  # Only the user knows which model to build.
    assert {code for code, _ in SCRIPTS} | unfixable == set(GROUPS["Code and configs"]) | {"weights-only-fails"}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(("code", "source"), SCRIPTS, ids=[code for code, _ in SCRIPTS])
def test_a_fixed_script_runs(editor, monkeypatch, code, source, line_end):
    texts = {"config.yaml": CONFIG, "run.py": source}
    script = editor.roots[0] / "run.py"

    def start_again():
        for name, text in texts.items():
            write(editor.roots[0] / name, text.replace("\n", line_end).encode())

    def offered():
        """By the code of the finding, wherever it stands."""
        uris = [editor.show(name) for name in texts]
        actions = [action for uri in uris for action in editor.actions(uri) if "diagnostics" in action]
        return [
            (action["diagnostics"][0]["code"], action) for action in actions if action["diagnostics"][0]["severity"] < 3
        ]

    start_again()
    with pytest.raises(Exception):  # noqa: B017
        run(script, monkeypatch)
    fixes = [action for found, action in offered() if found == code and not action["title"].startswith("Ignore")]
    assert fixes
    for fix in fixes:
        start_again()
        apply_on_disk(fix)
        run(script, monkeypatch)
        assert offered() == [], fix["title"]
