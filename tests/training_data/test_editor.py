"""The panel's requests, and the squiggles and hover of an open `.jsonl`."""

import json

import pytest

from support.byte_tokenizer import TEMPLATE
from support.rows import MARKED, chat_tokens, exchange, json_lines, write_rows
from support.server import Client
from weightlint.ide.panels import dataset
from weightlint.ide.panels.dataset import RowChoice
from weightlint.ide.rows.choices import TrainingChoices
from weightlint.ide.rows.review import MOST_PROBLEMS, review

SHORT, LONG = {"messages": exchange()}, {"messages": exchange(answer="绿" * 20)}


def whole_view(path, folder, choices, row):
    while not (view := dataset.view(path, folder, choices, row)).ended:
        pass
    return view


def text_with(row, fate):
    return "".join(run.text for run, its in zip(row.strip.runs, row.fates, strict=True) if its == fate)


def test_the_panel_steps_through_a_faults_rows_and_the_length_moves_the_cut(make, tmp_path):
    path, folder = write_rows(tmp_path / "d.jsonl", [SHORT, LONG, SHORT, LONG]), make(template=MARKED)
    before_answer = chat_tokens(exchange()[:1]) + len("_assistant\n")
    view = whole_view(path, folder, TrainingChoices(before_answer + 7, "assistant"), RowChoice(1, "CUT_ANSWER"))
    assert [fault.title for fault in view.faults] == ["2 rows lose the end of their answer"]
    assert (view.row.title, view.row.count, view.row.line) == ("Row 4", 2, 4)
    # The third character has lost two of its three bytes.
    assert (text_with(view.row, "loss"), text_with(view.row, "cut")) == ("绿" * 2, "绿" * 18 + "<|end|>\n")
    view = whole_view(path, folder, TrainingChoices(None, "assistant"), RowChoice(1, "CUT_ANSWER"))
    assert (view.faults, text_with(view.row, "loss")) == ([], "绿" * 20 + "<|end|>")


def test_a_row_is_found_by_its_line_and_an_unsaved_one_is_shown(make, tmp_path):
    (path := tmp_path / "d.jsonl").write_text(json_lines([SHORT]) + "\n" + json_lines([{"text": "saved"}]))
    folder, choices = make(), TrainingChoices()
    assert whole_view(path, folder, choices, RowChoice(line=1)).row.chat.messages == exchange()
    assert whole_view(path, folder, choices, RowChoice(line=3)).row.title == "Row 2"
    assert whole_view(path, folder, choices, RowChoice(line=3, content='{"text": "new"}')).row.text == "new<|end|>"


def test_figures_come_before_the_end_and_say_so(make, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "_READING_SECONDS", 0)
    path, folder = write_rows(tmp_path / "d.jsonl", [SHORT] * 5000), make()
    first = dataset.view(path, folder, TrainingChoices(), RowChoice())
    assert not first.ended and 0 < first.rows_read < 5000 and first.row.strip.total == chat_tokens(exchange())
    assert dataset.view(path, folder, TrainingChoices(), RowChoice(), read_on=False).rows_read == first.rows_read
    assert whole_view(path, folder, TrainingChoices(), RowChoice()).rows_read == 5000


@pytest.mark.parametrize("row", [{"step": 1, "loss": 0.5}, {"id": 1, "text": 7}, {"messages": 3}])
def test_a_log_gets_no_squiggles(make, row):
    assert review(json_lines([row] * 3) + "{oops", make(), TrainingChoices()) == []


def test_squiggles_end_at_a_limit_and_say_so(make):
    problems = review(json_lines([SHORT]) + "oops\n" * 2 * MOST_PROBLEMS, make(), TrainingChoices())
    assert len(problems) == MOST_PROBLEMS + 1 and "not checked" in problems[-1].message


def test_squiggles_follow_the_text_the_panels_length_and_the_template(make, tmp_path):
    folder = make()

    def expect(*wanted):
        def matches(params):
            return [(each["range"]["start"]["line"], each["code"]) for each in params["diagnostics"]] == list(wanted)

        assert client.wait_for("textDocument/publishDiagnostics", matches)["uri"] == uri

    with Client(tmp_path) as client:
        uri = client.open("d.jsonl", json_lines([SHORT, LONG]) + "\r\n{oops")
        client.notify("weightlint/activeTokenizer", {"uri": folder.as_uri()})
        expect((3, "malformed-row"))
        choices = {"uri": uri, "tokenizer": folder.as_uri(), "choices": {"max_length": 30}}
        client.notify("weightlint/trainingChoices", choices)
        expect((1, "truncated-answer"), (3, "malformed-row"))
        hover = client.hover("d.jsonl", json.dumps(LONG) + "‸")
        tokens = chat_tokens(LONG["messages"])
        assert f"{tokens} tokens" in hover and f"30 with loss · 0 masked · {tokens - 30} cut off" in hover
        expect((0, "truncated-answer"))
        (folder / "chat_template.jinja").write_text(TEMPLATE.replace("message.content", "''"))
        expect((0, "dropped-content"))
        client.notify("weightlint/activeTokenizer", {"uri": None})
        expect()
