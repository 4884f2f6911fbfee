"""How many cores this process may use."""

import os


def available() -> int:
    """A cluster's job is often pinned to a few cores of a large machine."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
