"""Where findings point, what they say, and what is left alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from safetensors.numpy import save_file
from transformers import AutoTokenizer

import weightlint
from support.command import weightlint_process
from support.inputs import ROOT, generated, published
from weightlint import tokenizer
from weightlint.ide.mentions.token_hover import describe_token


def pointed_at(folder):
    """Each finding's code, file and the rest of its line."""
    found = []
    for finding in tokenizer.findings(folder):
        line = Path(finding.path).read_text(encoding="utf-8").split("\n")[finding.line - 1]
        found.append((finding.code, Path(finding.path).name, line[finding.column - 1 :][:18]))
    return found


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("template-syntax", ("template-error", "chat_template.jinja", "{{ message.content")),
        ("template-undefined", ("template-error", "tokenizer_config.json", "{{ bos_token + ' '")),
        ("double-bos-in-template", ("double-bos", "tokenizer_config.json", "bos_token }}<|bos|")),
        ("split-turn-end", ("split-special-token", "tokenizer_config.json", "<|im_end|>\\n{% end")),
        ("split-by-option", ("split-special-token", "tokenizer_config.json", '"split_special_tok')),
        ("eos-not-a-stop", ("eos-mismatch", "generation_config.json", '"eos_token_id": 2')),
        ("embedding-lacks-pad", ("vocab-exceeds-embedding", "tokenizer_config.json", '"pad_token": "[PAD')),
        ("pad-is-eos", ("pad-is-eos", "tokenizer_config.json", '"pad_token": "<|en')),
        ("remote-code", ("needs-remote-code", "tokenizer_config.json", '"auto_map": {')),
        ("class-rebuilds", ("class-overrides-file", "tokenizer_config.json", '"tokenizer_class":')),
        ("template-json", ("template-ignored", "chat_template.json", '"chat_template": "')),
    ],
)
def test_a_finding_points_at_its_cause(case, expected):
    assert pointed_at(generated("tokenizers") / case) == [expected]


def test_a_template_line_inside_json_is_found_past_its_escapes(make):
    folder = make(template=None, chat_template='"é😀"\n\t\\\n  {{ 1 / 0 }}')
    assert pointed_at(folder) == [("template-error", "tokenizer_config.json", '{{ 1 / 0 }}"')]
    assert "line 3 of the template" in tokenizer.findings(folder)[0].message


@pytest.mark.parametrize("name", ["tokenizer_config.json", "tokenizer.json", "special_tokens_map.json", "config.json"])
def test_broken_json_is_named_with_its_line(make, name):
    [finding] = weightlint.tokenize(make(files={name: '{\n"a": 1,\n"b": oops}'})).findings
    assert (finding.code, Path(finding.path).name, finding.line, finding.column) == ("corrupt", name, 3, 6)


def test_a_broken_generation_config_does_not_stop_encoding(make):
    result = weightlint.tokenize(make(files={"generation_config.json": "{"}), "abc")
    assert (len(result.text.ids), [finding.code for finding in result.findings]) == (3, ["corrupt"])


def test_the_weights_overrule_the_config_on_the_embedding(make):
    folder = make(files={"config.json": {"model_type": "llama", "vocab_size": 300}})
    assert tokenizer.findings(folder) == []
    save_file({"model.embed_tokens.weight": numpy.zeros((261, 2), "float32")}, folder / "model.safetensors")
    [finding] = tokenizer.findings(folder)
    assert (finding.code, finding.severity) == ("vocab-exceeds-embedding", "error")
    assert "`<think>` (id 261)" in finding.message and "resize_token_embeddings(262)" in finding.message


@pytest.mark.parametrize(("architecture", "codes"), [("LlamaForCausalLM", ["eos-mismatch"]), ("LlamaModel", [])])
def test_stop_ids_come_from_the_model_config_only_if_it_generates(make, architecture, codes):
    config = {"model_type": "llama", "architectures": [architecture], "eos_token_id": 2}
    assert [finding.code for finding in tokenizer.findings(make(files={"config.json": config}))] == codes


