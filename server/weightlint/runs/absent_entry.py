"""A run that ends in a KeyError, because its checkpoint keeps the weights under another key."""

import re
from collections.abc import Sequence

from weightlint import formats
from weightlint.formats.checkpoint import Branch
from weightlint.runs.report import shown
from weightlint.runs.verdict import Verdict
from weightlint.watch.facts import Stack
from weightlint.wording import listed, quoted

#: The program has other dicts too, so only a key that sounds like a model's entry is blamed on the file.
_MODEL_ENTRY = re.compile(r"KeyError: '(\w*(?:state_?dict|model|net|weights|params|ema)\w*)'")


def absent_entry(failure: tuple[str, Stack] | None, unused_files: Sequence[str]) -> Verdict | None:
    """`unused_files` were read, and had reached no model."""
    wanted = _MODEL_ENTRY.fullmatch(failure[0].strip()) if failure else None
    root = formats.read(unused_files[-1]).root if wanted and unused_files else None
    if not (failure and wanted and isinstance(root, Branch)) or wanted[1] in root.children:
        return None
    message = (
        f"The command failed on the key {quoted(wanted[1])}, which {quoted(shown(unused_files[-1]))} lacks. "
        f"It has {listed(map(quoted, root.children), 10)}."
    )
    return Verdict("unknown-key", "error", message, failure[1])
