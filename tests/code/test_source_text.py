"""Source as people save it: other encodings, awkward quotes, and syntax that the running Python lacks."""

import io
import tokenize

import pytest
from hypothesis import given
from hypothesis import strategies as st

import weightlint
from weightlint.code.source import lexing

DOUBLE, SINGLE = '"' * 3, "'" * 3
LINES = [
    f"# {DOUBLE} opens nothing",
    f"a = 1  # nor {SINGLE}",
    f"a = '{DOUBLE}'",
    f'a = "{SINGLE}", {DOUBLE}#\n{DOUBLE}',
    f"a = {DOUBLE}\n\nb = {SINGLE}\n{DOUBLE}",
    f"a = {SINGLE}\\{SINGLE}\n{SINGLE}  # {SINGLE}",
    f'a = "#", "\\"", {DOUBLE}{DOUBLE}, {SINGLE}\\\\{SINGLE}',
]


@given(st.lists(st.sampled_from(LINES), max_size=6))
def test_long_strings_are_those_that_python_finds(lines):
    text = "\n".join(lines) + "\n"
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    expected = [token.string for token in tokens if token.string.startswith((DOUBLE, SINGLE))]
    assert [text[start:end] for start, end in lexing.long_strings(text)] == expected


@pytest.mark.parametrize(
    "change",
    [
        "model.head = nn.Linear(8, 3 $)",
        "setattr(\n    model,\n    $,\n    nn.Linear(8, 3),\n)",
        "model = Net($)",
        "first = model = $",
        "model, other = $",
        "model: Net = $",
        "print(model := $)",
        "with $ as model:\n    pass",
        "for model in $:\n    pass",
        "if False:\n    pass\nelif resize(model, $):\n    pass",
        "def make():\n    return $\n    return Net(5)\nmodel = make()",
        "def resize(net, size=$):\n    net.head = nn.Linear(8, size)\nresize(model)",
        "class Small(Net):\n    def __init__(self, size=$):\n        super().__init__(size)\nmodel = Small()",
        "x = $\n" * 600 + "model = Net()",
    ],
    ids=lambda change: change[:30],
)
def test_what_a_skipped_statement_may_have_changed_is_unknown(project, change):
    project.check(f'model = Net(5)\n{change}\n\nresult = model.load_state_dict(torch.load("net.pt"))')


def test_a_skipped_statement_may_have_written_the_file(project):
    project.check('torch.save($, "new.pt")\ntorch.load("new.pt")')


@pytest.mark.parametrize(
    "line",
    [
        'print(f"{saved["epoch"]:>{3}} {{of}} {", ".join(saved)}")',
        'print(f"{"\\n".join(sys.argv)}")',
        "type Pair[T] = tuple[T, T]",
        "def first[T: list[int]](items: T): return saved",
        "try:\n    print(1)\nexcept KeyError, ValueError:\n    pass",
        'note = t"{sys.argv}"',
    ],
)
def test_newer_syntax_hides_no_later_fault(project, line):
    lines = f"{line}\n" * 20
    project.check(f'saved = torch.load("last.pt")\n{lines}saved["epoh"]\n#     ^^^^^^ unknown-key')


@pytest.mark.parametrize(
    ("encoding", "name"), [("latin-1", "modèle.pt"), ("shift_jis", "模型.pt"), ("utf-8-sig", "é.pt")]
)
def test_a_script_is_decoded_as_python_decodes_it(project, encoding, name):
    project.save(name, {"epoch": 1})
    line = f'torch.load("{name}")["epoh"]'
    script = project.place("run.py")
    script.write_bytes(f"# coding: {encoding}\r\nimport torch\r\n{line}\r\n".encode(encoding))
    (finding,) = [finding for finding in weightlint.check(script).findings if finding.severity != "info"]
    assert (finding.code, finding.line, finding.column) == ("unknown-key", 3, line.index('"epoh"') + 1)


@pytest.mark.parametrize("encoding", ["nonsense", "rot13"])
def test_a_script_that_python_cannot_decode_is_named_as_skipped(project, encoding):
    script = project.write("run.py", f"# coding: {encoding}\n")
    assert [skipped.path for skipped in weightlint.check(script).skipped] == [script]
