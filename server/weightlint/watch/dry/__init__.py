"""A dry run: the program goes as far as its first use of a model, without weights, a GPU or lasting writes."""

import os

from ..facts import Settings
from . import frameworks, native_writers, trackers
from .disk import Disk


def prepare(settings: Settings) -> None:
    """What must hold from the program's first line, whether or not it imports torch."""
    if os.environ.get("RANK", "0") not in ("0", "-1") and "TORCHELASTIC_RUN_ID" in os.environ:
        os._exit(0)  # Rank 0 stands in for the others.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # A launcher or a shell script may have set it again.
    Disk(settings["scratch"]).install()
    native_writers.install()
    trackers.install()
    frameworks.install()
