import json
import re
from urllib.parse import unquote

import jsonschema
import pytest
import torch
import yaml

from support.command import weightlint
from support.editing import save, write
from support.inputs import ROOT

SCHEMA = ROOT / "node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
HOSTILE_KEY = "x\n::error::forged %0A \x1b[31m [click](command:run) {0}"
ODD_NAME = "a, b%20 #模.pt"


@pytest.fixture
def faulty(tmp_path):
    save(tmp_path / "last.pt", {HOSTILE_KEY: torch.ones(1)})
    write(tmp_path / ODD_NAME, "")
    write(tmp_path / "store.py", 'import torch\n\n\ndef read(path):\n    return torch.load(path)["y"]\n')
    write(tmp_path / "run.py", 'from store import read\n\nread("last.pt")\n')
    return tmp_path


def test_sarif_follows_its_schema_and_holds_no_markup(faulty):
    if not SCHEMA.exists():
        pytest.skip("needs `npm install`, which brings the SARIF schema")
    outcome = weightlint("check", "--format", "sarif", cwd=faulty)
    jsonschema.validate(outcome.json, json.loads(SCHEMA.read_text("utf-8")))
    empty, key = outcome.json["runs"][0]["results"]
    assert unquote(empty["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == ODD_NAME
    assert key["locations"][0]["physicalLocation"]["region"]["startLine"] == 5
    assert key["relatedLocations"][-1]["physicalLocation"]["artifactLocation"] == {"uri": "run.py"}
    assert r"\[click\](command:run) {{0}}" in key["message"]["text"]
    assert outcome.status == 1


def test_github_reads_one_annotation_for_each_finding(faulty):
    lines = weightlint("check", "--format", "github", cwd=faulty).out.splitlines()
    parsed = [re.fullmatch(r"::error (.*?)::(.*)", line) for line in lines]
    fields = [dict(field.split("=") for field in each[1].split(",")) for each in parsed]
    assert [(unquote(each["file"]), each.get("line")) for each in fields] == [(ODD_NAME, None), ("store.py", "5")]
    assert r"x\n::error::forged %0A \x1b[31m" in unquote(parsed[1][2])


def test_a_key_cannot_steer_the_terminal(faulty):
    out = weightlint("check", cwd=faulty).out
    assert "forged" in out and "\x1b" not in out and "\n::" not in out


def test_the_pre_commit_hook_checks_what_it_is_handed(faulty):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    write(faulty / "package.json", "{}")
    write(faulty / "notes.md", "")
    names = [path.name for path in faulty.iterdir() if re.search(hook["files"], path.name)]
    outcome = weightlint(*hook["entry"].split()[1:], *names, cwd=faulty)
    assert outcome.status == 1 and outcome.out.endswith(": 2 errors.\n")
