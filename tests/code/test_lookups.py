"""Models that are found by name, and loads that lie behind the usual detours of real scripts."""

import json

import pytest
import torch

import weightlint

BUILDERS = """
from net import Net

def small():
    return Net(3)

def large():
    return Net(5)
"""


@pytest.mark.parametrize(
    "builder",
    [
        'builders.__dict__["{}"]',
        'vars(builders)["{}"]',
        'getattr(importlib.import_module("builders"), "{}")',
        'globals()["{}"]',
    ],
)
def test_a_builder_is_found_by_its_name(project, builder):
    project.write("builders.py", BUILDERS)
    script = "import builders, importlib\nfrom builders import *\n{}().load_state_dict(torch.load('net.pt'))"
    assert project.analyze(script.format(builder.format("small"))).problems == []
    [problem] = project.analyze(script.format(builder.format("large"))).problems
    assert (problem.code, problem.severity) == ("shape-mismatch", "error")


def test_a_builder_that_a_default_picks_is_only_a_guess(project):
    project.write("builders.py", BUILDERS)
    project.check("""
        import builders
        parser = argparse.ArgumentParser()
        parser.add_argument("--arch", default="large")
        args = parser.parse_args()
        if args.arch in builders.__dict__.keys():
            model = builders.__dict__[args.arch]()
        else:
            model = torch.hub.load("owner/repo", args.arch)
        if True:
            model.load_state_dict(torch.load("net.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch warning
    """)


def test_a_recursive_function_that_replaces_layers_makes_the_model_unknown(project):
    script = """
        def visit(module):
            for name, child in module.named_children():
                {}
                visit(child)
        model = Net(5)
        visit(model)
        model.load_state_dict(torch.load("net.pt"))
    """
    assert [problem.code for problem in project.analyze(script.format("child.eval()")).problems] == ["shape-mismatch"]
    assert project.analyze(script.format("setattr(module, name, other(child))")).problems == []


def test_a_mistyped_option_is_told_unless_the_right_one_is_tried_too(project):
    script = """
        checkpoint = torch.load("last.pt")
        Net().load_state_dict(checkpoint.get("statedict", {}), strict=False)
    """
    [problem] = project.analyze(script).problems
    assert (problem.code, project.source(problem.span)) == ("unknown-key", '"statedict"')
    assert project.analyze(script.replace("{}", "checkpoint['state_dict']")).problems == []


def test_a_launch_s_working_directory_decides_between_two_files(project):
    project.save("tool/net.pt", {f"module.{key}": value for key, value in project.state.items()})
    script = "Net().load_state_dict(torch.load('net.pt'))"
    assert project.analyze(script).problems == []
    launch = {"program": "${workspaceFolder}/run.py", "cwd": "${workspaceFolder}/tool"}
    project.write(".vscode/launch.json", json.dumps({"configurations": [launch]}))
    assert [problem.code for problem in project.analyze(script).problems] == ["key-mismatch"]


SCALED = """
class Scaled(Net):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", torch.ones(3))
        self.again = self.head
model = Scaled()
"""
PARAMETERS = [
    "model.parameters()",
    "model.head.parameters()",
    "[{'params': model.body.parameters()}, {'params': model.head.parameters()}]",
    "[{'params': model.head.parameters()}, {'params': model.body.parameters()}]",
]


@pytest.mark.parametrize("resumed", PARAMETERS)
@pytest.mark.parametrize("saved", PARAMETERS)
def test_an_optimizer_is_refused_where_torch_refuses_it(project, saved, resumed):
    names = {"torch": torch}
    exec((project.root / "net.py").read_text() + SCALED, names)
    optimizer = torch.optim.Adam(eval(saved, names))
    for parameter in names["model"].parameters():
        parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    project.save("resume.pt", {"optimizer": optimizer.state_dict()})
    try:
        torch.optim.Adam(eval(resumed, names)).load_state_dict(optimizer.state_dict())
        expected = []
    except ValueError:
        expected = ["optimizer-mismatch"]
    script = f"{SCALED}torch.optim.Adam({resumed}).load_state_dict(torch.load('resume.pt')['optimizer'])"
    assert [problem.code for problem in project.analyze(script).problems] == expected


def test_a_shared_comment_that_suits_one_script_excuses_the_others(project):
    helper = "import torch\ndef restore(model, path):\n    # weightlint: path=net.pt\n"
    project.write("helper.py", helper + "    model.load_state_dict(torch.load(path))\n")
    script = "from net import Net\nfrom helper import restore\nrestore(Net({}), input())\n"
    project.write("wide.py", script.format(5))
    assert [finding.code for finding in weightlint.check(project.root).findings] == ["shape-mismatch"]
    project.write("narrow.py", script.format(3))
    assert weightlint.check(project.root).findings == ()


@pytest.mark.parametrize("base", ["lightning.LightningModule", "transformers.PreTrainedModel"])
def test_a_base_without_tensors_leaves_a_silent_misload_in_view(project, base):
    script = f"""
        import lightning, transformers
        class Task({base}):
            def __init__(self):
                super().__init__()
                self.net = Net()
        Task().{{}}load_state_dict(torch.load("net.pt"), strict=False)
    """
    assert [problem.code for problem in project.analyze(script.format("")).problems] == ["key-mismatch"]
    assert project.analyze(script.format("net.")).problems == []


def test_layers_that_an_uncounted_loop_appends_may_be_any_number(project):
    project.save("deep.pt", torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(6))).state_dict())
    project.check("""
        model = nn.ModuleList([nn.Linear(2, 2)])
        for _ in range(int(input())):
            model.append(nn.Linear(2, 2))
        model.load_state_dict(torch.load("deep.pt"))
    """)
