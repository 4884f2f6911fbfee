from hypothesis import given
from hypothesis import strategies as st
from lsprotocol.types import Position

from weightlint.lsp.positions import Positions

LINES = st.lists(st.text("a 权🙂\f\u2028é", max_size=6), min_size=1, max_size=5)
UNITS = {"utf-8": lambda c: len(c.encode()), "utf-16": lambda c: 1 + (ord(c) > 0xFFFF), "utf-32": lambda c: 1}


@given(LINES, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(sorted(UNITS)))
def test_positions_and_offsets_agree_with_how_the_text_was_built(lines, end, encoding):
    positions, start = Positions(end.join(lines), encoding), 0
    for number, line in enumerate(lines):
        for column in range(len(line) + 1):
            position = Position(number, sum(map(UNITS[encoding], line[:column])))
            assert positions.position(start + column) == position
            assert positions.offset(position) == start + column
        assert positions.offset(Position(number, 99)) == start + len(line)
        start += len(line) + len(end)
