"""The same rows give the same result however they are kept, and a broken file gets a clear answer."""

import csv
import gzip
import io
import json
import os
import random

import numpy
import pyarrow
import pyarrow.ipc
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.command import weightlint
from support.rows import chat_tokens, exchange, json_lines, write_rows
from weightlint import tokenize
from weightlint.datasets import scan, table
from weightlint.datasets.reading import json_rows
from weightlint.datasets.reading.batch import Position
from weightlint.records import MissingPackage, WeightlintError
from weightlint.runtime import packages, progress

#: Enough for several batches.
PAIRS = [{"prompt": f'{number} "绿",\r\n', "completion": "é" * (number % 90 + 1)} for number in range(2500)]


def tokens_of(pair):
    return len((pair["prompt"] + pair["completion"]).encode()) + 1


def as_csv(delimiter):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter).writerows([PAIRS[0], *(pair.values() for pair in PAIRS), ["", ""]])
    return text.getvalue().encode("utf-8-sig")


def as_parquet():
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(PAIRS), content, row_group_size=700)
    return content.getvalue()


def as_arrow():
    rows, content = pyarrow.Table.from_pylist(PAIRS), io.BytesIO()
    with pyarrow.ipc.new_stream(content, rows.schema) as writer:
        writer.write_table(rows, max_chunksize=700)
    return content.getvalue()


CONTAINERS = {
    "windows.JSONL": lambda: json_lines(PAIRS).replace("\n", "\r\n \r\n").encode("utf-8-sig"),
    "lines.jsonl.gz": lambda: gzip.compress(json_lines(PAIRS).encode()),
    "数组.json": lambda: json.dumps(PAIRS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "one line.json.gz": lambda: gzip.compress(json.dumps(PAIRS).encode()),
    "from jq.jsonl": lambda: "\n".join(json.dumps(pair, indent=2) for pair in PAIRS).encode(),
    "table.csv": lambda: as_csv(";"),
    "table.tsv": lambda: as_csv("\t"),
    "table.parquet": as_parquet,
    "table.arrow": as_arrow,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_each_container_gives_all_rows_and_any_one(make, tmp_path, name):
    folder = make()
    (path := tmp_path / name).write_bytes(CONTAINERS[name]())
    for number in (1, 1025, 2101, 2500):
        result = tokenize(folder, dataset=path, row=number)
        pair = PAIRS[number - 1]
        assert [each.text for each in result.dataset.row.stretches] == [pair["prompt"], pair["completion"] + "<|end|>"]
    assert (result.dataset.rows, result.dataset.tokens) == (len(PAIRS), sum(map(tokens_of, PAIRS)))
    assert result.findings == ()


def test_a_spreadsheets_header_is_read_and_its_capitals_are_named(make, tmp_path):
    (path := tmp_path / "from Excel.csv").write_bytes(b"sep=;\r\nPrompt;COMPLETION\r\na,b;c\r\n")

    result = tokenize(make(), dataset=path, row=1)

    assert [each.text for each in result.dataset.row.stretches] == ["a,b", "c<|end|>"]
    assert "names in lower case" in str(result)


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), st.lists, max_leaves=4)


@given(
    st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=3)), st.sampled_from([None, 1]), st.integers(1, 40)
)
def test_an_array_is_read_whole_wherever_its_chunks_end(tmp_path_factory, rows, indent, chunk):
    path = tmp_path_factory.getbasetemp() / "array.json"
    path.write_bytes(json.dumps(rows, indent=indent, ensure_ascii=False).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "BATCH_CHARACTERS", chunk)
        batches = [batch for batch in json_rows.read_values(path, Position()) if batch.contents]
        assert [row for batch in batches for row in batch.contents] == rows
        for batch in batches:
            again = next(each for each in json_rows.read_values(path, batch.start) if each.contents)
            assert (again.lines[0], again.contents[0]) == (batch.lines[0], batch.contents[0])


def test_a_folder_is_all_its_files_and_a_finding_names_the_right_one(make, tmp_path):
    (data := tmp_path / "data" / "train").mkdir(parents=True)
    write_rows(data / "a.jsonl", [{"text": "abc"}] * 2)
    (data / "b.jsonl").write_text('{"text": "abc"}\n\n{oops\n')
    (data / "dataset_info.json").write_text('{"features": {}}')
    result = tokenize(make(), dataset=data.parent)
    [finding] = result.findings
    assert (result.dataset.rows, finding.path, finding.line) == (3, str(data / "b.jsonl"), 3)
    assert result.dataset.malformed[0].row == 4


