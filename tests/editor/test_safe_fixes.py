"""Awkward scripts, each with one fault. After a preferred fix the script runs, and every model has its own weights.

A file's tensors all hold one number, by which the scripts' assertions tell which file a model was given.
"""

import argparse
import ast
import contextlib
import runpy
import sys

import pytest
import torch
from safetensors.torch import save_file

from support.editing import NET, net_state, save, write
from weightlint.code.editing.edits import applied
from weightlint.ide.code.actions import actions
from weightlint.ide.code.context import DocumentContext, EditorState, shown_problems
from weightlint.project import notebook

HEAD = """\
import io, torch, yaml
from functools import partial
from pathlib import Path
from safetensors.torch import load_file, load_model
from net import Net

a, b = Net(), Net()
holds = lambda model, number: bool((model.body.weight == number).all())
"""
ONE = "\nassert holds(a, 1)\n"
BOTH = "\nassert holds(a, 1) and holds(b, 2)\n"
CONFIG = 'weights: &w runs/bset.pt\nrun: runs/exp\nclasses: 0x5\nnotes: ${run}/notes.txt\nlong: "runs/\\\n  bset.pt"\n'
READ_CONFIG = 'config = yaml.safe_load(open("config.yaml"))\n'

#: A safe fix exists for each of these, and must be preferred.
FIXABLE = {
    "key in an f-string": 'c = torch.load("wrapped.pt")\nassert f"{c[\'epohc\']}" == "7"',
    "deeper key in an f-string": 'c = torch.load("wrapped.pt")\nassert f"{c[\'rate\']}" == "0.5"',
    "device in an f-string": "print(f\"{a.load_state_dict(torch.load('runs/best.pt', map_location='cuda:9'))}\")" + ONE,
    "wrapped in an f-string": 'c = torch.load("wrapped.pt")\nprint(f"{a.load_state_dict(c)}")' + ONE,
    "prefix in an f-string": 'c = torch.load("ddp.pt")\nprint(f"é {a.load_state_dict(c)}")' + ONE,
    "path in an f-string": 'bset = "runs/"\na.load_state_dict(torch.load(f"{bset}bset" + ".pt"))' + ONE,
    "comprehension": '[a.load_state_dict(torch.load(path)) for path in ["ddp.pt"]]' + ONE,
    "walrus before": '(c := torch.load("ddp.pt")) and a.load_state_dict(c)' + ONE,
    "walrus inside": 'a.load_state_dict(c := torch.load("ddp.pt"))\nassert "module.head.bias" in c' + ONE,
    "lambda": 'load = lambda path: a.load_state_dict(torch.load(path))\nload("ddp.pt")' + ONE,
    "one-line if": 'if a: a.load_state_dict(torch.load("ddp.pt"))' + ONE,
    "semicolons": 'c = torch.load("ddp.pt"); a.load_state_dict(c); assert holds(a, 1)',
    "header": 'if a.load_state_dict(torch.load("ddp.pt")):\n\tpass' + ONE,
    "tabs": 'def main():\n\ta.load_state_dict(torch.load("ddp.pt"))\nmain()' + ONE,
    "broken argument": 'a.load_state_dict(\n    torch.load("ddp.pt")\n    .copy(),  # (all)\n)' + ONE,
    "backslash": 'result = \\\n    a.load_state_dict(torch.load("ddp.pt")) \\\n    or 0' + ONE,
    "long string": 'a.load_state_dict(torch.load("ddp.pt")); text = """one\ntwo"""\nassert text == "one\\ntwo"' + ONE,
    "within a long string": 'c = torch.load("wrapped.pt")\ntext = "%s" % ("""\n""" + str(c["epohc"]) + """\n""")\n'
    'assert text == "\\n7\\n"',
    "non-ASCII": '模型 = "😀"; a.load_state_dict(torch.load("runs/bset.pt"))' + ONE,
    "hexadecimal": 'a = Net(0x5)\na.load_state_dict(torch.load("wide.pt"))' + ONE,
    "underscore": 'a = Net(1_0)\na.load_state_dict(torch.load("wide.pt"))' + ONE,
    "hexadecimal in YAML": READ_CONFIG + 'a = Net(config["classes"])\na.load_state_dict(torch.load("wide.pt"))' + ONE,
    "YAML anchor": READ_CONFIG + 'a.load_state_dict(torch.load(config["weights"]))' + ONE,
    "torch.device": 'a.load_state_dict(torch.load("safe.bin", map_location=torch.device("cpu")))' + ONE,
    "device variable": 'device = torch.device("cpu")\na.load_state_dict(torch.load("safe.bin", device))' + ONE,
    "device lambda": 'a.load_state_dict(torch.load("safe.bin", map_location=lambda storage, _: storage))' + ONE,
    "device None": 'a.load_state_dict(torch.load("safe.bin", map_location=None, weights_only=True))' + ONE,
    "open file": 'with open("safe.bin", "rb") as file:\n    a.load_state_dict(torch.load(file))' + ONE,
    "opened in place": 'a.load_state_dict(torch.load(open("safe.bin", "rb")))' + ONE,
    "load_model": 'missing, unused = load_model(a, "runs/best.pt", False, "cpu")' + ONE,
    "load_model's keys": 'load_model(a, "ddp.safetensors")' + ONE,
    "options": 'options = {"weights_only": True}\na.load_state_dict(torch.load("args.pt", **options)["model"])' + ONE,
    "shadowed module": 'argparse = 1\na.load_state_dict(torch.load("args.pt")["model"])\nassert argparse == 1' + ONE,
    "long string in a block": 'c, text = torch.load("args.pt"), "one\\\ntwo"\nassert text == "onetwo"',
    "shared key": 'KEY = "model_"\na.load_state_dict(torch.load("wrapped.pt")[KEY])\n'
    'b.load_state_dict(torch.load("both.pt")[KEY])' + BOTH,
    "key of a dict too": 'KEY = "modle"\na.load_state_dict(torch.load("wrapped.pt")[KEY])\n{"modle": 1}[KEY]' + ONE,
    "shared name": 'NAME = "bst.pt"\na.load_state_dict(torch.load("runs/" + NAME))\n'
    'b.load_state_dict(torch.load("other/" + NAME))' + BOTH,
    "shared folder": 'RUN = "runs/exp"\na.load_state_dict(torch.load(f"{RUN}/only.pt"))\n'
    'Path(RUN, "notes.txt").read_text()' + ONE,
    "shared config value": READ_CONFIG + 'a.load_state_dict(torch.load(config["run"] + "/only.pt"))\n'
    'Path(config["run"], "notes.txt").read_text()' + ONE,
    "printed constant": 'PATH = "runs/bset.pt"\nprint(PATH)\na.load_state_dict(torch.load(PATH))' + ONE,
    "one of a list": 'for model, path in ((a, "runs/bset.pt"), (b, "two.pt")):\n'
    "    model.load_state_dict(torch.load(path))" + BOTH,
    "helper that all need": 'def load(model, path):\n    model.load_state_dict(torch.load(path))\nload(a, "ddp.pt")\n'
    'load(b, "ddp2.pt")' + BOTH,
}
#: The obvious fix breaks each of these.
TREACHEROUS = {
    "shared helper": 'def load(model, path):\n    model.load_state_dict(torch.load(path))\nload(b, "two.pt")\n'
    'load(a, "wrapped.pt")' + BOTH,
    "helper's key": 'def read(path):\n    return torch.load(path)["model_"]\nb.load_state_dict(read("both.pt"))\n'
    'a.load_state_dict(read("wrapped.pt"))' + BOTH,
    "helper's loader": 'def read(path):\n    return load_file(path)\nb.load_state_dict(read("two.safetensors"))\n'
    'a.load_state_dict(read("runs/best.pt"))' + BOTH,
    "helper with an unknown file": "def load(model, path):\n    model.load_state_dict(torch.load(path))\n"
    'load(b, eval("\'two.pt\'"))\nload(a, "wrapped.pt")' + BOTH,
    "shared loop": 'for model, path in ((b, "two.pt"), (a, "wrapped.pt")):\n'
    "    model.load_state_dict(torch.load(path))" + BOTH,
    "shared size": 'N = 3\na, b = Net(N), Net(N)\nb.load_state_dict(torch.load("two.pt"))\n'
    'a.load_state_dict(torch.load("wide.pt"))' + BOTH,
    "size of a tensor": 'N = 3\na = Net(N)\na.load_state_dict(torch.load("wide.pt"))\ntorch.ones(N) + torch.ones(3)',
    "shared default": 'b.load_state_dict(torch.load("two.pt"))\na.load_state_dict(torch.load("wide.pt"))' + BOTH,
    "default of an unloaded model": 'a.load_state_dict(torch.load("wide.pt"))\nassert b.head.out_features == 3',
    "default key": 'def read(path, key="model_"):\n    return torch.load(path)[key]\n'
    'b.load_state_dict(read("both.pt"))\na.load_state_dict(read("wrapped.pt"))' + BOTH,
    "buffer": 'a.load_state_dict(torch.load(io.BytesIO(Path("safe.bin").read_bytes())))' + ONE,
    "arrays": 'import safetensors.numpy\nsafetensors.numpy.load_file("runs/best.pt")["head.bias"].astype("float16")',
    "module": 'torch.jit.load("runs/best.pt").eval()',
    "generator": 'states = (torch.load(path) for path in ["args.pt"])\nlist(states)',
    "options on one line": 'options = {"weights_only": True}\nif a: torch.load("args.pt", **options, mmap=False)',
    "partial": 'load = partial(torch.load, weights_only=True)\nif a: load("args.pt")',
    "helper that is given no file": "def load(model, state):\n    model.load_state_dict(state)\n"
    'load(b, b.state_dict())\nload(a, torch.load("wrapped.pt"))',
    "helper that is given a dict": 'get = lambda c: c["modle"]\nget({"modle": 1})\nget(torch.load("wrapped.pt"))',
    "helper's device": "def read(path, device):\n    return torch.load(path, map_location=device)\n"
    'assert read("two.pt", "meta")["head.bias"].is_meta\na.load_state_dict(read("runs/best.pt", "cuda:9"))',
    "size in a loop": 'a, b = [Net(3) for _ in range(2)]\na.load_state_dict(torch.load("wide.pt"))\n'
    "assert b.head.out_features == 3",
    "later import": 'def f():\n    torch.load("args.pt")\n    import argparse\nf()',
    "path over two lines": READ_CONFIG + 'a.load_state_dict(torch.load(config["long"]))' + ONE,
}


