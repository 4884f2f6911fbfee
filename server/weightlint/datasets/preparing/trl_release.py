"""Where TRL's releases prepare a row differently. The installed one is followed."""

import re
from importlib.metadata import PackageNotFoundError, version


def keeps_own_bos() -> bool:
    """Whether a text that starts with BOS gets no special tokens. Without TRL it gets them, as from most trainers."""
    return _release() >= (1, 21)


def _release() -> tuple[int, ...]:
    try:
        numbers = re.findall(r"\d+", version("trl"))
    except PackageNotFoundError:
        return ()
    return tuple(map(int, numbers[:2]))
