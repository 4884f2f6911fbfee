"""Finding the file."""

import json

import pytest

from weightlint.code.analysis import analyze
from weightlint.project.sources import Project


@pytest.mark.parametrize(
    "path",
    [
        '"runs" + "/" + "e07.pt"',
        '"%s/e%02d.pt" % ("runs", 7)',
        '"{}/e{n:02}.pt".format("runs", n=7)',
        'f"runs/e{3 + 4:02d}.pt"',
        'os.path.join(os.path.dirname(os.path.abspath(__file__)), "runs", "e07.pt")',
        'Path(__file__).parent / "runs" / "e07.pt"',
        '(Path("runs") / "e07.json").with_suffix(".pt")',
        'str(Path.cwd().joinpath("runs", "e07.pt"))',
        'open("runs/e07.pt", "rb")',
        '{"a": ["runs/e07.pt"]}["a"][-1]',
        '(lambda folder="runs": f"{folder}/e07.pt")()',
        'sorted(Path("runs").glob("*.pt"))[-1]',
        'os.environ.get("WEIGHTS", "runs/e07.pt")',
    ],
)
def test_a_path_is_computed(project, path):
    project.save("runs/e07.pt", {})
    assert [load.path for load in project.analyze(f"torch.load({path})").loads] == [str(project.root / "runs/e07.pt")]


def test_a_missing_file_is_offered_its_nearest_where_the_number_was_written(project):
    project.save("runs/epoch_3.pt", {})
    (problem,) = project.check("""
        EPOCH = 30
        torch.load(Path(__file__).parent / f"runs/epoch_{EPOCH}.pt")
        #          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ missing-file: Did you mean `runs/epoch_3.pt`?
    """)
    assert [(project.source(span), text) for span, text in problem.fixes[0].edits] == [("30", "3")]


@pytest.mark.parametrize(
    "before",
    [
        'torch.save({}, "new.pt")',
        'import shutil; shutil.copy("net.pt", "new.pt")',
        'import downloader; downloader.get("https://example.org", "new.pt")',
        'os.system("make weights")',
        "os.chdir(sys.argv[1])",
        'for step in sys.argv: torch.save({}, f"ne{step}.pt")',
        'if not os.path.exists("new.pt"): sys.exit()',
        'assert Path("new.pt").is_file()',
    ],
)
def test_a_file_that_the_code_provides_or_asks_about_is_not_missing(project, before):
    project.check(f'{before}\ntorch.load("new.pt")["anything"]')


def test_an_absent_file_under_a_switch_is_silent_unless_it_is_a_slip(project):
    project.check("""
        if len(sys.argv) > 1:
            torch.load("out/resume.pt")
            torch.load("lsat.pt")
            #          ^^^^^^^^^ missing-file warning: `last.pt`
    """)


@pytest.mark.parametrize(
    ("ignored", "path", "severity"),
    [
        ("*.log", '"checkpoints/best.pt"', "info"),
        *(
            (rule, 'f"{os.path.dirname(__file__)}/checkpoints/best.pt"', severity)
            for rule, severity in {"*.pt": "info", "/checkpoints/": "info", "check*/*": "info", "logs": "error"}.items()
        ),
    ],
)
def test_a_fresh_clone_lacks_only_a_fixed_file_that_git_would_have_brought(tmp_path, ignored, path, severity):
    (tmp_path / ".gitignore").write_text(f"# Outputs\n\n{ignored}\n")
    (tmp_path / "run.py").write_text(f"import os, torch\ntorch.load({path})\n")
    assert [one.severity for one in analyze(tmp_path / "run.py", Project((tmp_path,))).problems] == [severity]


def test_a_name_under_both_roots_is_a_guess(project):
    project.save("tools/last.pt", {})
    project.check(
        """
        torch.load("last.pt")["epoh"]
        #                     ^^^^^^ unknown-key warning
        """,
        "tools/run.py",
    )


def test_a_path_is_followed_through_files_objects_and_aliases(project):
    project.write("pkg/__init__.py", "from .store import Store as Shelf")
    project.write("pkg/names.py", 'SUFFIX = ".pt"')
    project.write(
        "pkg/store.py",
        """
        from torch import load as restore
        from . import names

        class Store:
            def __init__(self, name):
                self.name = name

            @property
            def path(self):
                return self.name + names.SUFFIX

            def epoch(self):
                return restore(self.path)["epoch"]
                #                         ^^^^^^^ unknown-key: `net.pt`
        """,
    )
    (problem,) = project.check("""
        import pkg
        pkg.Shelf("last").epoch()
        pkg.Shelf("net").epoch()
    """)
    assert 'pkg.Shelf("net").epoch()' in [project.source(span) for span, _ in problem.related]


def test_a_binding_names_the_file_at_the_load_or_at_its_caller(project):
    project.save("my runs/best.pt", {"step": 1})
    project.check("""
        def read(path):
            return torch.load(path)

        read(sys.argv[1])["stpe"]  # weightlint: path=my runs/best.pt
        #                 ^^^^^^ unknown-key: `step`
        # weightlint: path=lost.pt
        torch.load(sys.argv[1])
        #          ^^^^^^^^^^^ missing-file
    """)


