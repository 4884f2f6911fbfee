"""How much of anything a file may hold. Each limit is far above what real models need."""

import os
from typing import NamedTuple

from weightlint.formats.source import Fault
from weightlint.records import UsageError
from weightlint.runtime import files


class Limit(NamedTuple):
    most: int
    unit: str
    advice: str = "No known model does: it is damaged, or made to exhaust whatever reads it. Do not load it."

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise self.exceeded()

    def exceeded(self) -> Fault:
        fact = f"has more than {self.most:,} {self.unit}, which is past weightlint's limit."
        return Fault("limit-exceeded", f"{fact} {self.advice}")


def check_config_size(path: files.AnyPath) -> None:
    """For a file that steers a command, where there are no findings to report into."""
    stamp = files.stamp(path)
    if stamp and stamp.size > CONFIG_BYTES.most:
        raise UsageError(CONFIG_BYTES.exceeded().finding(os.fspath(path)).message)


JSON_BYTES = Limit(100_000_000, "bytes of JSON")
CONFIG_BYTES = Limit(100_000_000, "bytes", "No known config or vocabulary does. Check that it is the right file.")
NOTEBOOK_BYTES = Limit(100_000_000, "bytes", "Clear its outputs, and its code can be checked.")
PICKLE_BYTES = Limit(2**30, "bytes of pickle")
OPCODES = Limit(20_000_000, "pickle opcodes")
NESTING = Limit(500, "levels of nesting")
NAMES = Limit(5_000_000, "names once shared references are followed")
NAME_CHARACTERS = Limit(250_000_000, "characters in its names")
ZIP_DIRECTORY_BYTES = Limit(100_000_000, "bytes of zip directory")
QUANTIZED_ROW = Limit(2**22, "weights in a quantized row or block")
GGUF_ENTRIES = Limit(1_000_000, "tensors or metadata entries")
GGUF_ARRAY_ITEMS = Limit(50_000_000, "items in its metadata arrays")
GGUF_NESTING = Limit(100, "levels of nested arrays")