def filled(number, prefix=""):
    return {name: torch.full_like(tensor, number) for name, tensor in net_state(prefix).items()}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("awkward")
    one, two = filled(1), filled(2)
    contents = {
        "runs/best.pt": one,
        "runs/exp1/only.pt": one,
        "other/bst.pt": two,
        "other/best.pt": filled(3),
        "two.pt": two,
        "two.safetensors": two,
        "ddp.pt": filled(1, "module."),
        "ddp.safetensors": filled(1, "module."),
        "ddp2.pt": filled(2, "module."),
        "wide.pt": one | {"head.weight": torch.ones(16, 8), "head.bias": torch.ones(16)},
        "wrapped.pt": {"model": one, "epoch": 7, "settings": {"rate": 0.5}},
        "both.pt": {"model_": two, "model": filled(3)},
        "args.pt": {"model": one, "args": argparse.Namespace(rate=0.1)},
    }
    for name, content in contents.items():
        save(root / name, content)
    save_file(one, root / "safe.bin")
    write(root / "runs/exp/notes.txt", "")
    return root


def context_of(root, texts, name="run.py", neighbors=()):
    buffers = tuple((str(root / file), text) for file, text in texts.items())
    path = str(root / name)
    return DocumentContext(EditorState((root,), buffers), path, (path,), tuple(str(root / file) for file in neighbors))


