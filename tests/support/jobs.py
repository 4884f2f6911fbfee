"""Jobs for the tests of workers, which must be importable in a child."""

import os
import time
from pathlib import Path

from weightlint.runtime import files, progress
from weightlint.runtime.worker import Worker


def noisy():
    print("a library's print")
    os.write(1, b"a C library's print")
    return os.read(0, 1)


def read(path):
    return files.read_text(path)


def spin():
    while True:
        pass


def count(steps, tidied=None):
    try:
        for step in range(steps):
            progress.report("Counting", step, steps)
            time.sleep(0.05)
    finally:
        if tidied:
            Path(tidied).touch()
    return steps


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.01)
    return os.getpid()


def spin_in_a_grandchild():
    Worker().call(spin, 600)


def need_a_package():
    import a_package_that_nobody_has  # noqa: F401
