"""Starting a command with a watcher in each of its Pythons, and hearing their reports."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Client, Listener
from pathlib import Path

from weightlint import watch
from weightlint.records import UsageError
from weightlint.runs.shims import with_shims
from weightlint.watch import facts
from weightlint.wording import quoted

#: Takes a watcher's report, and tells whether the command must stop.
Judge = Callable[[facts.Report], bool]

_STARTUP = Path(watch.__file__).parent / "startup"
#: Schedulers send these to the process that they started, which is ours.
_FORWARDED = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run_watched(
    command: Sequence[str], judge: Judge, environment: dict[str, str], scratch: str = "", may_stop: bool = False
) -> int | None:
    """The command's exit status as a shell would give it, or None if `judge` stopped it."""
    program = shutil.which(command[0])
    if program is None and os.path.isfile(command[0]):
        raise UsageError(f"{quoted(command[0])} cannot be run by itself. Put `python` or `sh` before it.")
    if program is None:
        raise UsageError(f"There is no program {quoted(command[0])} to run.")
    with Listener(backlog=128) as listener, tempfile.TemporaryDirectory(prefix="weightlint-run-") as shims:
        settings = facts.Settings(address=str(listener.address), scratch=scratch)
        paths = filter(None, [str(_STARTUP), environment.get("PYTHONPATH")])
        environment = environment | {facts.VARIABLE: json.dumps(settings), "PYTHONPATH": os.pathsep.join(paths)}
        environment = with_shims(environment, _STARTUP, Path(shims), is_dry=bool(scratch))
        # Only a session of its own can be stopped whole. Otherwise it stays in ours, and keeps the terminal.
        process = subprocess.Popen(
            [program, *command[1:]], env=environment, start_new_session=may_stop, close_fds=False
        )
        threading.Thread(target=_hang_up_after, args=(process, settings["address"]), daemon=True).start()
        with _forwarding_signals(process, may_stop):
            try:
                was_stopped = _listen(listener, judge, process, may_stop)
            finally:
                status = process.wait()
    if was_stopped:
        return None
    return status if status >= 0 else 128 - status


def _listen(listener: Listener, judge: Judge, process: subprocess.Popen[bytes], may_stop: bool) -> bool:
    while True:
        with contextlib.suppress(EOFError, ConnectionError), listener.accept() as connection:
            message = connection.recv_bytes()
            if not message:
                return False
            if judge(json.loads(message)) and may_stop:
                _stop(process)
                with contextlib.suppress(OSError):
                    connection.send_bytes(facts.STOP)  # For a process that has left the session, as a rank has.
                return True
            connection.send_bytes(b"")


def _hang_up_after(process: subprocess.Popen[bytes], address: str) -> None:
    process.wait()
    with contextlib.suppress(OSError), Client(address) as connection:
        connection.send_bytes(b"")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """At once: on a gentler signal many trainers save a checkpoint."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def _forwarding_signals(process: subprocess.Popen[bytes], has_own_session: bool) -> Iterator[None]:
    def forward(number: int, _frame: object) -> None:
        if has_own_session and sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, number)
        elif number != signal.SIGINT:  # The terminal sends that one to the command itself.
            process.send_signal(number)

    numbers = [signal.SIGINT, *(getattr(signal, name) for name in _FORWARDED if hasattr(signal, name))]
    before = {number: signal.signal(number, forward) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
