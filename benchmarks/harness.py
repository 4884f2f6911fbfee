"""Timing whole processes and calls. Each other module here has `run(scratch) -> Iterator[Result]`."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

WEIGHTLINT = str(Path(sys.executable).with_name("weightlint"))

# A child inherits its parent's peak memory, so a bare interpreter stands between us and the command.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    #: The peak of the largest process.
    megabytes: float | None = None


@dataclass(frozen=True)
class Result:
    job: str
    ours: Timing
    target: str
    met: bool
    #: The script that a user would write, a bare interpreter reading the same bytes, and another tool.
    script: Timing | None = None
    floor: Timing | None = None
    peer: Timing | None = None
    #: What script, floor and peer are here, and any figure that has no column.
    note: str = ""


def process(command: Sequence[object], runs: int = 5, statuses: Sequence[int] = (0,)) -> Timing:
    """The median time of a whole process, and its peak memory."""
    times, peaks = [], []
    for _ in range(runs):
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, *map(str, command)], capture_output=True, text=True
        )
        seconds, peak, status = done.stdout.split()
        if int(status) not in statuses:
            raise RuntimeError(f"{command} ended with {status}:\n{done.stderr}")
        times.append(float(seconds))
        peaks.append(int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)
    return Timing(statistics.median(times), max(peaks))


def python(source: str, *arguments: object, runs: int = 3) -> Timing:
    return process([sys.executable, "-c", source, *arguments], runs)


def calls(action: Callable[[], object], runs: int = 100, percentile: int = 95) -> Timing:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return Timing(sorted(times)[min(runs * percentile // 100, runs - 1)])