def offered(context):
    return actions(context, 0, len(context.text))[0]


def after(action, root, texts):
    changed = {}
    for name, text in texts.items():
        changed[name] = applied(text, [edit for edit in action.fix.edits if edit.span.path == str(root / name)])
    return changed


def run(root, texts):
    for name, text in texts.items():
        write(root / name, text.encode())
    # Not by an import, whose cached bytecode would outlive an edit within the same second.
    sys.modules["net"] = module = type(sys)("net")
    try:
        exec(texts["net.py"], vars(module))
        with contextlib.chdir(root):
            runpy.run_path("run.py", run_name="__main__")
    finally:
        del sys.modules["net"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("name", [*FIXABLE, *TREACHEROUS])
def test_a_preferred_fix_is_safe(root, name, line_end):
    texts = {"run.py": HEAD + (FIXABLE | TREACHEROUS)[name], "net.py": NET, "config.yaml": CONFIG}
    texts = {file: text.replace("\n", line_end) for file, text in texts.items()}
    with pytest.raises(Exception):  # noqa: B017
        run(root, texts)
    choices = [action for action in offered(context_of(root, texts)) if action.problem]
    assert any(action.title.startswith("Ignore") for action in choices)
    assert name in TREACHEROUS or any(action.is_preferred for action in choices)
    for action in choices:
        changed = after(action, root, texts)
        compile(changed["run.py"], action.title, "exec")
        assert line_end == "\n" or "\n" not in changed["run.py"].replace("\r\n", "")
        if action.title.startswith("Ignore"):
            assert ast.dump(ast.parse(changed["run.py"])) == ast.dump(ast.parse(texts["run.py"]))
            assert shown_problems(context_of(root, changed).analyses()) == []
        elif "(risk: " not in action.title or action.title.startswith("Trust"):
            run(root, changed)
        else:
            assert not action.is_preferred


def test_a_fix_in_a_helper_is_tried_on_its_other_callers(root):
    texts = {
        "run.py": 'from store import read\nread("wrapped.pt")\n',
        "other.py": 'from store import read\nread("both.pt")\n',
        "store.py": 'import torch\n\n\ndef read(path):\n    return torch.load(path)["model_"]\n',
    }
    for name, text in texts.items():
        write(root / name, text)
    assert offered(context_of(root, texts))[0].is_preferred
    shared = offered(context_of(root, texts, neighbors=["other.py"]))[0]
    assert shared.title == "Replace with `model` (risk: also changes the load of `both.pt`)"
    assert not shared.is_preferred


@pytest.mark.parametrize("last", ["!ls\nstate = torch.load('safe.bin')", "%time state = torch.load('safe.bin')"])
def test_a_fix_stays_in_its_cell(root, last):
    joined = notebook.join(["%matplotlib inline\nimport torch", last])
    fix = offered(context_of(root, {"run.ipynb": joined.text}, "run.ipynb"))[0]
    assert fix.is_preferred
    start = joined.starts[1]
    assert all(edit.span.start >= start for edit in fix.fix.edits)
    cell = applied(joined.text[:start] + last, fix.fix.edits)[start:]
    namespace = {"torch": torch}
    with contextlib.chdir(root):
        exec(cell.replace("!ls", "").replace("%time ", ""), namespace)
    assert (namespace["state"]["head.bias"] == 1).all()


@pytest.mark.parametrize("load", ["torch.load(input())", 'torch.load(input())["model"]'])
def test_the_first_binding_loads_the_model(root, load):
    texts = {"run.py": f"{HEAD}a.load_state_dict({load})\n", "net.py": NET}
    choices = offered(context_of(root, texts))
    picker = next(index for index, action in enumerate(choices) if action.picker)
    assert choices[picker].title == "Bind this load: Other file…"
    bound = after(choices[0], root, texts)["run.py"]
    path = bound.partition("path=")[2].partition("\n")[0]
    run(root, texts | {"run.py": bound.replace("input()", repr(path))})


def test_other_file_comes_first_where_no_file_would_load(root):
    script = "import torch\ntorch.nn.Conv1d(1, 1, 1).load_state_dict(torch.load(input()))\n"
    assert offered(context_of(root, {"run.py": script}))[0].picker