def test_launch_json_gives_the_arguments(project):
    launch = {"configurations": [{"program": "${workspaceFolder}/run.py", "args": ["--weights", "last.pt"]}]}
    project.write(".vscode/launch.json", "// Start here\n" + json.dumps(launch).replace("]}]", "],},]"))
    project.check("""
        parser = argparse.ArgumentParser()
        parser.add_argument("-w", "--weights", type=Path, required=True)
        torch.load(parser.parse_args().weights)["epoh"]
        #                                       ^^^^^^ unknown-key warning
    """)


def test_interpolation_agrees_with_omegaconf_after_merges_and_changes(project):
    from omegaconf import OmegaConf

    project.write("a.yaml", "run: a\nn: [x, y]\nm:\n  size: s\n  file: ${run}/${.size}-${n[1]}${..end}\nend: .pt")
    project.write("b.yaml", "run: b")
    config = OmegaConf.merge(OmegaConf.load(project.root / "a.yaml"), OmegaConf.load(project.root / "b.yaml"))
    config.m.size = "large"
    (load,) = project.analyze("""
        config = OmegaConf.merge(OmegaConf.load("a.yaml"), OmegaConf.load("b.yaml"))
        config.m.size = "large"
        torch.load(config.m.file)
    """).loads
    assert load.wanted == config.m.file


@pytest.mark.parametrize("value", ["???", "${oc.env:HOME}/a.pt", "${weights}", "${nowhere}/a.pt", "[", "*alias"])
def test_a_config_value_that_cannot_be_told_is_unknown(project, value):
    project.write("a.yaml", f"weights: {value}")
    assert project.analyze('torch.load(OmegaConf.load("a.yaml").weights)').loads[0].wanted is None


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_fix_lands_on_the_config_value(project, ending):
    project.write("a.yaml", f"# 模型{ending}name: lsat{ending}weights: ${{name}}.pt{ending}")
    (problem,) = project.analyze('torch.load(OmegaConf.load("a.yaml").weights)').problems
    assert [(project.source(span), text) for span, text in problem.fixes[0].edits] == [("lsat", "last")]


def test_hydra_composes_its_defaults(project):
    project.write("conf/main.yaml", "defaults:\n  - model: small\n  - _self_\nname: last")
    project.write("conf/model/small.yaml", "weights: ${name}.pt")
    project.check("""
        import hydra

        @hydra.main(config_path="conf", config_name="main", version_base=None)
        def main(config):
            torch.load(config.model.weights)["epoh"]
            #                                ^^^^^^ unknown-key warning

        main()
    """)


def test_a_file_is_judged_by_its_bytes(project):
    project.write("pointer.pt", "version https://git-lfs.github.com/spec/v1\nsize 9\n")
    project.check("""
        m = torch.jit.load("net.pt")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^ wrong-loader: `torch.load`
        torch.load("pointer.pt")
        #          ^^^^^^^^^^^^ lfs-pointer
        torch.load("net.safetensors")
    """)


def test_a_load_is_reached_whatever_its_functions_are_called(project):
    project.write(
        "engine.py",
        """
        import torch

        class Engine:
            def go(self, name):
                return torch.load(name + ".p" + "t")
        """,
    )
    project.write("names.py", 'latest = "last"')
    project.check("""
        from engine import Engine
        from names import latest

        def begin():
            engine = Engine()
            engine.go(latest)["epoh"]
            #                 ^^^^^^ unknown-key

        begin()
    """)


def test_a_load_is_reached_through_files_whatever_the_names(project):
    project.write("inner.py", "import torch\ndef grab(name):\n    return torch.load(name)")
    project.write("outer.py", "from inner import grab\ndef obtain(name):\n    return grab(name)")
    project.check("""
        from outer import obtain
        obtain("last.pt")["loss"]
        #                 ^^^^^^ unknown-key
    """)


@pytest.mark.parametrize(
    ("path", "severity", "offered"),
    [
        ("traindata.pt", "info", None),
        ("outputs/model.pt", "info", None),
        ("runs/a/final.pt", "warning", None),
        ("runs/a/modle.pt", "warning", "runs/a/model.pt"),
        ("runs/a/model.bin", "warning", "runs/a/model.pt"),
        ("run/a/model.pt", "warning", "runs/a/model.pt"),
        ("runs/model.pt", "warning", "runs/a/model.pt"),
    ],
)
def test_only_related_weights_make_an_absent_path_a_warning(project, path, severity, offered):
    project.write(".gitignore", "*.pt")
    project.save("runs/a/model.pt", {})
    (problem,) = project.analyze(f'torch.load("{path}")').problems
    assert problem.severity == severity
    assert problem.message.split("`")[1::2] == [path, *filter(None, [offered])]


def test_an_absent_path_is_the_fault_of_the_file_that_names_it(project):
    project.write("library.py", 'import torch\ndef restore(folder):\n    return torch.load(folder + "/last.pt")')
    project.check("""
        from library import restore
        def test_restore():
            restore("fixtures/absent")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^ missing-file warning
    """)


@pytest.mark.parametrize(("sizes", "faults"), [((3, 5), 0), ((5, 3), 0), ((4, 5), 2)])
def test_a_comment_in_a_shared_builder_needs_to_suit_one_uncalled_caller(project, sizes, faults):
    found = project.analyze(f"""
        def build(classes, path):
            Net(classes).load_state_dict(torch.load(path))  # weightlint: path=net.pt
        def small(path): build({sizes[0]}, path)
        def large(path): build({sizes[1]}, path)
    """)
    assert [problem.code for problem in found.problems] == ["shape-mismatch"] * faults
