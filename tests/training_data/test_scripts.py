"""A script or a config that sets up `SFTTrainer`: the offer to show its data, and a mask that it cannot get."""

import pytest

from support.byte_tokenizer import TEMPLATE
from support.rows import MARKED, exchange, write_rows
from weightlint import check
from weightlint.ide.code.context import DocumentContext, EditorState
from weightlint.ide.code.trainings import offers
from weightlint.ide.rows.choices import TrainingChoices

SOURCES = {
    "train.py": """\
from datasets import load_dataset
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer

tokenizer = AutoTokenizer.from_pretrained({folder!r})
rows = load_dataset("json", data_files={{"test": "test.jsonl", "train": "data.jsonl"}})
config = SFTConfig("out", max_length=64,
    assistant_only_loss=True)
SFTTrainer("model", config, train_dataset=rows["train"], processing_class=tokenizer).train()
""",
    "sft.yaml": """\
model_name_or_path: {folder!r}
datasets:
  - path: json
    data_files: data.jsonl
max_length: 64
output_dir: out

assistant_only_loss: true
""",
}


@pytest.fixture
def write(make, tmp_path):
    def write(name, template, added=""):
        folder = make(template=template)
        write_rows(tmp_path / "data.jsonl", [{"messages": exchange()}])
        (tmp_path / name).write_text(SOURCES[name].format(folder=folder.as_posix()) + added, encoding="utf-8")
        return folder

    return write


def marks_findings(path):
    return [finding.line for finding in check(path).findings if finding.code == "no-generation-marks"]


@pytest.mark.parametrize("name", SOURCES)
def test_the_offer_has_the_tokenizer_the_data_and_the_settings(write, tmp_path, name):
    folder, path = write(name, MARKED), str(tmp_path / name)
    [offer] = offers(DocumentContext(EditorState((tmp_path,), ()), path, (path,)))
    assert offer[1:] == (tmp_path / "data.jsonl", folder, TrainingChoices(64, "assistant"))
    assert marks_findings(tmp_path) == []


@pytest.mark.parametrize("name", SOURCES)
def test_a_mask_that_the_template_cannot_give_is_reported_at_its_setting(write, tmp_path, name):
    write(name, TEMPLATE)
    assert marks_findings(tmp_path) == marks_findings(tmp_path / name) == [8]


def test_a_script_that_sets_another_template_is_left_alone(write, tmp_path):
    write("train.py", TEMPLATE, "tokenizer.chat_template = input()\n")
    assert marks_findings(tmp_path) == []
