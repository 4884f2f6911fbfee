"""`weightlint check`: what is looked at, how it is spelled, and what the project's settings change."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

import weightlint as api
from support.command import weightlint, weightlint_process
from support.editing import net_state, notebook_text, save, write
from support.inputs import generated

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5000000\n"
WRONG_KEY = 'import torch\n\ntorch.load("runs/last.pt")["modle"]\n'


def found(*arguments, cwd):
    findings = weightlint("check", *arguments, "--format", "json", cwd=cwd).json["findings"]
    return [(each["code"], each["path"].replace(os.sep, "/"), each.get("line")) for each in findings]


def test_a_sound_project_is_clean(project):
    outcome = weightlint("check", cwd=project)
    assert (outcome.status, outcome.out) == (0, "Checked 3 weight files and 1 script: no findings.\n")


def test_the_exit_status_tells_an_error_from_a_warning_and_from_a_wrong_call(project):
    write(project / "warned.py", 'import torch\ntorch.load("runs/last.pt", map_location="cuda")\n')
    assert weightlint("check", project).status == 0
    write(project / "broken.pt", POINTER)
    assert weightlint("check", project).status == 1
    assert weightlint("check", project / "absent").status == 2


def test_the_imagenet_examples_suffix_is_one_of_weights(project):
    write(project / "runs/model_best.pth.tar", POINTER)
    assert found(cwd=project) == [("lfs-pointer", "runs/model_best.pth.tar", None)]


def test_paths_are_spelled_like_the_argument(project):
    write(project / "runs/broken.pt", POINTER)
    write(project / "run.py", WRONG_KEY)
    for argument, cwd in (
        (".", project),
        (project.name, project.parent),
        (project, project.parent),
        ("..", project / "runs"),
    ):
        top = "" if argument == "." else f"{argument}/".replace(os.sep, "/")
        assert found(argument, cwd=cwd) == [
            ("unknown-key", f"{top}run.py", 3),
            ("lfs-pointer", f"{top}runs/broken.pt", None),
        ]


def test_the_python_api_takes_paths_or_a_list_of_them(project):
    paths = [write(project / name, POINTER) for name in ("a.pt", "b.pt")]
    assert api.check(*paths) == api.check(paths)
    assert [finding.code for finding in api.check(paths).findings] == ["lfs-pointer"] * 2


def test_a_fault_is_reported_once_however_it_is_reached(tmp_path):
    shards = {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}
    write(tmp_path / "m/config.json", "{}")
    write(tmp_path / "m/model.safetensors.index.json", json.dumps({"weight_map": shards}))
    save(tmp_path / "m" / shards["a"], {"a": torch.ones(2)})
    write(tmp_path / "m" / shards["b"], POINTER)
    assert [code for code, *_ in found(".", "m", f"m/{shards['b']}", cwd=tmp_path)] == ["lfs-pointer"]


def test_files_that_only_share_a_suffix_are_findings_only_when_named(tmp_path):
    write(tmp_path / "tokens.bin", b"\x80\x02" + bytes(range(256)))
    write(tmp_path / "paths.pth", "import site\n../lib\n")
    write(tmp_path / "page.pth", "<html>Not found</html>")
    write(tmp_path / "pytorch_model.bin", POINTER)
    assert found(".", cwd=tmp_path) == [("not-a-model", "page.pth", None), ("lfs-pointer", "pytorch_model.bin", None)]
    assert found("paths.pth", cwd=tmp_path) == [("not-a-model", "paths.pth", None)]


def test_an_adapter_that_was_never_trained_is_noticed(tmp_path):
    save(tmp_path / "a.safetensors", {"q.lora_A.weight": torch.ones(2, 8), "q.lora_B.weight": torch.zeros(8, 2)})
    save(tmp_path / "b.safetensors", {"q.lora_A.weight": torch.ones(2, 8), "q.lora_B.weight": torch.ones(8, 2)})
    assert found(".", cwd=tmp_path) == [("untrained-adapter", "a.safetensors", None)]


def test_a_walk_finds_what_each_broken_file_is_known_for():
    cases = generated("formats")
    findings = api.check(cases).findings
    for name, case in json.loads((cases / "expected.json").read_text())["files"].items():
        subject = (cases / name).parent if name.endswith(".json") else cases / name
        codes = {each.code for each in findings if Path(each.path).is_relative_to(subject)}
        if name == "training_args.bin":  # A walk leaves the Trainer's own files alone.
            assert not codes
            codes = {each.code for each in api.inspect(subject).findings}
        assert set(case.get("codes", ())) <= codes, name


def test_a_named_helper_or_config_is_checked_through_its_callers(project):
    write(project / "store.py", 'import torch\n\n\ndef read(path):\n    return torch.load(path)["modle"]\n')
    write(project / "run.py", 'from store import read\n\nread("runs/last.pt")\n')
    write(project / "other.py", WRONG_KEY)
    assert found("store.py", cwd=project) == [("unknown-key", "store.py", 5)]
    assert "run.py:3:1" in weightlint("check", "store.py", cwd=project).out


def test_a_notebook_finding_has_its_line_in_the_file_and_names_its_cell(project):
    stored = notebook_text("# Title", "%matplotlib inline\nimport torch", 'c = torch.load("runs/last.pt")\nc["modle"]')
    write(project / "look.ipynb", stored)
    [finding] = weightlint("check", "--json", cwd=project).json["findings"]
    assert stored.splitlines()[finding["line"] - 1][finding["column"] - 1 :].startswith('\\"modle')
    assert finding["notes"][0]["message"] == "in cell 3, line 2"


def test_settings_ignore_codes_exclude_folders_and_add_roots(project, tmp_path):
    shutil.move(project / "runs", tmp_path / "runs")
    write(project / "run.py", WRONG_KEY)
    write(project / "old/deep/run.py", WRONG_KEY)
    write(project / "a.pt", POINTER)
    write(project / "data/b.tmp.pt", "")
    table = '[tool.weightlint]\nignore = ["lfs-pointer"]\nexclude = ["old/deep/", "*.tmp.pt"]\nroots = [".."]\n'
    write(project / "pyproject.toml", f"\ufeff{table}".replace("\n", "\r\n"))
    assert found(".", "old/deep/run.py", cwd=project) == [("unknown-key", "run.py", 3)]


@pytest.mark.parametrize(
    ("table", "words"),
    [("ignore = 'a'", "list of strings"), ("excludes = []", "no setting `excludes`"), ("ignore = [", "not valid TOML")],
)
def test_wrong_settings_are_a_wrong_call(tmp_path, table, words):
    write(tmp_path / "pyproject.toml", f"[tool.weightlint]\n{table}\n")
    outcome = weightlint("check", tmp_path)
    assert outcome.status == 2 and words in outcome.err


def test_what_cannot_be_read_is_a_finding_and_the_walk_goes_on(project, monkeypatch):
    def refusing(real, name):
        def call(path, *arguments, **options):
            if str(path).endswith(name):
                raise PermissionError(13, "Permission denied", path)
            return real(path, *arguments, **options)

        return call

    # Permissions do not bind root, and Windows has others.
    monkeypatch.setattr("os.scandir", refusing(os.scandir, "runs"))
    monkeypatch.setattr("builtins.open", refusing(open, "net.py"))
    save(project / "z/wrong.pt", net_state()).write_bytes(b"")
    assert found(".", cwd=project) == [
        ("unreadable", "net.py", None),
        ("unreadable", "runs", None),
        ("empty-file", "z/wrong.pt", None),
    ]


def test_a_project_is_run_from_its_own_top_wherever_it_is_checked_from(project):
    write(project / "pyproject.toml", "")
    write(project / "tools/run.py", "import os\n" + WRONG_KEY.replace('"runs/', 'os.getcwd() + "/runs/'))
    for argument, cwd in ((project.name, project.parent), ("tools/run.py", project)):
        assert [code for code, *_ in found(argument, cwd=cwd)] == ["unknown-key"]
    write(project / "tools/run.py", WRONG_KEY)
    assert found(".", cwd=project / "tools") == [("unknown-key", "run.py", 3)]


def test_a_notebook_with_a_merge_conflict_is_not_passed_in_silence(tmp_path):
    write(tmp_path / "look.ipynb", notebook_text("x = 1").replace(' "metadata": {},\n "nb', '<<<<<<< HEAD\n "nb'))
    [finding] = api.check(tmp_path).findings
    assert (finding.code, finding.severity) == ("corrupt", "info") and "not checked" in finding.message


def test_many_scripts_are_shared_among_processes_and_none_is_lost(project, monkeypatch):
    monkeypatch.setattr("weightlint.api.checking.sharing.SCRIPTS_FOR_A_PROCESS", 2)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    names = [write(project / f"run{number}.py", WRONG_KEY).name for number in range(5)]
    assert found(".", cwd=project) == [("unknown-key", name, 3) for name in names]


def test_strict_makes_a_warning_fail(project):
    assert weightlint("check", project, "--strict").status == 0
    write(project / "run.py", 'import torch\ntorch.load("runs/lost.pt")\n')
    lenient = weightlint("check", project, "--json")
    assert (lenient.status, [finding["severity"] for finding in lenient.json["findings"]]) == (0, ["warning"])
    assert weightlint("check", project, "--strict").status == 1


UNEXAMINED = {
    "export/Model.ONNX": b"\x08\x07",
    "tf_model.h5": b"\x89HDF",
    "generated.py": "#" * 5_000_000,
    "conflict.ipynb": "<<<<<<< HEAD",
    "old.ipynb": '{"nbformat": 3, "worksheets": []}',
}


@pytest.mark.parametrize("name", UNEXAMINED)
def test_what_was_not_examined_is_named_and_does_not_pass(project, name):
    write(project / name, UNEXAMINED[name])
    outcome = weightlint("check", "--json", cwd=project)
    assert (outcome.status, [Path(entry["path"]) for entry in outcome.json["skipped"]]) == (1, [Path(name)])
    assert outcome.json["checked"] == {"weight_files": 3, "tokenizers": 0, "scripts": 1}
    for style in ("text", "sarif", "github"):
        printed = weightlint("check", "--format", style, cwd=project).out
        assert Path(name).name in printed and "Not checked" in printed and "no findings" not in printed
    write(project / "pyproject.toml", f'[tool.weightlint]\nexclude = ["{name}"]\n')
    assert weightlint("check", cwd=project).status == 0


def test_data_and_other_languages_are_not_skipped_models_or_scripts(tmp_path):
    write(tmp_path / "images.h5", b"\x89HDF")
    write(tmp_path / "plots.ipynb", '{"metadata": {"kernelspec": {"language": "R"}}, "cells": []}')
    report = api.check(tmp_path)
    assert (report.skipped, report.checked.scripts) == ((), 0)


def test_a_script_whose_analysis_fails_is_skipped(project, monkeypatch):
    monkeypatch.delenv("WEIGHTLINT_DEBUG", raising=False)
    monkeypatch.setattr("weightlint.api.checking.sharing.analyze", lambda *_: 1 / 0)
    report = api.check(project)
    assert ([Path(entry.path).name for entry in report.skipped], report.checked.scripts) == (["net.py"], 0)


def test_a_tokenizer_that_lacks_its_library_is_skipped(tmp_path, monkeypatch):
    write(tmp_path / "tokenizer.json", "{}")
    monkeypatch.setattr("weightlint.runtime.packages.find_spec", lambda _: None)
    report = api.check(tmp_path)
    assert "`transformers`" in report.skipped[0].reason and report.checked.tokenizers == 0


@pytest.mark.parametrize(
    "name",
    [
        *("look.ipynb", "config.json", "adapter_config.json", "model.safetensors.index.json", "pyproject.toml"),
        *("tokenizer_config.json", "tokenizer.json", "special_tokens_map.json", "chat_template.jinja"),
    ],
)
def test_a_config_or_notebook_past_the_limit_is_named(tmp_path, name):
    save(tmp_path / "model.safetensors", {"a": torch.ones(1)})
    write(tmp_path / "tokenizer.json", Tokenizer(WordLevel({"a": 0}, "a")).to_str())
    os.truncate(write(tmp_path / name, "{"), 100_000_001)
    outcome = weightlint("check", tmp_path)
    assert outcome.status != 0
    assert f"`{name}` has more than 100,000,000 bytes" in outcome.out + outcome.err


def test_python_dash_m_imports_nothing_from_the_checked_folder(project):
    for module in ("json", "tokenize", "argparse", "pickle", "queue", "tokenizers"):
        write(project / f"{module}.py", "raise SystemExit('imported from the checked folder')\n")
    write(project / "run.py", WRONG_KEY)
    write(project / "words/tokenizer.json", Tokenizer(WordLevel({"a": 0}, "a")).to_str())
    write(project / "words/chat_template.jinja", "{{ messages }}")  # Rendered in a child process.
    outcome = weightlint_process("check", "--json", cwd=project)
    assert (outcome.err, outcome.json["skipped"]) == ("", [])
    assert [finding["code"] for finding in outcome.json["findings"]] == ["unknown-key"]
