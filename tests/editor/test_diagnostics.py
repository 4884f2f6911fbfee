"""Diagnostics from the real server process."""

import shutil

import pytest

import weightlint
from support.editing import Editor, covered, edited, net_state, notebook_text, save, write
from support.inputs import generated
from weightlint.ide.uris import local_path

LOAD = 'import torch\n\nprint("😀", torch.load("runs/last.pt")["{}"])\n'
STORE = 'import torch\n\n\ndef read(path):\n    return torch.load(path)["model"]\n'
CALLER = 'from store import read\n\nread("runs/{}.pt")\n'


def codes(diagnostics):
    return [each["code"] for each in diagnostics]


def test_they_follow_the_typing_and_go_with_the_document(editor):
    editor.open("run.py", LOAD.format("modle"))
    [found] = editor.diagnostics("run.py")
    assert (found["code"], found["severity"], found["source"]) == ("unknown-key", 1, "weightlint")
    assert covered(LOAD.format("modle"), found["range"]) == '"modle"'
    page, _, anchor = found["codeDescription"]["href"].partition("#")
    assert f"### {anchor}\n" in local_path(page).read_text("utf-8") and anchor == "unknown-key"
    editor.open("run.py", LOAD.format("model"))
    assert editor.diagnostics("run.py") == []
    editor.open("run.py", "def broken(:\n    pass\n" + LOAD.format("modle"))
    assert codes(editor.diagnostics("run.py")) == ["unknown-key"]
    editor.close("run.py")
    assert editor.diagnostics("run.py") == []


def test_they_follow_the_disk_with_no_watcher(editor, project):
    editor.open("run.py", LOAD.format("ema"))
    assert codes(editor.diagnostics("run.py")) == ["unknown-key"]
    save(project / "runs/last.pt", {"ema": net_state()})
    editor.diagnostics("run.py", lambda found: not found)
    write(project / "runs/last.pt", "")
    editor.diagnostics("run.py", lambda found: codes(found) == ["empty-file"])
    write(project / "pyproject.toml", '[tool.weightlint]\nignore = ["empty-file"]\n')
    editor.diagnostics("run.py", lambda found: not found)


def test_a_helper_is_checked_through_callers_on_the_disk_and_in_other_buffers(editor, project):
    write(project / "store.py", STORE)
    editor.show("store.py")
    assert editor.diagnostics("store.py") == []
    write(project / "run.py", CALLER.format("ddp"))
    [found] = editor.diagnostics("store.py", bool)
    assert editor.uri("run.py") in [each["location"]["uri"] for each in found["relatedInformation"]]
    editor.open("run.py", CALLER.format("last"))
    editor.diagnostics("store.py", lambda found: not found)
    editor.close("run.py")
    editor.diagnostics("store.py", bool)


def test_wrong_settings_are_said_once_in_words(editor, project):
    write(project / "pyproject.toml", "[tool.weightlint]\nignored = []\n")
    editor.open("run.py", LOAD.format("model"))
    assert "no setting `ignored`" in editor.wait_for("window/showMessage")["message"]


def test_a_notebook_is_one_program_in_many_cells(editor):
    book, cells = editor.uri("look.ipynb"), [f"vscode-notebook-cell:/look.ipynb#{n}" for n in range(3)]

    def item(uri, text):
        return {"uri": uri, "languageId": "python", "version": 1, "text": text}

    def change(**cells):
        document = {"uri": book, "version": 2}
        editor.notify("notebookDocument/didChange", {"notebookDocument": document, "change": {"cells": cells}})

    first, second = '%load_ext autoreload\nimport torch\nc = torch.load("runs/last.pt")', 'x = 1\nc["modle"]'
    listed = [{"kind": 2, "document": uri} for uri in cells]
    document = {"uri": book, "notebookType": "jupyter-notebook", "version": 1, "cells": listed[:2]}
    opened = [item(cells[0], first), item(cells[1], second)]
    editor.notify("notebookDocument/didOpen", {"notebookDocument": document, "cellTextDocuments": opened})
    [found] = editor.diagnostics(cells[1])
    fix = editor.actions(cells[1], found["range"])[0]
    assert edited(second, fix["edit"]["changes"][cells[1]]) == 'x = 1\nc["model"]'
    assert [hint["position"]["line"] for hint in editor.hints(cells[0])] == [2]
    inserted = {"start": 1, "deleteCount": 0, "cells": listed[2:]}
    change(structure={"array": inserted, "didOpen": [item(cells[2], 'c["modle"] = 1')]})
    assert editor.diagnostics(cells[1]) == []


def test_a_closed_notebook_counts_as_a_caller(editor, project):
    write(project / "store.py", STORE)
    write(project / "look.ipynb", notebook_text(CALLER.format("ddp")))
    editor.show("store.py")
    assert codes(editor.diagnostics("store.py", bool)) == ["unknown-key"]


@pytest.mark.parametrize(
    ("area", "name"),
    [
        ("loading", "code/pipeline-head-absent"),
        ("loading", "code/target-typo-in-yaml"),
        ("tokenizers", "eos-not-a-stop"),
    ],
)
def test_they_are_what_check_finds(area, name, tmp_path):
    root = shutil.copytree(generated(area) / name, tmp_path / "case")
    findings = [each for each in weightlint.check(root).findings if each.line]
    assert findings
    with Editor(root) as editor:
        for path in {each.path for each in findings}:
            editor.show(path)
            shown = editor.diagnostics(editor.uri(path), bool)
            places = [(each["code"], each["message"], each["range"]["start"]["line"] + 1) for each in shown]
            assert places == [(each.code, each.message, each.line) for each in findings if each.path == path]


def test_a_template_is_checked_again_when_it_is_saved(tmp_path):
    cases = generated("tokenizers")
    healthy = next(
        path.parent
        for path in sorted(cases.glob("*/chat_template.jinja"))
        if not weightlint.check(path.parent).findings
    )
    root = shutil.copytree(healthy, tmp_path / "tokenizer")
    with Editor(root) as editor:
        editor.show("chat_template.jinja")
        assert editor.diagnostics("chat_template.jinja") == []
        editor.show(write(root / "chat_template.jinja", "{{ messages }}\n{% if %}\n").name)
        [found] = editor.diagnostics("chat_template.jinja", bool)
        assert (found["code"], found["range"]["start"]["line"]) == ("template-error", 1)
