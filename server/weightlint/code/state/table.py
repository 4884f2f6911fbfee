"""The table of library functions that the interpreter understands. `library/` fills it."""

import re
from collections.abc import Callable
from functools import lru_cache

from weightlint.code.domain.abstract import UNKNOWN, Value
from weightlint.code.state.call import Call

#: A function that gives None has not understood its arguments, and is then treated like any unknown one.
Known = Callable[[Call], Value | None]

_BY_NAME: dict[str, Known] = {}
_BY_PATTERN: dict[re.Pattern[str], Known] = {}
#: These packages export their classes at the top, whichever module defines them.
_INNER_MODULES = re.compile(r"^(torch\.nn|transformers|diffusers|peft|omegaconf)(?:\.[a-z_0-9]+)+(?=\.[A-Z])")


def knows(*names: str, prefix: str = "") -> Callable[[Known], Known]:
    """Registers a function under full names, several to a string if wanted. `*` matches any stretch of a name."""

    def register(function: Known) -> Known:
        for name in " ".join(names).split():
            full_name = prefix + name
            if "*" in full_name:
                _BY_PATTERN[re.compile(re.escape(full_name).replace(r"\*", ".*"))] = function
            else:
                _BY_NAME[full_name] = function
        return function

    return register


def harmless(*names: str, prefix: str = "") -> None:
    """These change nothing that they are given, and their result is unknown."""
    knows(*names, prefix=prefix)(lambda call: UNKNOWN)


def chained(*names: str, prefix: str = "") -> None:
    """These give back their first argument or receiver, with the names and shapes that it had."""
    knows(*names, prefix=prefix)(lambda call: next(iter(call.values), None))


def opaque(*names: str, prefix: str = "") -> None:
    """These may change all that they are given, whatever a pattern or a base class says."""
    knows(*names, prefix=prefix)(lambda call: None)


def canonical(name: str) -> str:
    """`torch.nn.Linear` for `torch.nn.modules.linear.Linear`."""
    return _INNER_MODULES.sub(r"\1", name)


def is_listed(name: str) -> bool:
    """Whether the table has this very name. Patterns do not count."""
    return name in _BY_NAME


@lru_cache(maxsize=4096)
def lookup(name: str) -> Known | None:
    """An exact name wins, then the longest pattern."""
    if name in _BY_NAME:
        return _BY_NAME[name]
    fitting = [pattern for pattern in _BY_PATTERN if pattern.fullmatch(name)]
    if not fitting:
        return None
    return _BY_PATTERN[max(fitting, key=lambda pattern: len(pattern.pattern))]
