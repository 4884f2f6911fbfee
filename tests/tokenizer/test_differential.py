"""Every route against AutoTokenizer itself, on seeded awkward text."""

import json
import random
import shutil

import pytest
import transformers
from transformers import AutoTokenizer

import weightlint
from support.inputs import generated, published, shared
from weightlint import tokenizer
from weightlint.tokenizer.loading import load

PARTS = [
    *("Hello", "world", "It's", "isn't", " n't", " 's", " ' ", " .", " ,", "!", "12345", "3.14", "x_1", "ǅ", "İ", "ß"),
    *(
        "你好，世界",
        "こんにちは",
        "한국어",
        "مرحبا",
        "नमस्ते",
        "👩‍💻",
        "🇩🇪",
        "cafe\u0301",
        "\u0301\u0301",
        "ﬁ",
        "Ａ",
        "½",
    ),
    *(
        " ",
        "  ",
        " " * 40,
        "\t",
        "\n",
        "\r\n",
        "\n\n\n",
        "\xa0",
        "\u200b",
        "\ufeff",
        "\0",
        "\x7f",
        "\ufffd",
        "▁",
        "Ġ",
        "##",
    ),
    *("<|im_start|>", "<|endoftext|>", "<s>", "</s>", "[MASK]", "<mask>", "<think>", "<|", "|>", "</w>"),
]
PUBLISHED = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "snapshot",
    "openai-community/gpt2": "snapshot",
    "google-bert/bert-base-uncased": "snapshot",
    "google-t5/t5-small": "snapshot",
    "FacebookAI/roberta-base": "snapshot",
    "openai/whisper-tiny": "live",
    "facebook/wav2vec2-base-960h": "live",
}
RELEASE = tuple(map(int, transformers.__version__.split(".")[:2]))


def assert_same(folder, texts=25):
    real = AutoTokenizer.from_pretrained(folder.resolve(), local_files_only=True)
    draw = random.Random(folder.name)
    parts = PARTS + real.all_special_tokens[:12]

    def encoding(text):
        ids = real(text, add_special_tokens=False).input_ids
        return ids, real.convert_ids_to_tokens(ids), real.decode(ids), real.decode(ids, skip_special_tokens=True)

    for size in range(texts):
        text = "".join(draw.choices(parts, k=size))
        found = weightlint.tokenize(folder, text)
        assert tuple(vars(found.text).values()) == encoding(text), text
        assert load(folder).encode(text, add_special_tokens=True) == real(text).input_ids
        if real.chat_template:
            chat = [{"role": "user", "content": text}]
            prompt = real.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
            assert tuple(vars(found.chat).values()) == (*encoding(prompt), prompt)
    assert (found.length, found.vocab_size) == (len(real), real.vocab_size)
    for role, token in found.special_tokens.items():
        name = getattr(real, f"{role}_token")
        assert (token and (token.token, token.id)) == (name and (name, getattr(real, f"{role}_token_id")))
    for marker in found.markers[:20]:
        assert tuple(vars(marker).values()) == (*encoding(marker.text), marker.text)


def test_minimind_is_read_directly():
    folder = shared("tokenizers/minimind")
    assert_same(folder, texts=60)
    assert load(folder).facts.route == ("direct" if RELEASE >= (5, 27) else "snapshot")


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_tokenizer_is_exact_and_gets_no_warning(name):
    folder = published(name)
    assert_same(folder)
    assert load(folder).facts.route == PUBLISHED[name]
    assert [finding for finding in tokenizer.findings(folder) if finding.severity != "info"] == []


@pytest.mark.parametrize(
    ("name", "kept"), [("google-t5/t5-small", "spiece.model"), ("google-bert/bert-base-uncased", "vocab.txt")]
)
def test_a_published_tokenizer_without_its_tokenizer_json(name, kept, tmp_path):
    for file in (kept, "config.json"):
        shutil.copy(published(name) / file, tmp_path)
    assert_same(tmp_path)


@pytest.mark.parametrize("name", ["sentencepiece-model", "vocab-txt", "pipeline/tokenizer_2", "split-by-option"])
def test_a_made_folder(name):
    assert_same(generated("tokenizers") / name)


@pytest.mark.parametrize(
    ("class_name", "words"), [("ByT5Tokenizer", None), ("EsmTokenizer", "<cls> <pad> <eos> <unk> H e l o <mask>")]
)
def test_a_pure_python_class(class_name, words, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": class_name}))
    if words:
        (tmp_path / "vocab.txt").write_text(words.replace(" ", "\n"))
    assert_same(tmp_path, texts=10)
    assert load(tmp_path).facts.route == "live"


@pytest.mark.parametrize(
    "changes",
    [
        {"add_prefix_space": True, "do_lower_case": True, "add_bos_token": True},
        {"clean_up_tokenization_spaces": True},
        {"pad_token": "<think>"},
        {"unk_token": "<new>"},
        {"extra_special_tokens": {"image_token": "<|eos|>"}, "template": "{{ image_token }}"},
        {"image_token": {"__type": "AddedToken", "content": "<|eos|>"}, "template": "[{{ image_token }}]"},
        {"files": {"special_tokens_map.json": {"eos_token": {"content": "<|eos|>", "lstrip": True}}}},
        {"files": {"special_tokens_map.json": {"image_token": "<|eos|>"}}, "template": "[{{ image_token }}]"},
        {"files": {"added_tokens.json": {"<new>": 262}}},
        {"added_tokens_decoder": {"4": {"content": "<|end|>", "lstrip": True, "special": True}}},
        {"files": {"config.json": {"model_type": "llama"}}},
    ],
    ids=str,
)
def test_settings_at_the_edge_of_the_direct_route(make, changes):
    assert_same(make(**changes), texts=15)


def test_messages_and_variables_reach_the_template_as_in_transformers(make):
    folder = make(template="{{ messages | tojson }} {{ tools }} {{ documents }} {{ bos_token }} {{ dict(a=mood) }}")
    chat = [{"role": "user", "content": "<é>"}, {"role": "assistant", "content": None, "reasoning": "so"}]
    for variables in ({}, {"bos_token": "mine", "mood": [1], "tools": [{"name": "t"}]}):
        real = AutoTokenizer.from_pretrained(folder).apply_chat_template(chat, tokenize=False, **variables)
        assert weightlint.tokenize(folder, "", chat, variables).chat.prompt == real
