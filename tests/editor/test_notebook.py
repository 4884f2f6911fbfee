import ast
import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import weightlint
from support.editing import notebook_text
from weightlint.project import notebook


def statements(*cells):
    return [ast.unparse(each) for each in ast.parse(notebook.source(notebook_text(*cells))).body]


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%matplotlib inline\nx = 1", ["_", "x = 1"]),
        ("%time x = 1", ["_", "x = 1"]),
        ("%%time\nx = 1", ["_", "x = 1"]),
        ("%%writefile a.py\nx = 1", []),
        ("names = %who_ls", ["names = _"]),
        ("torch.load??", ["_"]),
        ("if x:\n    %pip install a \\\n  b\ny = 2", ["if x:\n    _", "y = 2"]),
        ("x = (7\n  % 2\n  != 0)", ["x = 7 % 2 != 0"]),
        ("x = '''\n%d items'''", ["x = '\\n%d items'"]),
        ("  x = 1\n  y = 2", ["if True:\n    x = 1\n    y = 2"]),
        ("x = !make", ["import os", "os.system(_)", "x = _"]),
        ("%cd runs", ["import os", "os.chdir(_)", "_"]),
        ("!wget a.pt\r\nx = 1", ["import os", "os.system(_)", "_", "x = 1"]),
    ],
)
def test_what_only_ipython_reads_becomes_python(cell, python):
    assert statements("# A title", cell) == python


@pytest.mark.parametrize("stored", ["", "[]", '{"cells": 3}', '{"cells": [{"cell_type": "code", "source": [1]}]}'])
def test_a_malformed_notebook_has_no_code(stored):
    assert notebook.source(stored) == ""


def test_another_language_is_not_read_as_python():
    stored = json.loads(notebook_text("x <- 1")) | {"metadata": {"kernelspec": {"language": "R"}}}
    assert notebook.source(json.dumps(stored)) == ""


@given(st.lists(st.text('ab"\\ \n%!?=é😀', max_size=20), min_size=1, max_size=4), st.booleans())
def test_an_offset_leads_back_to_its_cell_and_to_the_stored_file(heads, ascii_only):
    texts = [f"{head}\nmark{number}" for number, head in enumerate(heads)]
    stored = json.loads(notebook_text(*texts))
    for cell in stored["cells"]:
        cell["metadata"] = {"source": "elsewhere"}
    stored = json.dumps(stored, indent=1, ensure_ascii=ascii_only)
    cells, joined = notebook.cells(stored), notebook.join(texts)
    for number, text in enumerate(texts):
        inner = text.index("mark")
        assert joined.locate(joined.starts[number] + inner) == (number, inner)
        assert notebook.stored_offset(stored, cells[number], inner) == stored.index(f"mark{number}")
    assert len(joined.text) == joined.starts[-1] + len(texts[-1]) + 1


@pytest.mark.parametrize("before", [["x = f(1,"], ["x = 1 + \\"], ["pip install torch"] * 20, ["display(state)"]])
def test_a_cell_does_not_hide_a_later_one_s_fault(tmp_path, before):
    torch.save({"epoch": 1}, tmp_path / "last.pt")
    cells = 'import torch\nstate = torch.load("last.pt")', *before, 'state["epoh"]'
    (tmp_path / "LOOK.IPYNB").write_text(notebook_text("# A title", *cells))
    assert [finding.code for finding in weightlint.check(tmp_path).findings] == ["unknown-key"]
