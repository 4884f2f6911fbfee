"""What is said of rows and templates, and what is not."""

import pytest

from support.byte_tokenizer import TEMPLATE
from support.command import weightlint
from support.rows import MARKED, chat_tokens, exchange, message, write_rows
from weightlint import tokenize, tokenizer
from weightlint.datasets.preparing import trl_templates

CALL = {"type": "function", "function": {"name": "forecast", "arguments": {"city": "Bern"}}}
TOOLS = [{"type": "function", "function": {"name": "forecast"}}]


@pytest.fixture
def judge(make, tmp_path):
    def findings(rows, template=TEMPLATE, **settings):
        path = write_rows(tmp_path / "d.jsonl", rows)
        return tokenize(make(template=template), dataset=path, **settings).findings

    return findings


def each_message(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


def test_the_summary_leads_with_what_the_length_does(make, tmp_path):
    chats = [exchange()] * 6 + [exchange(answer="a" * 55)] * 30 + [exchange(question="q" * 70)] * 4
    path = write_rows(tmp_path / "d.jsonl", [{"messages": chat} for chat in chats])
    report = tokenize(make(template=MARKED), dataset=path, loss="assistant", max_length=64).dataset
    enough = chat_tokens(chats[-1]) - 1
    assert report.summary == (
        "30 of 40 rows lose the end of their answer at 64 tokens; 4 have nothing to learn from. "
        f"{enough} would keep 95% whole."
    )

    chats.append(exchange(answer="a" * 300))
    path = write_rows(tmp_path / "longer.jsonl", [{"messages": chat} for chat in chats])
    report = tokenize(make(template=MARKED), dataset=path, loss="assistant", max_length=64).dataset
    assert report.summary.endswith(f"95% whole. {chat_tokens(chats[-1]) - 1} would keep all whole.")


def test_without_a_length_nothing_is_cut_and_trls_default_is_told(make, tmp_path):
    rows = [{"prompt": "q", "completion": "a" * 1100}, {"prompt": "q" * 1100, "completion": "a"}]
    result = tokenize(make(), dataset=write_rows(tmp_path / "d.jsonl", rows))
    assert (result.findings, result.dataset.loss_tokens) == ((), 1101 + 2)
    assert "1,024, TRL would cut 1 row short and drop 1 row" in result.dataset.summary


def test_a_row_shows_each_fate_in_words(make, tmp_path):
    path = write_rows(tmp_path / "d.jsonl", [{"prompt": "ab\x1b", "completion": "cdef"}])
    done = weightlint("tokenize", make(), "--dataset", path, "--row", 1, "--max-length", 5)
    lines = [line.split() for line in done.out.splitlines()]
    assert ["masked", "3", r'"ab\u001b"'] in lines and ["loss", "2", '"cd"'] in lines
    assert ["cut", "3", '"ef<|end|>"'] in lines
    assert weightlint("tokenize", make(), "--dataset", path, "--row", 2).status == 2


@pytest.mark.parametrize(("spare", "codes"), [(0, []), (-1, ["truncated-answer"])])
def test_what_follows_the_last_end_token_is_no_part_of_the_answer(judge, spare, codes):
    rows = [{"messages": exchange()}, {"messages": [*exchange(), message("user", "Thanks")]}]
    findings = judge(rows, max_length=chat_tokens(exchange()) - 1 + spare)
    assert [(finding.code, finding.rows) for finding in findings] == [(code, 2) for code in codes]


@pytest.mark.parametrize(
    ("template", "row", "lost"),
    [
        # Its name is in the rendering all the same, among the tools.
        (
            "{{ tools | tojson }}" + TEMPLATE,
            {"messages": [message("user", "Hi"), message("assistant", "", tool_calls=[CALL])], "tools": TOOLS},
            "tool call 1 of message 2",
        ),
        (
            each_message("{% if loop.first or m.role != 'system' %}{{ m.content }}<|end|>{% endif %}"),
            {"messages": [*exchange("Be brief"), message("system", "Be brief"), *exchange()]},
            "the text of message 3",
        ),
        (
            each_message("{{ m.content.split('</think>')[-1] }}<|end|>"),
            {"messages": exchange(answer="<think>Hm</think>Yes")},
            "the reasoning in message 2",
        ),
    ],
)
def test_dropped_content_is_named(judge, template, row, lost):
    [finding] = judge([{"messages": exchange()}, row], template)
    assert (finding.code, finding.line, finding.rows) == ("dropped-content", 2, 1)
    assert lost in finding.message


@pytest.mark.parametrize(
    ("template", "messages"),
    [
        (each_message("{{ m.content | tojson }}<|end|>"), exchange('Say "a"\n', "a\\")),
        (
            each_message("{{ m.content if loop.last else m.content.split('</think>')[-1] }}<|end|>"),
            exchange(answer="<think>Hm</think>Yes") * 2,
        ),
        (each_message("{{ m.role }}: {{ m.content }}\n###\n"), exchange()),
        (
            each_message("{{ 'A' if m.role == 'model' else 'Q' }}{{ m.content }}"),
            [message("user", "a"), message("model", "b")],
        ),
    ],
)
def test_a_template_that_does_these_rows_no_harm_is_quiet(judge, template, messages):
    assert judge([{"messages": messages}], template) == ()


def test_a_header_in_plain_text_is_seen_too(judge):
    template = each_message("{{ m.role }}: {{ m.content }}\n") + "assistant:"
    assert [finding.code for finding in judge([{"messages": exchange()}], template)] == ["generation-prompt-ignored"]


def test_both_renderings_are_shown_where_they_part(judge):
    rows = [{"prompt": exchange()[:1], "completion": exchange()[1:]}]
    [finding] = judge(rows, TEMPLATE + "{{ '<think>' if add_generation_prompt }}")
    assert r"the prompt alone has `<think>`, and the whole row has `Yes<|end|>\n`" in finding.message


def test_an_end_token_outside_the_marks(judge):
    template = MARKED.replace("<|end|>{% endgeneration %}", "{% endgeneration %}<|end|>")
    assert [each.code for each in judge([{"messages": exchange()}], template, loss="assistant")] == [
        "untrained-end-token"
    ]


def test_missing_marks_are_only_a_warning_where_trl_cannot_be_asked(judge, monkeypatch):
    rows = [{"messages": exchange()}]
    assert [(each.code, each.severity) for each in judge(rows, loss="assistant")] == [("no-generation-marks", "error")]
    monkeypatch.setattr(trl_templates, "identity", lambda _: None)
    assert [each.severity for each in judge(rows, loss="assistant")] == ["warning"]


def test_a_broken_template_does_not_harm_texts(judge):
    assert judge([{"text": "abc"}], "{% if %}") == ()


@pytest.mark.parametrize("big", ["{{ 'x' * 10**12 }}", "{% for _ in range(99999) %}" * 3 + "{% endfor %}" * 3])
def test_a_row_on_which_the_template_runs_away_ends_the_scan(make, tmp_path, big):
    folder = make(template="{% if messages[0].content == 'big' %}" + big + "{% endif %}" + TEMPLATE)
    path = write_rows(tmp_path / "d.jsonl", [{"messages": exchange(question)} for question in ("a", "big", "a")])
    result = tokenize(folder, dataset=path)
    assert (result.dataset.rows, [(each.code, each.line) for each in result.findings]) == (1, [("template-error", 2)])


@pytest.mark.parametrize(
    ("template", "severity"),
    [
        (each_message("{{ m.content[0].text + '.' }}"), "info"),
        ("{% for tool in tools %}{{ tool.function.name }}{% endfor %}", "info"),
        ("{% if not messages[0].language %}{{ raise_exception('Name a language') }}{% endif %}", "info"),
        ("{{ raise_exception('Never') }}", "error"),
        ("{% if messages %}{{ nothing.at.all }}{% endif %}", "error"),
    ],
)
def test_a_template_that_needs_more_than_plain_text_is_not_broken(make, template, severity):
    folder = make(template=template)
    for findings in (tokenizer.findings(folder), tokenize(folder).findings):
        assert [(finding.code, finding.severity) for finding in findings] == [("template-error", severity)]


def test_a_template_that_takes_seconds_to_compile_is_no_loop(make):
    branches = "".join(
        f"{{% if mode == {number} %}}{{{{ a.b[{number}] | trim }}}}{{% endif %}}" for number in range(3000)
    )
    assert tokenize(make(template=branches + "{{ messages[0].content }}"), "abc").chat.prompt == "abc"
