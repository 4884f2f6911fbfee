"""Changed bytes seldom parse, so most changes put one of an input's own pieces, or an odd value, in another's place."""

import io
import itertools
import math
import pickle
import pickletools
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random

#: Raises ValueError for an input that it cannot take apart.
Mutator = Callable[[bytes, Random], bytes]

_ODD_PYTHON = b"None -1 10**99 1e999 '' '\\0' '{0!x' '%' [] {} () [[]] *()".split()
_ODD_JSON = rb'null true 0 -1 1.5 1e999 NaN 18446744073709551616 "" "\ud800" "F4" "F6_E2M3" [] [0] {} [[]]'.split()
_ODD_VALUES = (None, True, 0, -1, 2**64, math.nan, "", b"a", (), (None,), [], {})
#: Each pushes one value.
_ODD_PICKLES = [
    *(pickletools.optimize(pickle.dumps(value, 3))[2:-1] for value in _ODD_VALUES),
    b"]2a",  # A list that holds itself.
    b"\x8f",  # A set.
    b"ctorch\nSize\n",
    b"cos\nsystem\n",
]


def _swap(pieces: list[bytes], places: Sequence[int], odd: list[bytes], chance: Random) -> bytes:
    if not places:
        raise ValueError
    pieces[chance.choice(places)] = chance.choice(odd) if chance.random() < 0.5 else pieces[chance.choice(places)]
    return b"".join(pieces)


def _swap_match(content: bytes, patterns: list[bytes], odd: list[bytes], chance: Random) -> bytes:
    pieces = re.split(chance.choice(patterns), content)
    return _swap(pieces, range(1, len(pieces), 2), odd, chance)


def script(content: bytes, chance: Random) -> bytes:
    return _swap_match(content, [rb"(\w+|\"[^\"\n]*\")", rb"(?m)^ *(.+)$"], _ODD_PYTHON, chance)


def json_text(content: bytes, chance: Random) -> bytes:
    values, words = rb'("[^"]*"|\[[^]]*\]|{[^{}]*})', rb"(\w+)"
    return _swap_match(content, [values, words], _ODD_JSON, chance)


def safetensors(content: bytes, chance: Random) -> bytes:
    end = 8 + int.from_bytes(content[:8], "little")
    header = json_text(content[8:end], chance)
    return len(header).to_bytes(8, "little") + header + content[end:]


def pickles(content: bytes, chance: Random) -> bytes:
    """Swaps an opcode that pushes a value, so that the stack stays sound and the tree's builder is reached."""
    file, opcodes = io.BytesIO(content), []
    with suppress(ValueError):  # The storages follow the last pickle.
        while True:
            opcodes += pickletools.genops(file)
    starts = [start or 0 for _, _, start in opcodes]
    pieces = [content[start:end] for start, end in itertools.pairwise([*starts, len(content)])]
    values = [at for at, (op, _, _) in enumerate(opcodes) if op.stack_after and not op.stack_before and op.code != "("]
    return _swap(pieces, values, _ODD_PICKLES, chance)


def torch_zip(content: bytes, chance: Random) -> bytes:
    """Changes the pickle and writes the zip again, since a change of length would spoil its directory."""
    changed = io.BytesIO()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
            for entry in old.infolist():
                data = old.read(entry)
                new.writestr(entry, pickles(data, chance) if entry.filename.endswith("data.pkl") else data)
    except Exception as error:  # zipfile has many ways to refuse a damaged file.
        raise ValueError from error
    return changed.getvalue()


def gguf(content: bytes, chance: Random) -> bytes:
    """Its header is counts, lengths and type numbers, of which the small and the largest are the telling ones."""
    width = chance.choice([4, 8])
    starts = [found.start() for found in re.finditer(rb"(?=[^\0]\0\0\0)", content)]
    if not starts:
        raise ValueError
    at, number = chance.choice(starts), chance.choice([chance.randrange(42), 256**width - 1, 256**width // 2])
    return content[:at] + number.to_bytes(width, "little") + content[at + width :]


def folder(content: bytes, chance: Random) -> bytes:
    """The input is a folder in a zip. Changes one of its files, in the way of that file's format."""
    by_ending = {".json": json_text, ".safetensors": safetensors, ".metadata": pickles, ".pt": torch_zip}
    changed = io.BytesIO()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
            files = {name: old.read(name) for name in old.namelist()}
            name, ending = chance.choice([(name, end) for name in files for end in by_ending if name.endswith(end)])
            files[name] = by_ending[ending](files[name], chance)
            for name, data in files.items():
                new.writestr(name, data)
    except (zipfile.BadZipFile, ValueError):
        return content
    return changed.getvalue()


MUTATORS: dict[str, Mutator] = {
    "pickle": pickles,
    "zip": torch_zip,
    "safetensors": safetensors,
    "gguf": gguf,
    "sharded": folder,
    "quantized": folder,
    "code": script,
}
