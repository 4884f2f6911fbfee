"""The cache of results, progress, and the worker processes."""

import atexit
import gc


def collect_less_often() -> None:
    """For our own processes: walking a large checkpoint's live tuples would take a third of the time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # The collections at exit would be a sixth of a listing.
