"""A dry run: the program goes as far as its first use of a model, without weights, a GPU or lasting writes."""

import os
from collections.abc import Callable
from functools import partial

from ..facts import Deliver
from . import frameworks, native_writers, trackers
from .disk import Disk
from .ending import Ending


def prepare(scratch: str, deliver: Deliver) -> Callable[[], None]:
    """Installs what must hold from the program's first line. The result installs the rest, once torch is imported."""
    if os.environ.get("RANK", "0") not in ("0", "-1") and "TORCHELASTIC_RUN_ID" in os.environ:
        os._exit(0)  # Rank 0 stands in for the others.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # A launcher or a shell script may have set it again.
    Disk(scratch).install()
    native_writers.install()
    trackers.install()
    frameworks.install()
    ending = Ending(deliver)
    ending.install()
    return partial(_install_watcher, deliver, ending)


def _install_watcher(deliver: Deliver, ending: Ending) -> None:
    from .watcher import DryWatcher

    DryWatcher(deliver, ending).install()
