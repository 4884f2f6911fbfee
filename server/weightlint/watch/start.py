"""The start of a watched Python. It does next to nothing until the program imports torch."""

import json
import os
from collections.abc import Callable
from functools import partial
from types import ModuleType

from . import channel, libraries
from .facts import VARIABLE, Deliver, Settings
from .patching import expect, when_imported

#: From this release on, a storage keeps the attributes that are set on it.
_OLDEST_TORCH = (2, 3)


def start() -> None:
    if VARIABLE not in os.environ:
        return
    settings: Settings = json.loads(os.environ[VARIABLE])
    deliver = partial(channel.send, settings["address"])
    for module in libraries.ALL:
        expect(module)
    if settings["scratch"]:
        from . import dry

        install = dry.prepare(settings["scratch"], deliver)
    else:
        install = partial(_install_watcher, deliver)
    when_imported("torch", partial(_watch_torch, install, deliver))
    # Its functions may be imported by name before torch is.
    when_imported("safetensors", _watch_safetensors)


def _install_watcher(deliver: Deliver) -> None:
    from .watcher import Watcher

    Watcher(deliver).install()


def _watch_safetensors(safetensors: ModuleType) -> None:
    from .opened import SafeOpen

    SafeOpen.install(safetensors)


def _watch_torch(install: Callable[[], None], deliver: Deliver, torch: ModuleType) -> None:
    try:
        if torch.__version__ < _OLDEST_TORCH:
            raise RuntimeError(f"it needs torch 2.3 or later, and this is {torch.__version__}")
        install()
    except Exception as error:
        deliver({"gave_up": str(error)})
