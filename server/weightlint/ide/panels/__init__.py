"""What the extension's panels ask for: `weightlint/MODULE/FUNCTION` calls that function here, in a worker.

A function's parameters are the request's, and its result is a record. Their annotations are checked on the
way in, and are the source of the extension's types. A `Path` travels as a `file:` URI in both directions, and
`str | Path` also admits an `hf://` address. Requests with the same `uri` go to the worker that has it cached.
"""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., object])

#: By `MODULE/FUNCTION`, for the modules imported so far.
REQUESTS: dict[str, Callable[..., Any]] = {}


def request(function: F) -> F:
    REQUESTS[f"{function.__module__.rpartition('.')[2]}/{function.__name__}"] = function
    return function
