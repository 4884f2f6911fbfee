"""Completion, hover, hints and actions from the real server process."""

import pytest
import torch

from support.editing import Editor, edited, make_project, save, write
from support.inputs import generated

HEAD = """\
import sys
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from net import Net

ckpt = torch.load("runs/last.pt")
"""
CONFIG = "folder: runs\nweights: ${folder}/last.pt\n"


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("assists"))
    save(root / "odd.pt", {'say "hi"\n': 1, "`**x**`<b>": torch.ones(1)})
    save(root / "wide.safetensors", {f"layer{n}.weight": torch.ones(1) for n in range(1000)})
    write(root / "config.yaml", CONFIG)
    write(
        root / "train.py",
        'import torch\nfrom omegaconf import OmegaConf\ntorch.load(OmegaConf.load("config.yaml").weights)\n',
    )
    with Editor(root) as client:
        yield client


@pytest.mark.parametrize("typed", ['ckpt["‸', 'ckpt["‸"]', "print(ckpt['mo‸)", "ckpt[‸]", 'ckpt.get("‸")'])
def test_keys_are_completed_however_far_the_line_is_typed(editor, typed):
    items = editor.complete("run.py", f"{HEAD}{typed}\nprint(1)\n")
    assert {label: item["detail"] for label, item in items.items()} == {
        "model": "dict · 4 tensors · fp32",
        "epoch": "int 3",
    }


@pytest.mark.parametrize(
    "typed", ['ckpt["model"]["‸', 'with safe_open("net.safetensors", "pt") as f:\n    f.get_tensor("‸']
)
def test_a_tensor_is_offered_with_dtype_and_shape(editor, typed):
    assert editor.complete("run.py", HEAD + typed)["head.weight"]["detail"] == "float32 [3, 8]"


def test_keys_are_completed_where_it_takes_the_model_to_know_them(editor):
    own = "own = Net().state_dict()\nstate = {k: v for k, v in ckpt['model'].items() if k in own and 'head' in k}"
    items = editor.complete("run.py", f'{HEAD}from net import Net\n{own}\nstate["he‸"]')
    assert list(items) == ["head.weight", "head.bias"]


def test_an_accepted_key_is_a_valid_literal(editor):
    line = "torch.load('odd.pt')[\"s‸ay\"]"
    item = next(iter(editor.complete("run.py", HEAD + line).values()))
    assert edited(HEAD + line.replace("‸", ""), [item["textEdit"]]).endswith(r'["say \"hi\"\n"]')


def test_a_long_list_is_narrowed_by_what_is_typed(editor):
    assert list(editor.complete("run.py", HEAD + 'load_file("wide.safetensors")["r987‸"]')) == ["layer987.weight"]


def test_paths_are_those_that_the_loader_reads(editor):
    assert set(editor.complete("run.py", HEAD + 'torch.load("‸')) == {"odd.pt", "runs/ddp.pt", "runs/last.pt"}
    assert set(editor.complete("run.py", HEAD + 'load_file("‸")')) == {"net.safetensors", "wide.safetensors"}
    assert editor.complete("run.py", HEAD + 'print("‸")') == {}


def test_module_names_are_completed_in_code_and_in_a_config():
    root = generated("loading") / "code/target-typo-in-yaml"
    with Editor(root) as editor:
        editor.show("tune.yaml")
        editor.diagnostics("tune.yaml", bool)  # Its closed caller has been found.
        in_config = editor.complete("tune.yaml", "base_model: llama\ntarget_modules:\n  - v_‸\n")
        script = (root / "run.py").read_text().replace("list(config.target_modules)", '["‸"]')
        for items in (in_config, editor.complete("run.py", script)):
            assert items["v_proj"]["detail"] == "2 modules"
            assert "model.layers.1.mlp.up_proj" in items


def test_hover_shows_a_subtree_or_a_tensor(editor):
    assert editor.hover("run.py", HEAD + "ck‸pt").splitlines() == [
        "`dict · 4 tensors · fp32` · 67 values from `last.pt`",
        "",
        "- `model` dict · 4 tensors · fp32",
        "- `epoch` int 3",
    ]
    assert "`body.bias` float32 \\[8\\]" in editor.hover("run.py", HEAD + 'ckpt["mo‸del"]')
    assert editor.hover("run.py", HEAD + 'ckpt["model"]["head.‸weight"]').startswith("`float32 [3, 8]` · 24 values")
    assert editor.hover("run.py", HEAD + "pri‸nt(ckpt)") is None


