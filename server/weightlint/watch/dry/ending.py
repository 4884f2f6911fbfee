"""Why and where a dry run's program failed. It may do so before it imports torch."""

from __future__ import annotations

import atexit
import sys
from contextlib import suppress
from typing import Any

from .. import stacks
from ..facts import Deliver, Stack
from ..patching import wrap


class Ending:
    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._exit: tuple[str, Stack] | None = None
        #: Hydra and its like catch an error, print it, and call `sys.exit`.
        self._handled_error: BaseException | None = None

    def install(self) -> None:
        wrap(sys, "exit", self._note_exit)
        atexit.register(self._report)

    @property
    def error(self) -> BaseException | None:
        return getattr(sys, "last_value", None) or self._handled_error

    def _note_exit(self, leave: Any, status: Any = None) -> None:
        if status:
            self._exit = (status if isinstance(status, str) else "", stacks.current())
            self._handled_error = sys.exc_info()[1]
        leave(status)

    def _report(self) -> None:
        failure = self._exit
        if (error := self.error) is not None:
            failure = (f"{type(error).__name__}: {error}", _place_of(error))
        if failure:
            with suppress(OSError, EOFError):  # `weightlint run` may have ended.
                self._deliver({"failure": failure})


def _place_of(error: BaseException) -> Stack:
    """Of its first cause that passed through the user's code."""
    cause = error.__cause__
    return (_place_of(cause) if cause else ()) or stacks.of_error(error)
