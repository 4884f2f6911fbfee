"""Counting a long pickle's opcodes ahead of time, so that one past the limit is refused before it is interpreted."""

import pickletools
import re
import sys
from typing import BinaryIO

from weightlint.formats import limits

_WINDOW = 2**22
_RUN = 1024
#: A repeat that never gives back is quicker, where Python has it.
_FOR_GOOD = b"+" if sys.version_info >= (3, 11, 5) else b""
_LENGTH_WIDTHS = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_WIDTHS = {
    ord(op.code): _LENGTH_WIDTHS[op.arg.n] for op in pickletools.opcodes if op.arg and op.arg.n in _LENGTH_WIDTHS
}


def _short_opcode() -> bytes:
    """A pattern for any opcode but STOP, unless it carries a long string."""
    arguments: dict[bytes, bytes] = {}
    for op in pickletools.opcodes:
        if op.arg is None or op.arg.n >= 0:
            argument = b"." * (op.arg.n if op.arg else 0)
        elif op.arg.n == pickletools.UP_TO_NEWLINE:
            argument = rb"[^\n]*\n" * (2 if op.arg.name == "stringnl_noescape_pair" else 1)
        else:
            padding = rb"\x00" * (_LENGTH_WIDTHS[op.arg.n] - 1)
            argument = b"(?:%s)" % b"|".join(rb"\x%02x%s.{%d}" % (size, padding, size) for size in range(128))
        if op.name != "STOP":
            arguments[argument] = arguments.get(argument, b"") + rb"\x%02x" % ord(op.code)
    return b"|".join(
        b"[%s]%s" % (codes, argument) for argument, codes in sorted(arguments.items(), key=lambda a: len(a[0]))
    )


def check_opcode_count(file: BinaryIO, end: int) -> None:
    """Looks from the file's position to STOP, and leaves the position as it was."""
    start = file.tell()
    if end - start <= limits.OPCODES.most:
        return
    short = _short_opcode()
    many, some = (re.compile(b"(?:%s){%d,%d}%s" % (short, least, _RUN, _FOR_GOOD), re.DOTALL) for least in (_RUN, 0))
    window, at, count = b"", 0, 0
    while True:
        limits.OPCODES.check(count)
        if len(window) - at < _WINDOW // 2 and file.tell() < end:
            file.seek(min(file.tell() + max(at - len(window), 0), end))
            window, at = window[at:] + file.read(_WINDOW), 0
        if run := many.match(window, at):
            at, count = run.end(), count + _RUN
            continue
        at = next(some.finditer(window, at)).end()
        if at >= len(window) or (width := _WIDTHS.get(window[at])) is None:
            break
        at, count = at + 1 + width + int.from_bytes(window[at + 1 : at + 1 + width], "little"), count + 1
    file.seek(start)