def test_a_key_stays_text_in_a_hover(editor):
    assert "- `` `**x**`<b> `` float32" in editor.hover("run.py", HEAD + 'od‸d = torch.load("odd.pt")')


def test_hover_on_a_computed_path_shows_the_card_of_its_file(editor):
    card = editor.hover("run.py", '"runs/la‸st.pt"')
    script = HEAD + 'name = "last"\npath = f"runs/{name}.pt"\ntorch.load(path)\n'
    assert editor.hover("run.py", script.replace("(path)", "(pa‸th)")) == card
    assert editor.hover("run.py", script.replace('f"runs', 'f"ru‸ns')) == card
    assert editor.hover("config.yaml", CONFIG.replace("${fo", "${f‸o")) == card


def test_hints_count_tensors_and_each_sort_has_a_switch(editor):
    uri = editor.open("run.py", HEAD + 'Net().load_state_dict(torch.load("runs/ddp.pt"), strict=False)\n')

    def labels(**switches):
        editor.notify("workspace/didChangeConfiguration", {"settings": {"weightlint": {"inlayHints": switches}}})
        return [hint["label"] for hint in editor.hints(uri)]

    assert labels(loads=False) == ["loads 0 of 4"]
    assert labels(stateDicts=False) == ["4 tensors · fp32"] * 2
    assert labels() == ["4 tensors · fp32", "4 tensors · fp32", "loads 0 of 4"]


def test_binding_offers_first_the_file_with_the_keys_that_the_code_uses(editor):
    script = 'import sys, torch\r\nif sys.argv:\r\n    c = torch.load(sys.argv[1])\r\n    c["epoch"], c["modle"]\r\n'
    uri = editor.open("bind.py", script)
    best = editor.actions(uri)[0]
    assert best["title"] == "Bind this load to a file: runs/last.pt (has 1 of 2 keys used)"
    bound = edited(script, best["edit"]["changes"][uri])
    assert "\r\n    # weightlint: path=runs/last.pt\r\n    c = " in bound
    editor.open("bind.py", bound)
    assert [each["code"] for each in editor.diagnostics("bind.py")] == ["unknown-key"]
    assert not any("Bind" in action["title"] for action in editor.actions(uri))


def test_each_finding_on_a_line_can_be_ignored(editor):
    script = 'import torch\ntorch.load("runs/last.pt", map_location="cuda")["modle"]  # noqa\n'
    uri = editor.open("ignored.py", script)
    for remaining in (2, 1):
        found = editor.diagnostics("ignored.py")
        assert len(found) == remaining
        script = edited(script, editor.actions(uri, found[0]["range"])[-1]["edit"]["changes"][uri])
        editor.open("ignored.py", script)
    assert editor.diagnostics("ignored.py") == []
    assert script.endswith("# noqa  # weightlint: ignore[hard-coded-device, unknown-key]\n")


@pytest.mark.parametrize(
    ("name", "line", "word"), [("net.py", 5, "self"), ("net.py", 3, "Net"), ("use.py", 1, "Model")]
)
def test_the_model_under_the_cursor_is_found_in_its_own_file(editor, name, line, word):
    write(editor.roots[0] / "use.py", "from net import Net as Model\nModel()\n")
    params = {"uri": editor.uri(name), "line": line, "word": word, "roots": []}
    assert editor.request("weightlint/code/definition", params) == {"uri": editor.uri("net.py"), "name": "Net"}


def test_a_call_of_a_helper_shows_what_it_loads_or_why_it_fails(editor):
    write(editor.roots[0] / "store.py", 'import torch\n\n\ndef read(path):\n    return torch.load(path)["model"]\n')
    uri = editor.open("caller.py", 'from store import read\n\na = read("runs/last.pt")\nb = read("runs/ddp.pt")\n')
    good, bad = editor.hints(uri)
    assert (good["label"], bad["label"]) == ("4 tensors · fp32", "⚠ unknown-key in store.py")
    at_call = editor.actions(uri, {"start": bad["position"], "end": bad["position"]})
    assert list(at_call[-1]["edit"]["changes"]) == [uri]