def test_every_kind_of_bad_row_is_listed_by_its_line(make, tmp_path):
    folder = make(template="{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}x")
    rows = [{"text": "abcde"}, {"messages": [{"role": "system", "content": ""}]}, {"prompt": "a"}, {"text": 7}]
    rows += [{"input_ids": [1, 9999]}, {"input_ids": [1, 2], "labels": [1]}, {"prompt": "a", "completion": []}]
    broken = b'\n{oops\n{"text": "\\ud800"}\n{"text": "caf\xe9"}\n[1]\n' + b"[" * 100_000
    (tmp_path / "d.jsonl").write_bytes(json_lines(rows).encode() + broken)
    done = weightlint("tokenize", folder, "--dataset", "d.jsonl", "--json", cwd=tmp_path)
    report = done.json["dataset"]
    assert (done.status, report["rows"], report["tokens"]) == (1, 1, 6)
    assert [row["line"] for row in report["rejected"]] == [2]
    assert [row["line"] for row in report["malformed"]] == [3, 4, 5, 6, 7, 9, 10, 11, 12, 13]


def test_an_unknown_form_gets_one_message_and_columns_resolve_it(make, tmp_path):
    path = write_rows(tmp_path / "d.jsonl", [{"question": "ab", "answer": "cde", "text ": ""}] * 5000)
    result = tokenize(folder := make(), dataset=path)
    [finding] = result.findings
    assert "`question`, `answer`" in finding.message and "--column" in finding.message
    assert result.dataset.malformed == []
    named = ["--column", "prompt=question", "--column", "completion=answer"]
    report = weightlint("tokenize", folder, "--dataset", path, *named, "--json").json["dataset"]
    assert (report["form"], report["tokens"], report["loss_tokens"]) == ("prompt-completion", 5000 * 6, 5000 * 4)
    assert "no column `body`" in tokenize(folder, dataset=path, columns={"text": "body"}).findings[0].message


def test_lists_are_bounded_and_counts_are_not(make, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "MOST_LISTED", 5)
    (path := tmp_path / "d.jsonl").write_text("oops\n" * 3000)
    result = tokenize(make(), dataset=path)
    assert (len(result.dataset.malformed), result.dataset.malformed_rows, result.findings[0].rows) == (5, 3000, 3000)


def test_percentiles_and_histogram_with_the_table_on_disk(make, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_MEMORY_BYTES", 1000)
    monkeypatch.setattr(table, "_CHUNK_ROWS", 300)
    draw = random.Random(0)
    lengths = [int(draw.lognormvariate(5, 0.7)) + 1 for _ in range(4001)]
    path = write_rows(tmp_path / "d.jsonl", [{"text": "a" * (length - 1)} for length in lengths])
    report = tokenize(make(model_max_length=512), dataset=path).dataset
    expected = numpy.percentile(lengths, [0, 50, 90, 95, 99, 100], method="inverted_cdf")
    assert list(report.percentiles.values()) == expected.tolist()
    assert [each.rows for each in report.histogram] == [
        sum(each.start <= length < each.end for length in lengths) for each in report.histogram
    ]
    assert sum(each.rows for each in report.histogram) == len(lengths)
    assert [row.line for row in report.too_long] == [line for line, length in enumerate(lengths, 1) if length > 512]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("d.jsonl", '{"text": "a"}'.encode("utf-16"), "is UTF-16"),
        ("d.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 99, mtime=0)[:-9], "cut or damaged gzip"),
        ("d.parquet", b"PAR1" + bytes(40), "cannot be read as Parquet"),
        ("d.parquet", b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
        ("d.json", b'[{"text": "a"},\n{"text": "b",}, {"text": "c"}]', "d.json:2:1: error[malformed-row]"),
        ("d.csv", b"text\na,b\n", "has 2 cells"),
        ("d.jsonl", b"", "has no rows"),
    ],
)
def test_a_broken_file_is_explained(make, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    done = weightlint("tokenize", make(), "--dataset", name, cwd=tmp_path)
    assert done.status and words in done.out + done.err


def test_parquet_without_pyarrow_names_the_package(make, tmp_path, monkeypatch):
    (path := tmp_path / "d.parquet").write_bytes(as_parquet())
    real = packages.find_spec
    monkeypatch.setattr(packages, "find_spec", lambda name: None if name == "pyarrow" else real(name))
    with pytest.raises(MissingPackage, match="pyarrow"):
        tokenize(make(), dataset=path)


def test_a_file_that_is_cut_during_the_read_gives_no_figures(make, tmp_path):
    path = write_rows(tmp_path / "d.jsonl", [{"text": "a" * 1000}] * 1000)
    with (
        progress.listening(lambda *_: os.truncate(path, 1013 * 900)),
        pytest.raises(WeightlintError, match="changed while it was being read"),
    ):
        tokenize(make(), dataset=path)


def test_an_interrupted_read_goes_on_to_the_same_figures(make, tmp_path):
    path, folder = write_rows(tmp_path / "d.jsonl", [{"messages": exchange()}] * 3000), make()

    def interrupt(title, *_):
        if "1,024 rows" in title:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        tokenize(folder, dataset=path)
    assert tokenize(folder, dataset=path).dataset.tokens == 3000 * chat_tokens(exchange())
