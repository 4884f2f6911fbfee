import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from weightlint.ide.code.unfinished import string_at


def at(marked):
    return string_at(marked.replace("‸", ""), marked.index("‸"))


@pytest.mark.parametrize(
    ("typed", "finished"),
    [
        ('c["‸', 'c[""]'),
        ("c['mo‸]", "c['mo']"),
        ('c["mo‸del"]', 'c["model"]'),
        ('c["mo‸"\nx = (1)', 'c["mo"]\nx = (1)'),
        ('"""\ndef (\n"""\nc["‸', '"""\ndef (\n"""\nc[""]'),
        ("c[‸]", 'c[""]'),
        ('print(c["‸)', 'print(c[""])'),
        ('f(c["a"]["‸\nx = [1]', 'f(c["a"][""])\nx = [1]'),
        ('f(\n  c["‸\n)', 'f(\n  c[""]\n)'),
        ('with safe_open("‸\r\nx = 1', 'with safe_open(""): pass\r\nx = 1'),
        ('x = "(" # [\nc["‸', 'x = "(" # [\nc[""]'),
    ],
)
def test_a_half_typed_statement_is_finished(typed, finished):
    assert at(typed).finished == finished


@pytest.mark.parametrize("typed", ['c["a"‸]', '# c["‸', '"""c["‸ """', "x = ‸"])
def test_there_is_no_string_elsewhere(typed):
    assert at(typed) is None


@given(st.text(max_size=12), st.sampled_from("'\""))
def test_any_key_is_written_as_a_literal_of_itself(key, quote):
    assert ast.literal_eval(quote + at(f"c[{quote}‸").written(key)) == key
