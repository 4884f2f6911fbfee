"""A child process that runs jobs one at a time, stays warm, and can be killed."""

import atexit
import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any, TypeVar

from weightlint.records import Cancelled, WeightlintError
from weightlint.runtime import files, progress

T = TypeVar("T")

# The path is set before any import, so that a `tokenize.py` in the working folder shadows nothing.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from weightlint.runtime.child import serve; serve()"


class WorkerTimeout(WeightlintError):
    """The job was silent for too long, and its process was killed."""


class WorkerDied(WeightlintError):
    """The process ended under its job."""


class Worker:
    """Starts on first use, and again after a timeout or a crash. One thread calls it at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self._sending = threading.Lock()

    def start(self, preparation: Callable[[], object] | None = None) -> None:
        """Returns at once, so that the child can start up, and run `preparation`, beside other work."""
        if self._process and self._process.poll() is None:
            return
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("WEIGHTLINT_DEBUG") else subprocess.DEVNULL,  # Libraries chatter there.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._replies = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(self._process.stdout, self._replies), daemon=True).start()
        atexit.register(self.stop)
        if preparation:
            self._send((pickle.dumps(preparation), None))

    def call(self, job: Callable[[], T], seconds: float, listener: progress.Listener = progress.report) -> T:
        """Run a picklable job, such as a `partial` of a module's function, and return or raise as it does.

        It may go `seconds` without reporting progress. The files that it read count as read by the caller.
        """
        self.start()
        replies = self._replies
        try:
            self._send((pickle.dumps(job), seconds))
            while (reply := replies.get(timeout=seconds))[0] == "progress":
                listener(*reply[1:])
        except queue.Empty:
            self.stop()
            raise WorkerTimeout(f"The work gave no sign of life for {seconds:g} s, and was stopped.") from None
        except BaseException:
            self.stop()  # Its late reply would be taken for the next job's.
            raise
        if reply[0] == "ended":
            self.stop()
            raise WorkerDied("The worker process ended unexpectedly, perhaps for lack of memory. Try again.")
        outcome, value, stamps = reply
        files.depend_on(stamps)
        if outcome == "cancelled":
            raise Cancelled
        if outcome == "raised":
            raise value
        result: T = value
        return result

    def cancel(self) -> None:
        """From any thread: the running job raises Cancelled at its next progress report, and so tidies up."""
        self._send(None)

    def hang_up(self) -> None:
        """From any thread: the child cancels its job and ends."""
        process = self._process
        if process and process.stdin:
            with contextlib.suppress(OSError):
                process.stdin.close()

    def stop(self, after: float = 0) -> None:
        """From any thread: kill the child, unless it ends within `after` seconds."""
        if process := self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(after)
            process.kill()
            process.wait()
            self.hang_up()
            self._process = None
            atexit.unregister(self.stop)

    def _send(self, message: object) -> None:
        process = self._process
        if process and process.stdin:
            # A dead child is reported by the end of its output.
            with self._sending, contextlib.suppress(OSError, ValueError):
                pickle.dump(message, process.stdin)
                process.stdin.flush()


def _relay(output: IO[bytes], replies: "queue.SimpleQueue[tuple[Any, ...]]") -> None:
    with output, contextlib.suppress(Exception):
        while True:
            replies.put(pickle.load(output))  # Our own child's messages, never a user's file.
    replies.put(("ended",))
