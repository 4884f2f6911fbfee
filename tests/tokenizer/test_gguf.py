"""A GGUF's own tokenizer, against llama.cpp's `llama-tokenize`."""

import itertools
import json
import random
import subprocess

import gguf
import pytest
from tokenizers.pre_tokenizers import ByteLevel

import weightlint
from support import llama_cpp
from weightlint import tokenizer
from weightlint.ide.panels import targets, weights
from weightlint.ide.panels import tokenizer as panel
from weightlint.tokenizer.gguf.splitters import SPLITTERS
from weightlint.tokenizer.loading import load

FRAGMENTS = [
    *("the", "Hello", "camelCase", "HTTPServer", "I'M", "we'll", "don't", "'Re", "x", "naïve", "ÉCOLE", "Привет"),
    *("1", "42", "2048", "1234567", "3.14", "½", "٣٤", "你好", "カタカナ", "한국어", "नमस्ते", "e\u0301", "🦙", "👩‍💻"),
    *(" ", " ", " ", "  ", "    ", " " * 19, "\t", "\n", "\n\n", "\n" * 40, "\r\n", "\u00a0", "\u3000", "\u2003"),
    *"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
    *("...", "//", "。", "，", "…", "“", "€", "©", "▁", "\u200b", "\ufeff", "\x04", "\x7f", "\x85", "</s>"),
]
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
MARKERS = ["<|im_start|>", "<|im_end|>", "<|over|>", "<|begin|>"]


def awkward_text(markers=(), size=4000):
    return "".join(random.Random(0).choices([*FRAGMENTS, *markers], k=size))


def llama_tokenize(path, text, *options):
    command = [llama_cpp.llama_tool("llama-tokenize"), "-m", path, "--stdin", "--ids", "--no-escape", "--log-disable"]
    return json.loads(subprocess.run([*command, *options], input=text.encode(), capture_output=True, check=True).stdout)


def write_gguf(path, pre="qwen2", template=CHATML, eos="<|im_end|>", endian=gguf.GGUFEndian.LITTLE, model="gpt2"):
    """Any two bytes of the test's text merge, so a word that is cut elsewhere changes the ids."""
    [(spelled, _)] = ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str(awkward_text())
    pairs = list(dict.fromkeys(itertools.pairwise(spelled)))
    # No merge leads to `the`, which shows whether whole words are looked up.
    tokens = [*sorted(ByteLevel.alphabet()), *map("".join, pairs), "the", "Ġthe", *MARKERS]
    writer = gguf.GGUFWriter(path, "llama", endianess=endian)
    writer.add_tokenizer_model(model)
    if pre:
        writer.add_tokenizer_pre(pre)
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in MARKERS else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(list(map(" ".join, pairs)))
    writer.add_bos_token_id(tokens.index("<|begin|>"))
    writer.add_eos_token_id(tokens.index(eos))
    writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def codes(findings):
    return [(finding.code, finding.severity) for finding in findings]


@pytest.mark.parametrize("pre", [None, *sorted(SPLITTERS.keys() - {"gemma4"})])
def test_each_pre_tokenizer_cuts_as_llama_cpp_does(tmp_path, pre):
    path, text = write_gguf(tmp_path / "model.gguf", pre), awkward_text(MARKERS, 2000)
    assert load(path).encode(text, add_special_tokens=True) == llama_tokenize(path, text)


@pytest.mark.parametrize("name", ["llama-spm", "phi-3", "gpt-neox", "llama-bpe", "deepseek-coder", "gemma-4"])
def test_real_vocabularies(name):
    path = llama_cpp.vocabulary(name)
    engine = load(path)
    text = awkward_text([added.token for added in engine.facts.added[:12]])
    assert engine.encode(text, add_special_tokens=True) == llama_tokenize(path, text)
    assert engine.locate(text)[0] == llama_tokenize(path, text, "--no-bos")
    assert engine.decode(engine.encode("Two  words,\n 你好 🦙")) == "Two  words,\n 你好 🦙"


def test_sentence_pieces_cover_their_text():
    text = "Hello  world</s>🦙"
    _, spans = load(llama_cpp.vocabulary("llama-spm")).locate(text)
    assert [text[start:end] for start, end in spans] == ["Hello", " ", " world", "</s>", "", *"🦙" * 4]


