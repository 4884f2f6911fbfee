"""The opcodes. Even a restricted `pickle.Unpickler` can be made to hang or to exhaust memory."""

import struct
from collections.abc import Callable
from itertools import repeat
from typing import Any, BinaryIO, Protocol

from weightlint.formats import limits
from weightlint.formats.pickles.objects import Global, Instance, Span
from weightlint.formats.source import corrupt
from weightlint.runtime import progress

#: Of a longer string, such as a numpy array's data, only this much is read.
_KEPT_BYTES = 2**16
_BATCH = 2**18


class Ended(Exception):
    """The bytes end before the pickle does."""


class Meaning(Protocol):
    """What the opcodes that would run code do instead."""

    #: The opcodes that were met, and how many.
    opcodes: set[bytes]
    steps: int
    #: The strings that were cut short, by `id`.
    spans: dict[int, Span]
    key: Callable[[Any], Any]

    def find(self, module: str, name: str) -> Global: ...
    def call(self, function: Any, arguments: Any) -> Any: ...
    def create(self, kind: Any, arguments: Any) -> Any: ...
    def build(self, target: Any, state: Any) -> None: ...
    def fill(self, target: Any) -> Instance: ...
    def persistent(self, identity: Any) -> Any: ...


def load(file: BinaryIO, end: int, meaning: Meaning) -> Any:
    """The value of the pickle at the file's position, which is left just after it. Raises Ended or a Fault."""
    stack: list[Any] = []
    start, read = file.tell(), file.read
    known = _actions(file, end, stack, meaning)
    met: dict[bytes, Callable[[], object]] = {}
    try:
        for batch in range(limits.OPCODES.most // _BATCH + 1):
            for _ in repeat(None, _BATCH):
                try:
                    action = met[opcode := read(1)]
                except KeyError:
                    if opcode == b"." and file.tell() <= end:
                        return stack.pop()
                    action = met[opcode] = known[opcode]
                action()
            meaning.steps += _BATCH
            limits.OPCODES.check(meaning.steps)
            limits.PICKLE_BYTES.check(file.tell() - start)
            progress.report("Reading the pickle", file.tell() - start, end - start)
            if batch == 1:
                from weightlint.formats.pickles.census import check_opcode_count

                check_opcode_count(file, end)
        raise limits.OPCODES.exceeded()
    except (LookupError, TypeError, ValueError, struct.error, RecursionError):
        if (position := file.tell()) >= end or not read(1):
            raise Ended from None
        raise corrupt(f"its pickle stops making sense at byte {position - start:,}") from None
    finally:
        meaning.opcodes.update(met)


def _actions(file: BinaryIO, end: int, stack: list[Any], meaning: Meaning) -> dict[bytes, Callable[[], object]]:
    """Closures rather than methods, since a file has millions of opcodes."""
    read, push, pop, integer = file.read, stack.append, stack.pop, int.from_bytes
    start = file.tell()
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def line() -> bytes:
        text = last = file.readline(_KEPT_BYTES)
        while not last.endswith(b"\n"):
            limits.PICKLE_BYTES.check(file.tell() - start)
            if not (last := file.readline(_KEPT_BYTES)):
                raise Ended
        return text[:-1]

    def sized(width: int) -> bytes:
        size = integer(read(width), "little")
        return read(size) if size <= _KEPT_BYTES else first_bytes(size)

    def push_string(width: int, is_text: bool) -> None:
        if (size := integer(read(width), "little")) <= _KEPT_BYTES:
            push(read(size).decode(errors="replace") if is_text else read(size))
            return
        position = file.tell()
        kept = first_bytes(size).decode(errors="replace") if is_text else first_bytes(size)
        meaning.spans[id(kept)] = Span(position, size, kept)
        push(kept)

    def first_bytes(size: int) -> bytes:
        if (after := file.tell() + size) > end:
            raise Ended
        limits.PICKLE_BYTES.check(after - start)
        kept = read(_KEPT_BYTES)
        file.seek(after)
        return kept

    def marked() -> list[Any]:
        mark = marks.pop()
        items = stack[mark:]
        del stack[mark:]
        return items

    def put(index: int) -> None:
        memo[index] = stack[-1]

    def put_long() -> None:
        memo[integer(read(4), "little")] = stack[-1]

    def append(items: list[Any]) -> None:
        target = stack[-1]
        (target if type(target) is list else meaning.fill(target).items).extend(items)

    def set_items(items: list[Any], target: Any) -> Any:
        entries = target if isinstance(target, dict) else meaning.fill(target).entries
        entries.update(zip(map(meaning.key, items[::2]), items[1::2], strict=True))
        return target

    def find() -> Global:
        return meaning.find(line().decode(), line().decode())

    def instantiate(items: list[Any]) -> None:
        push(meaning.call(items[0], tuple(items[1:])))

    def text_integer(text: bytes) -> int:
        return text == b"01" if text in (b"00", b"01") else int(text.removesuffix(b"L"), 0)

    def build(state: Any) -> None:
        meaning.build(stack[-1], state)

    return {
        b"\x80": lambda: read(1),  # PROTO
        b"\x95": lambda: read(8),  # FRAME
        b"(": lambda: marks.append(len(stack)),  # MARK
        b"0": lambda: marks.pop() if marks and marks[-1] == len(stack) else pop(),  # POP
        b"1": marked,  # POP_MARK
        b"2": lambda: push(stack[-1]),  # DUP
        b"p": lambda: put(int(line()) % 2**32),  # PUT
        b"q": lambda: put(read(1)[0]),  # BINPUT
        b"r": put_long,  # LONG_BINPUT
        b"\x94": lambda: put(len(memo)),  # MEMOIZE
        b"g": lambda: push(memo[int(line()) % 2**32]),  # GET
        b"h": lambda: push(memo[read(1)[0]]),  # BINGET
        b"j": lambda: push(memo[integer(read(4), "little")]),  # LONG_BINGET
        b"N": lambda: push(None),  # NONE
        b"\x88": lambda: push(True),  # NEWTRUE
        b"\x89": lambda: push(False),  # NEWFALSE
        b"I": lambda: push(text_integer(line())),  # INT
        b"L": lambda: push(text_integer(line())),  # LONG
        b"K": lambda: push(read(1)[0]),  # BININT1
        b"M": lambda: push(integer(read(2), "little")),  # BININT2
        b"J": lambda: push(integer(read(4), "little", signed=True)),  # BININT
        b"\x8a": lambda: push(integer(sized(1), "little", signed=True)),  # LONG1
        b"\x8b": lambda: push(integer(sized(4), "little", signed=True)),  # LONG4
        b"F": lambda: push(float(line())),  # FLOAT
        b"G": lambda: push(struct.unpack(">d", read(8))[0]),  # BINFLOAT
        b"S": lambda: push(line()[1:-1].decode("unicode_escape", "replace")),  # STRING
        b"V": lambda: push(line().decode("raw_unicode_escape", "replace")),  # UNICODE
        b"U": lambda: push(sized(1).decode(errors="replace")),  # SHORT_BINSTRING
        b"T": lambda: push(sized(4).decode(errors="replace")),  # BINSTRING
        b"\x8c": lambda: push(sized(1).decode(errors="replace")),  # SHORT_BINUNICODE
        b"X": lambda: push_string(4, True),  # BINUNICODE
        b"\x8d": lambda: push_string(8, True),  # BINUNICODE8
        b"C": lambda: push(sized(1)),  # SHORT_BINBYTES
        b"B": lambda: push_string(4, False),  # BINBYTES
        b"\x8e": lambda: push_string(8, False),  # BINBYTES8
        b"\x96": lambda: push_string(8, False),  # BYTEARRAY8
        b")": lambda: push(()),  # EMPTY_TUPLE
        b"t": lambda: push(tuple(marked())),  # TUPLE
        b"\x85": lambda: push((pop(),)),  # TUPLE1
        b"\x86": lambda: push((pop(-2), pop())),  # TUPLE2
        b"\x87": lambda: push((pop(-3), pop(-2), pop())),  # TUPLE3
        b"]": lambda: push([]),  # EMPTY_LIST
        b"l": lambda: push(marked()),  # LIST
        b"a": lambda: append([pop()]),  # APPEND
        b"e": lambda: append(marked()),  # APPENDS
        b"}": lambda: push({}),  # EMPTY_DICT
        b"d": lambda: push(set_items(marked(), {})),  # DICT
        b"s": lambda: set_items([pop(-2), pop()], stack[-1]),  # SETITEM
        b"u": lambda: set_items(marked(), stack[-1]),  # SETITEMS
        b"\x8f": lambda: push(Instance(Global("builtins", "set"))),  # EMPTY_SET
        b"\x90": lambda: append(marked()),  # ADDITEMS
        b"\x91": lambda: push(Instance(Global("builtins", "frozenset"), (marked(),))),  # FROZENSET
        b"c": lambda: push(find()),  # GLOBAL
        b"\x93": lambda: push(meaning.find(pop(-2), pop())),  # STACK_GLOBAL
        b"R": lambda: push(meaning.call(pop(-2), pop())),  # REDUCE
        b"i": lambda: instantiate([find(), *marked()]),  # INST
        b"o": lambda: instantiate(marked()),  # OBJ
        b"\x81": lambda: push(meaning.create(pop(-2), pop())),  # NEWOBJ
        b"\x92": lambda: push(meaning.create(pop(-3), (pop(-2), pop())[0])),  # NEWOBJ_EX
        b"b": lambda: build(pop()),  # BUILD
        b"P": lambda: push(meaning.persistent(line().decode())),  # PERSID
        b"Q": lambda: push(meaning.persistent(pop())),  # BINPERSID
    }
