"""How far a distributed checkpoint may be spread. The very largest jobs pass some of these."""

from weightlint.formats.limits import OPCODES, Limit

DCP_OPCODES = Limit(OPCODES.most, "pickle opcodes", "Join it with torch's `dcp_to_torch_save`, and read the result.")
RANKS = Limit(1_000_000, "ranks")
PIECES = Limit(5_000_000, "pieces of tensors", "Join it with its own library's tool, and read the result.")
PIECE_COMPARISONS = Limit(2_000_000, "pairs of pieces that lie side by side and off any grid", PIECES.advice)
