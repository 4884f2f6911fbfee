"""What the panel is sent."""

import json
import re

import numpy
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from transformers import AutoTokenizer, BatchEncoding

from support.inputs import published, shared
from support.server import Client, ServerError
from weightlint.ide.panels import tokenizer as panel
from weightlint.ide.views import TreeQuery
from weightlint.ide.views.token_strip import PAGE_TOKENS
from weightlint.records import UsageError

CHAT = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "晴 day"},
    {"role": "user", "content": "So"},
]


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_the_runs_hold_the_whole_text_and_every_token_once(name):
    folder = published(name)
    real = AutoTokenizer.from_pretrained(folder)

    @given(
        st.lists(st.sampled_from(["Hi", " ", "  ", "\n", "你", "🙂", "e\u0301", "ﬁ", "</s>", "<mask>", "[SEP]", "."]))
    )
    def holds(parts):
        text = "".join(parts)
        strip = panel.view(folder, text)
        runs, ids = strip.runs, strip.ids
        assert "".join(run.text for run in runs) == text
        assert [number for run in runs for number in ids[run.index :][: run.count]] == real(
            text, add_special_tokens=False
        ).input_ids

    holds()


def test_a_space_belongs_to_its_token_where_offsets_are_trimmed():
    assert [run.text for run in panel.view(published("FacebookAI/roberta-base"), "a b  c").runs] == [
        "a",
        " b",
        " ",
        " c",
    ]


def test_byte_pieces_special_tokens_and_unseen_characters(make):
    strip = panel.view(make(), "é<|end|><think>\u200b")
    assert [(run.text, run.count, run.kind) for run in strip.runs] == [
        ("é", 2, "plain"),
        ("<|end|>", 1, "special"),
        ("<think>", 1, "added"),
        ("\\u200b", 3, "plain"),
    ]
    assert (strip.raws[:2], strip.pieces[:2], strip.runs[1].span) == (["Ã", "©"], ["\\xc3", "\\xa9"], (1, 8))


def test_a_long_text_comes_in_pages(make):
    folder, text = make(), "abcdefg" * 700
    pages = [panel.view(folder, text, start=start) for start in range(0, len(text), PAGE_TOKENS)]
    assert "".join(run.text for page in pages for run in page.runs) == text
    assert panel.count(folder, text) == pages[0].counts[0] == "4,900 tokens"


def test_a_note_where_decoding_loses_something_or_encoding_adds_something():
    note, additions = panel.view(published("google-bert/bert-base-uncased"), "a Bee").notes
    assert note.endswith("from character 2, `Bee` returns as `bee`.")
    assert additions.endswith("also adds `[CLS]` and `[SEP]`.")


def test_trained_tokens_are_those_of_the_assistant_mask(make):
    folder = make(
        template="{% for m in messages %}<|turn|>{% if m.role == 'user' %}{{ m.content }}{% else %}"
        "{% generation %}{{ m.content }}<|end|>{% endgeneration %}{% endif %}{% endfor %}"
    )
    real = AutoTokenizer.from_pretrained(folder)
    mask = real.apply_chat_template(CHAT, return_dict=True, return_assistant_tokens_mask=True)["assistant_masks"]
    runs = panel.view(folder, chat=panel.Chat(CHAT, {}, False)).runs
    assert [int(run.trained) for run in runs for _ in range(run.count)] == mask


def test_a_control_for_each_variable_that_the_template_reads(make):
    assert panel.header(shared("tokenizers/minimind")).controls == [panel.Control("open_thinking", ["true", "false"])]
    folder = make(
        template="{% if not date is defined %}{% set date = 'today' %}{% endif %}{{ date }}{{ bos_token }}"
        "{% if think %}{% set own = 1 %}{% endif %}{{ own }}{% if effort in ['low', 'high'] %}{% endif %}"
        "{% for d in documents %}{{ strftime_now('%Y') }}{% endfor %}{% set x = x | default(false) %}"
    )
    assert {control.name: control.choices or control.hint for control in panel.header(folder).controls} == {
        "date": '"today"',
        "documents": "",
        "effort": '"low" or "high"',
        "think": ["true", "false"],
        "x": ["true", "false"],
    }


