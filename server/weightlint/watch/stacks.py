"""Which lines of the user's own code are running."""

from __future__ import annotations

import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterable
from functools import cache
from types import FrameType

from .facts import Stack

_HERE = os.path.dirname(os.path.abspath(__file__))
_OURS_OR_PYTHONS = (os.path.dirname(_HERE) + os.sep, os.path.dirname(os.__file__) + os.sep, "<frozen")
_INSTALLED = ("site-packages", "dist-packages")

#: In a pool's thread, `stack` is that of the code which submitted the job.
submitter = threading.local()


def current() -> Stack:
    frames = traceback.walk_stack(sys._getframe())
    inherited: Stack = getattr(submitter, "stack", ())
    return _user_lines(frames) + inherited


def current_or_library() -> Stack:
    """A command such as `trl sft` has no code of the user's. Then the library's line has to do."""
    if stack := current():
        return stack
    for frame, line in traceback.walk_stack(sys._getframe()):
        path = frame.f_code.co_filename
        if _is_installed(path) and not path.startswith(_HERE) and frame.f_globals.get("__package__") != "torch":
            return ((path, line),)
    return ()


def of_error(error: BaseException) -> Stack:
    frames = list(traceback.walk_tb(error.__traceback__))
    return _user_lines(reversed(frames))


def is_users(frame: FrameType) -> bool:
    path = frame.f_code.co_filename
    if path == "<string>":  # Either `python -c`, or code that a library generated.
        return frame.f_globals.get("__name__") == "__main__"
    return is_users_file(path)


def caller() -> FrameType:
    """The frame that called one of our replacements."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_HERE):
        frame = frame.f_back
    return frame


def _user_lines(frames: Iterable[tuple[FrameType, int]]) -> Stack:
    return tuple((_absolute(frame.f_code.co_filename), line) for frame, line in frames if is_users(frame))


@cache
def is_users_file(path: str) -> bool:
    if _is_installed(path) or path.startswith(_OURS_OR_PYTHONS):
        return False
    return os.path.dirname(path) != sysconfig.get_path("scripts")


def _is_installed(path: str) -> bool:
    return any(folder in path for folder in _INSTALLED)


@cache
def _absolute(path: str) -> str:
    return path if path.startswith("<") else os.path.abspath(path)
