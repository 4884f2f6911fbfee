"""Timing processes and calls, and counting system calls. Each other module has `run(scratch) -> Iterator[Result]`."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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

#: Those that a network disk may have to answer: each that takes a path, and reads, listings and `fstat`.
_DISK_CALLS = "%file,%fstat,read,pread64,readv,preadv,preadv2,getdents64"
_WORKING_FOLDER = re.compile(r"AT_FDCWD<[^>]*>|getcwd\(.*")


@dataclass(frozen=True)
class Timing:
    seconds: float
    #: The peak of the largest process.
    megabytes: float | None = None


@dataclass(frozen=True)
class Count:
    """Of system calls."""

    calls: int


@dataclass(frozen=True)
class Result:
    job: str
    ours: Timing | Count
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


class SystemCalls:
    """Counts what a command and its children ask of the disk under one folder. It needs `strace`, and so Linux.

    Start the command as `counter.traced(command)`. The folders above count too, as a search for settings visits them.
    """

    def __init__(self, folder: Path) -> None:
        self._log = tempfile.NamedTemporaryFile("r", encoding="ascii", suffix=".strace")  # noqa: SIM115
        above = "|".join(re.escape(str(parent).rstrip("/")) for parent in folder.parents)
        # strace puts a path in quotes, and the path behind a descriptor in angle brackets.
        self._on_disk = re.compile(rf'["<](?:{re.escape(str(folder))}[/">]|(?:{above})/[^/">]*[">])')

    def traced(self, command: Sequence[object]) -> list[str]:
        options = ["--follow-forks", "--seccomp-bpf", "--decode-fds=path", "--string-limit=0", "--quiet=all"]
        return ["strace", *options, f"--trace={_DISK_CALLS}", f"--output={self._log.name}", *map(str, command)]

    @contextmanager
    def counting(self) -> Iterator[list[str]]:
        """After the block, the list has a line for each call that was made during it."""
        made: list[str] = []
        self._log.read()
        yield made
        for line in self._log.read().splitlines():
            if self._on_disk.search(_WORKING_FOLDER.sub("", line)):
                made.append(line)


def system_calls(command: Sequence[object], folder: Path) -> list[str]:
    """The calls that a whole process makes under a folder."""
    counter = SystemCalls(folder)
    with counter.counting() as made:
        subprocess.run(counter.traced(command), stdout=subprocess.DEVNULL, check=False)
    return made
