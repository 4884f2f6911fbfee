"""The shared folders, against the answers that transformers gave for them."""

import json

import pytest

import weightlint
from support.inputs import SHARED, generated, shared
from weightlint import tokenizer
from weightlint.serialize import document

CASES = json.loads((generated("tokenizers") / "expected.json").read_bytes())["folders"] if SHARED.exists() else {}


def assert_answers(folder, call):
    found = document(weightlint.tokenize(folder, call["text"], call["messages"], call["variables"]))
    assert {key: found[key] for key in call["document"]} == call["document"]


def test_minimind():
    folder = shared("tokenizers/minimind")
    for call in json.loads((folder / "expected.json").read_bytes())["tokenize"]:
        assert_answers(folder, call)
    assert tokenizer.findings(folder) == []


@pytest.mark.parametrize("name", CASES)
def test_a_folder_has_its_answers_and_findings(name):
    root, case = generated("tokenizers") / name, CASES[name]
    for call in case["tokenize"]:
        assert_answers(root / call["folder"], call)
    folders = filter(tokenizer.is_tokenizer_folder, [root, *root.iterdir()])
    found = [(finding.code, finding.severity) for folder in folders for finding in tokenizer.findings(folder)]
    assert sorted(pair for pair in found if pair[1] != "info" or pair[0] in case["findings"]) == sorted(
        case["findings"].items()
    )
