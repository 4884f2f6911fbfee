"""The far end of a Worker."""

import contextlib
import faulthandler
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
from typing import BinaryIO, NoReturn

from weightlint.records import Cancelled, WeightlintError
from weightlint.runtime import collect_less_often, files, progress
from weightlint.runtime.streams import take_standard_streams

_REPORT_EVERY = 0.1
_TIDY_SECONDS = 1.0
#: Python's own collections are made rare, and small jobs would leave hours of cycles between two of them.
_JOBS_BETWEEN_COLLECTIONS = 100


def serve() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group; the parent decides.
    collect_less_often()
    _Child(*take_standard_streams()).run()


class _Child:
    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests = requests
        self._replies = replies
        self._jobs: queue.SimpleQueue[tuple[bytes, float | None] | None] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._sending = threading.Lock()
        self._nowhere = os.open(os.devnull, os.O_WRONLY)
        self._reported = 0.0
        self._seconds = 0.0

    def run(self) -> NoReturn:
        threading.Thread(target=self._listen, daemon=True).start()
        for number, (job, seconds) in enumerate(iter(self._jobs.get, None), 1):
            if seconds is None:  # A preparation, which nobody waits for.
                _attempt(job)
                continue
            self._seconds = seconds
            self._arm_deadline()
            with files.recording() as stamps, progress.listening(self._report):
                outcome = _attempt(job)
            self._send(*outcome, stamps)
            faulthandler.cancel_dump_traceback_later()
            if number % _JOBS_BETWEEN_COLLECTIONS == 0:
                gc.collect()
        os._exit(0)

    def _listen(self) -> NoReturn:
        """The end of input means that the parent is gone, however it went."""
        with contextlib.suppress(Exception):
            while True:
                if request := pickle.load(self._requests):
                    self._cancelled.clear()
                    self._jobs.put(request)
                else:
                    self._cancelled.set()
        self._cancelled.set()
        self._jobs.put(None)
        time.sleep(_TIDY_SECONDS)
        os._exit(0)

    def _arm_deadline(self) -> None:
        # This timer needs no GIL, so it ends even an orphan that is stuck in one long C call.
        faulthandler.dump_traceback_later(self._seconds + _TIDY_SECONDS, file=self._nowhere, exit=True)

    def _report(self, title: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if (now := time.monotonic()) - self._reported >= _REPORT_EVERY:
            self._reported = now
            self._arm_deadline()
            self._send("progress", title, done, total)

    def _send(self, *message: object) -> None:
        content = pickle.dumps(message)
        with self._sending, contextlib.suppress(OSError):
            self._replies.write(content)
            self._replies.flush()


def _attempt(job: bytes) -> tuple[str, object]:
    try:
        return "returned", pickle.loads(job)()
    except Cancelled:
        return "cancelled", None
    except WeightlintError as error:
        return "raised", error
    except Exception as error:
        # A library's own exception may not unpickle in a parent that lacks the library.
        if os.environ.get("WEIGHTLINT_DEBUG"):
            sys.excepthook(*sys.exc_info())
        return "raised", WeightlintError.explaining(error)
