"""Nothing in a script stops the analysis."""

import gc
import weakref
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from weightlint.code.source import syntax
from weightlint.project.sources import Project

LAST_LINES = '\ntorch.load("last.pt")["epoh"]\n#                     ^^^^^^ unknown-key\n'


@pytest.mark.parametrize(
    "before",
    [
        "x = = 1",
        "print(",
        'name = "unfinished',
        "def broken(:\n    return 1",
        "if x\n    y = 1",
        "for item in items:",
        "  indented = 1",
        "while True: pass",
        "def again(): return again() + again()\nagain()",
        "for a in range(999):\n    for b in range(999):\n        for c in range(999): d = a",
        'x = "a" * 10**12, 9**9**9, f"{1:999999999999}", "a".zfill(10**12), [0] * 10**12, sum(range(10**12))',
        'import re; re.match("(a+)+$", "a" * 99 + "b")',
        "x = []; x.append(x); y = copy.deepcopy(x); print(x == y)",
        "class A(nn.Module):\n    def __init__(self): self.a = self.b = self\nm = A().state_dict()['a']",
        "nn.ModuleList.append(*sys.argv); OmegaConf.from_dotlist(Path()); argparse.ArgumentParser().parse_args(3)",
        "[] * 10**30; import transformers; transformers.HfArgumentParser.parse_args_into_dataclasses(Net())",
        "import ping; ping.go()",
        'text = """\n\ndef inside():\n"""',
        'note = "日本語 😀"; other = 1',
    ],
)
def test_a_later_fault_is_still_found(project, before):
    project.write("ping.py", "from pong import go")
    project.write("pong.py", "from ping import go")
    project.check(before + LAST_LINES)


def test_a_span_counts_characters_whatever_the_line_ends(project):
    found = project.analyze('x = 1\r\n\r\ny = "é😀"; torch.load("last.pt")["epoh"]\r\n')
    assert [project.source(problem.span) for problem in found.problems] == ['"epoh"']


def test_an_edit_keeps_the_trees_of_other_blocks_and_frees_its_own():
    text = "import os\n\ndef f():\n    return {}\n"
    same, edited = (weakref.ref(block.body[0]) for block in syntax.parse("typed.py", text.format(1)))
    blocks = syntax.parse("typed.py", text.format(2))
    gc.collect()
    assert blocks[0].body[0] is same() and edited() is None


SCRIPT = """
class Wrapper(nn.Module):
    def __init__(self, sizes=(4, 8)):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(a, b) for a, b in zip(sizes, sizes[1:])])

try:
    with open("last.pt", "rb") as file:
        state = {key.split(".", 1)[-1]: value for key, value in torch.load(file)["state_dict"].items()}
except KeyError:
    state = load_file(f"{'net'}.safetensors")
Wrapper().load_state_dict(state, strict=False)
"""


def test_any_stretch_of_a_script_can_be_deleted(project):
    @given(st.integers(0, len(SCRIPT)), st.integers(0, 30))
    def delete(start, length):
        text = SCRIPT[:start] + SCRIPT[start + length :]
        assert all(project.source(problem.span) for problem in project.analyze(text).problems)
        assert "".join(text[block.start : block.end] for block in syntax.parse("run.py", text)) == text

    delete()


@pytest.mark.parametrize(("script", "is_skimmed"), [("tools/a.py", False), (".venv/b/a.py", True), ("env/a.py", True)])
def test_a_project_s_weights_do_not_make_its_installed_packages_worth_following(project, script, is_skimmed):
    project.write("env/pyvenv.cfg", "")
    assert Project((project.root,)).is_skimmed(project.write(script, "")) == is_skimmed


def test_weights_in_another_root_make_a_project_worth_following(project):
    script, store = Path(project.write("code/a.py", "")), project.root / "store"
    project.save("store/net.pt", {})
    assert Project((script.parent,)).is_skimmed(str(script))
    assert not Project((script.parent, store)).is_skimmed(str(script))