@pytest.mark.parametrize("pasted", ["1 3\n4", "[1, 3, 4]", "tensor([[   1,    3],\n [4, -100]], device='cuda:0')"])
def test_ids_as_they_are_printed(make, pasted):
    assert panel.decode(make(), pasted).text == "<|bos|><|turn|><|end|>"


def encoded(ids):
    return {"attention_mask": ids * 0 + 1, "token_type_ids": ids * 0, "input_ids": ids, "labels": ids * 0 - 100}


PRINTERS = {
    "numpy": lambda rows: str(numpy.array(rows)),
    "numpy's repr": lambda rows: repr(numpy.array(rows, numpy.int32)),
    "numpy's numbers": lambda rows: str([list(row) for row in numpy.array(rows)]),
    "tensor": lambda rows: str(torch.tensor(rows, dtype=torch.int32)),
    "size and tensor": lambda rows: f"[INFO] {torch.tensor(rows).shape} {torch.tensor(rows)}",
    "list of tensors": lambda rows: str(list(torch.tensor(rows, dtype=torch.int32))),
    "a list to a line": lambda rows: "\r\n".join(map(str, rows)),
    "dict of tensors": lambda rows: str(BatchEncoding(encoded(torch.tensor(rows)))),
    "dict of arrays": lambda rows: str(encoded(numpy.array(rows))),
    "JSON rows": lambda rows: json.dumps([{"attention_mask": [1], "input_ids": row} for row in rows], indent=1),
}


@pytest.mark.parametrize("printer", PRINTERS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (3, 1), (3, 40)])
def test_each_row_of_a_printed_batch_is_decoded(make, printer, shape):
    rows = numpy.random.default_rng(0).integers(0, 90, shape).tolist()
    folder = make()
    real = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert panel.decode(folder, PRINTERS[printer](rows)).rows == real.decode_batch(rows, skip_special_tokens=False)


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("1 two", "`two` is not"),
        ("[1, ..., 3]", "`...` is not"),
        ("262", "no id 262"),
        ("{'attention_mask': [1, 1]}", "only `attention_mask`"),
    ],
)
def test_ids_that_cannot_be_decoded(make, pasted, cause):
    with pytest.raises(UsageError, match=re.escape(cause)):
        panel.decode(make(), pasted)


def test_the_vocabulary_is_searched_by_text_raw_form_and_id():
    def first(search, scope="All tokens"):
        return panel.vocabulary(shared("tokenizers/minimind"), TreeQuery(filter=search), scope).rows[0].cells

    assert first("是什么") == first("3013") == first("æĺ¯ä»Ģä¹Ī") == ['"是什么"', "3013", ""]
    assert first("", "Special tokens") == ['"<|endoftext|>"', "0", "special: pad, unk"]
    assert first("think", "Added tokens") == ['"<think>"', "25", "added"]


def test_a_comparison_marks_the_first_difference(make):
    one, other = make("one"), make("other", additional_special_tokens=["<new>"])
    assert panel.compare(one, other, "abc").marked is None
    found = panel.compare(one, other, "a" * 2500 + "<new>")
    assert (found.marked, found.strips[0].start) == (2500, PAGE_TOKENS) and "`<` against `<new>`" in found.verdict


def test_a_comparison_names_tokens_by_their_text(make):
    one, other = make(), shared("tokenizers/minimind")
    assert "part of `是` (bytes `\\xe6`) against `是什么`" in panel.compare(one, other, "是什么").verdict
    assert "` ` against ` the`" in panel.compare(one, other, " the").verdict


def test_through_the_server_a_saved_template_is_seen_and_a_bad_one_is_survived(make, tmp_path):
    folder = make(template="{{ 'x' * 10**12 }}")
    params = {"uri": folder.as_uri(), "chat": {"messages": CHAT, "variables": {"n": "2"}, "generation_prompt": True}}
    with Client(tmp_path) as client:
        with pytest.raises(ServerError, match="was stopped"):
            client.request("weightlint/tokenizer/view", params)
        (folder / "chat_template.jinja").write_text("{{ 'x' * n }}")
        assert client.request("weightlint/tokenizer/view", params)["total"] == 2
        found = client.request("weightlint/tokenize", {"uri": folder.as_uri(), "text": "", "variables": {"n": 3}})
        assert (found["schema"], found["chat"]["prompt"]) == (1, "xxx")