@pytest.mark.parametrize(
    "template",
    [
        "{% for _ in range(100000) %}" * 3 + "{% endfor %}" * 3,
        "{% set n = namespace(s='x') %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% for _ in range(100000) %}{{ messages[0].role * 9999 }}{% endfor %}",
        "{{ 'x' * 10**12 }}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    ],
)
def test_a_runaway_template_is_stopped_and_the_next_one_works(make, template):
    folder = make(template=template)
    result = weightlint.tokenize(folder, "abc")
    assert (result.chat, len(result.text.ids)) == (None, 3)
    assert [(finding.code, finding.severity) for finding in result.findings] == [("template-error", "error")]
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}!")
    assert weightlint.tokenize(folder, "abc").chat.prompt == "abc!"


def test_a_folders_own_code_never_runs():
    tripwire = Path(os.environ["WEIGHTLINT_CACHE"], "tripped")
    environment = {**os.environ, "TRIPWIRE": str(tripwire), "WEIGHTLINT_CACHE": f"{tripwire}-cache"}
    folder = generated("tokenizers") / "remote-code"
    done = weightlint_process("tokenize", folder, "--json", env=environment, input="y\n")
    assert [(each["code"], each["severity"]) for each in done.json["findings"]] == [("needs-remote-code", "error")]
    assert done.status == 1 and not tripwire.exists()


def test_another_librarys_tokenizer_json_is_no_fault(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps({"class_name": "Tokenizer", "config": {"num_words": 9}}))
    assert tokenizer.findings(tmp_path) == []
    assert [finding.code for finding in weightlint.tokenize(tmp_path).findings] == ["no-tokenizer"]


def test_a_snapshot_is_not_used_for_changed_files(make):
    folder = make(tokenizer_class="GPT2Tokenizer", unk_token="<|eos|>", additional_special_tokens=["<a>"])
    assert len(weightlint.tokenize(folder, "<a><b>").text.ids) == 1 + 3
    config = folder / "tokenizer_config.json"
    config.write_text(config.read_text().replace('"<a>"', '"<a>", "<b>"'))
    assert len(weightlint.tokenize(folder, "<a><b>").text.ids) == 2


@pytest.mark.parametrize(
    "name",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-t5/t5-small",
        "openai-community/gpt2",
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
    ],
)
def test_an_overview_is_right_before_any_load(name, tmp_path, monkeypatch):
    monkeypatch.setenv("WEIGHTLINT_CACHE", str(tmp_path))
    real, found = AutoTokenizer.from_pretrained(published(name)), tokenizer.overview(published(name) / "tokenizer.json")
    assert (found.length, found.has_template) == (len(real), bool(real.chat_template))
    named = {key: token for key, token in real.special_tokens_map.items() if isinstance(token, str)}
    assert {f"{role}_token": (each.token, each.id) for role, each in found.special_tokens.items()} == {
        key: (token, real.convert_tokens_to_ids(token)) for key, token in named.items()
    }


def test_an_empty_vocabulary_does_not_pass_for_a_tokenizer(make):
    folder = make(tokenizer_class="LlamaTokenizer", files={"tokenizer.model": ""})
    (folder / "tokenizer.json").unlink()
    assert [finding.code for finding in tokenizer.findings(folder)] == ["empty-file"]


def test_with_no_library_installed_only_what_the_files_show_is_reported():
    source = "import sys, weightlint.tokenizer as t; print([[f.code for f in t.findings(p)] for p in sys.argv[1:]])"
    folders = [generated("tokenizers") / name for name in ("lfs-pointer", "sentencepiece-model")]
    done = subprocess.run(
        [sys.executable, "-S", "-c", source, *folders], cwd=ROOT / "server", capture_output=True, text=True
    )
    assert done.stdout.strip() == "[['lfs-pointer'], []]", done.stderr


def test_a_token_hover_gives_the_id_or_says_that_it_splits(make):
    folder = make("mine")
    assert describe_token(folder, "<|end|>") == "`<|end|>` is **id 4** in `mine`\n\nA special token: the `eos_token`."
    assert "**id 261**" in describe_token(folder, "<think>") and "not special" in describe_token(folder, "<think>")
    assert "`<|im_end|>` **splits into 10 tokens**" in describe_token(folder, "<|im_end|>")
    assert [describe_token(folder, text) for text in ("<div>", "[INFO]", "a")] == [None] * 3
