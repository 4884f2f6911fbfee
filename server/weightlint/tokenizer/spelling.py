"""The text that a token's raw form stands for."""

import re
from collections.abc import Callable
from functools import lru_cache

from weightlint.tokenizer.engine import Engine

#: Byte-level vocabularies write the bytes that have no visible character as U+0100 and onwards.
_HIDDEN_BYTES = [*range(33), *range(127, 161), 173]
_TO_BYTES = {256 + index: byte for index, byte in enumerate(_HIDDEN_BYTES)}
_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")


@lru_cache(maxsize=4)
def speller(engine: Engine) -> Callable[[str], str]:
    """`Ġthe` and `▁the` become ` the`. A byte that is only part of a character becomes `\\xe4`."""
    byte_level = bool({"Ġ", "Ã"} & set("".join(engine.tokens(engine.encode("a é")))))

    def spell(raw: str) -> str:
        if raw in engine.facts.added_by_text:
            return raw
        if byte_level:
            return raw.translate(_TO_BYTES).encode("latin-1", "replace").decode(errors="backslashreplace")
        if byte := _BYTE_TOKEN.fullmatch(raw):
            return bytes.fromhex(byte[1]).decode(errors="backslashreplace")
        return raw.replace("▁", " ")

    return spell
