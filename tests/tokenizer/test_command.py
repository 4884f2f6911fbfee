"""`weightlint tokenize`."""

import json

import pytest

from support.command import weightlint
from support.inputs import published, shared
from weightlint import tokenize
from weightlint.records import UsageError
from weightlint.tokenizer.engine import MAX_CHARACTERS

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
#: A marker, the role and a line end, the content, a marker and a line end.
CHAT_TOKENS = (1 + 5 + 2 + 2) + (1 + 10 + 3 + 2)


def test_the_accepted_spellings_agree():
    folder, text = shared("tokenizers/minimind"), ("--text", "MiniMind 是什么？", "--json")
    short = weightlint("tokenize", "--tokenizer_path", folder, "--open_thinking", *text).json
    assert short == weightlint("tokenize", folder / "tokenizer.json", "--var", "open_thinking=true", *text).json
    assert len(short["chat"]["ids"]) == 21
    assert {marker["text"]: marker["ids"] for marker in short["markers"]}["<think>"] == [25]


def test_a_hub_id_in_the_local_cache():
    published("openai-community/gpt2")
    assert weightlint("tokenize", "openai-community/gpt2", "--text", "Hello", "--json").json["text"]["ids"] == [15496]


def test_text_output_cannot_steer_the_terminal(make):
    done = weightlint("tokenize", make(), "--text", "a\x1b[2J\u202e")
    assert done.status == 0 and "Text  8 tokens, 6 characters" in done.out
    assert "\x1b" not in done.out and "\u202e" not in done.out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_messages_as_editors_save_them(make, tmp_path, encoding):
    (tmp_path / "m.json").write_text(json.dumps(CHAT, indent=1), encoding=encoding, newline="\r\n")
    done = weightlint(
        "tokenize", make(), "--messages", tmp_path / "m.json", "--var", "add_generation_prompt=false", "--json"
    )
    assert len(done.json["chat"]["ids"]) == CHAT_TOKENS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[{", "is not valid JSON"),
        ("[]", "one or more"),
        ("null", "one or more"),
        ('{"role": "user"}', "must be a list"),
        ('["hi"]', "Message 1 must be an object"),
        ('[{"role": "user", "content": ""}, {"content": "x"}]', "Message 2 has no `role`"),
        ('[{"role": "user", "text": "x"}]', "Message 1 has no `content`"),
    ],
)
def test_malformed_messages_are_named(make, tmp_path, content, cause):
    (tmp_path / "m.json").write_text(content)
    done = weightlint("tokenize", make(), "--messages", tmp_path / "m.json")
    assert done.status == 2 and cause in done.err


def test_a_template_that_rejects_the_messages(make):
    folder = make(template="{% if mood %}\n{{ raise_exception('No moods') }}{% endif %}")
    done = weightlint("tokenize", folder, "--var", "mood=good", "--json")
    [finding] = done.json["findings"]
    assert (done.status, done.json["chat"], finding["line"]) == (1, None, 2) and "No moods" in finding["message"]


def test_a_folder_that_is_no_tokenizer_or_not_there(make, tmp_path):
    make("tokenizer_2")
    done = weightlint("tokenize", ".", "--json", cwd=tmp_path)
    assert done.status == 1 and "Try `tokenizer_2`" in done.json["findings"][0]["message"]
    assert weightlint("tokenize", tmp_path / "absent").status == 2


@pytest.mark.parametrize(("size", "last", "cause"), [(MAX_CHARACTERS, "a", "the limit is"), (1, "\ud800", "surrogate")])
def test_a_text_that_cannot_be_encoded(make, size, last, cause):
    with pytest.raises(UsageError, match=cause):
        tokenize(make(), "a" * size + last)


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("Model.GGUF", "GGUF", "truncated"),
        ("sha256-6a0746a1", "GGUF", "truncated"),
        ("new_tokenizer.json", "{}", "no-tokenizer"),
        ("draft.jinja", "", "no-tokenizer"),
    ],
)
def test_a_file_with_its_own_tokenizer_is_not_answered_for_by_its_folder(make, name, content, code):
    done = weightlint("tokenize", make(files={name: content}) / name, "--json")
    assert (done.status, done.json["text"], done.json["findings"][0]["code"]) == (1, None, code)


def test_a_revision_in_the_local_cache(make, tmp_path, monkeypatch):
    model = tmp_path / "models--acme--open"
    (model / "snapshots").mkdir(parents=True)
    make().rename(model / "snapshots/abc1")
    (model / "refs/refs/pr").mkdir(parents=True)
    (model / "refs/refs/pr/1").write_text("abc1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    assert len(tokenize("hf://acme/open@refs/pr/1", "abc").text.ids) == 3


@pytest.mark.parametrize("name", ["AutoProcessor", "AutoConfig", "AutoModel", "AutoTokenizer", "CLIPProcessor"])
def test_a_class_that_is_no_tokenizer_is_not_loaded(make, capfd, name):
    auto_map = {"auto_map": {"AutoProcessor": "own.Processor", "AutoConfig": "own.Config"}}
    folder = make(tokenizer_class=name, files={"config.json": auto_map, "own.py": ""}, **auto_map)
    [finding] = tokenize(folder).findings
    assert f"`tokenizer_class` is `{name}`" in finding.message
    assert "custom code" not in "".join(capfd.readouterr())