def test_a_converted_model_agrees_with_llama_cpp_and_its_folder():
    path, folder = llama_cpp.smollm2_gguf("Q4_K_M"), llama_cpp.smollm2()
    text = awkward_text(["<|im_end|>"])
    result = weightlint.tokenize(path, text)
    assert result.text.ids == llama_tokenize(path, text, "--no-bos")
    assert result.findings == ()
    chat = panel.Chat([{"role": "user", "content": "What is 12 × 2048?"}], {}, generation_prompt=True)
    assert panel.compare(path, folder, chat=chat).verdict == "Both give the same tokens and the same ids."


def test_compare_shows_a_wrong_pre_tokenizer(tmp_path):
    right, wrong = write_gguf(tmp_path / "right.gguf", "llama-bpe"), write_gguf(tmp_path / "wrong.gguf", "qwen2")
    comparison = panel.compare(right, wrong, "x42")
    assert (comparison.names, comparison.marked) == (["right.gguf", "wrong.gguf"], 1)


@pytest.mark.parametrize(("change", "named"), [({"pre": "kimi-k2"}, "`kimi-k2`"), ({"model": "rwkv"}, "`rwkv`")])
def test_what_cannot_be_reproduced_gets_no_ids(tmp_path, change, named):
    result = weightlint.tokenize(write_gguf(tmp_path / "model.gguf", **change), "Hello")
    assert (result.text, result.chat, codes(result.findings)) == (None, None, [("unsupported-format", "error")])
    assert named in result.findings[0].message


@pytest.mark.parametrize("pre", ["qwen2", "kimi-k2"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"eos": "<|over|>"}, []),  # llama.cpp stops at `<|im_end|>` by its name.
        ({"template": CHATML.replace("im_end", "over")}, [("eos-mismatch", "warning")]),
        ({"template": CHATML.replace("{% endfor %}", "")}, [("template-error", "error")]),
    ],
)
def test_templates_are_judged_with_or_without_ids(tmp_path, pre, change, expected):
    findings = tokenizer.findings(write_gguf(tmp_path / "model.gguf", pre, **change))
    unexamined = [("unsupported-format", "info")] if pre == "kimi-k2" else []
    assert codes(findings) == expected + unexamined
    assert all(finding.line is None for finding in findings)


def test_a_missing_pre_tokenizer_is_named(tmp_path):
    result = weightlint.tokenize(write_gguf(tmp_path / "model.gguf", pre=None))
    assert codes(result.findings) == [("missing-pretokenizer", "warning")]


def test_byte_order_and_name_do_not_matter(tmp_path):
    plain = weightlint.tokenize(write_gguf(tmp_path / "model.gguf"))
    assert plain.chat.prompt.endswith("<|im_end|>\n<|im_start|>assistant\n")
    assert weightlint.tokenize(write_gguf(tmp_path / "sha256-模型", endian=gguf.GGUFEndian.BIG)) == plain


def test_a_damaged_header_gives_a_finding_or_an_answer(tmp_path):
    content = write_gguf(tmp_path / "whole.gguf", template="").read_bytes()
    chance = random.Random(0)
    for number in range(20):
        cut = tmp_path / f"cut{number}.gguf"
        cut.write_bytes(content[: chance.randrange(8, len(content) - 64)])
        assert codes(weightlint.tokenize(cut).findings) == [("truncated", "error")]
        changed = bytearray(content)
        changed[chance.randrange(400)] ^= 1 << chance.randrange(8)
        (tmp_path / f"changed{number}.gguf").write_bytes(changed)
        result = weightlint.tokenize(tmp_path / f"changed{number}.gguf")
        assert result.text or result.findings


def test_the_editor_offers_it(tmp_path):
    path = write_gguf(tmp_path / "model.gguf")
    assert weights.overview(path).has_tokenizer
    assert path in [choice.uri for choice in targets.choices([tmp_path], ["tokenizers"])]
    assert panel.header(path).summary.startswith("GGUF BPE (qwen2)")
    assert "model.gguf" in weightlint.tokenize(tmp_path).findings[0].message
