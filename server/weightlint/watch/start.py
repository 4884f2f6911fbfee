"""The start of a watched Python. It does next to nothing until the program imports torch."""

import json
import os
from functools import partial
from types import ModuleType

from . import channel, libraries
from .facts import VARIABLE, Settings
from .patching import expect, when_imported

#: From this release on, a storage keeps the attributes that are set on it.
_OLDEST_TORCH = (2, 3)


def start() -> None:
    if VARIABLE not in os.environ:
        return
    settings: Settings = json.loads(os.environ[VARIABLE])
    if settings["scratch"]:
        from . import dry

        dry.prepare(settings)
    for module in libraries.ALL:
        expect(module)
    when_imported("torch", partial(_watch_torch, settings))
    # Its functions may be imported by name before torch is.
    when_imported("safetensors", _watch_safetensors)


def _watch_safetensors(safetensors: ModuleType) -> None:
    from .opened import SafeOpen

    SafeOpen.install(safetensors)


def _watch_torch(settings: Settings, torch: ModuleType) -> None:
    deliver = partial(channel.send, settings["address"])
    try:
        if torch.__version__ < _OLDEST_TORCH:
            raise RuntimeError(f"it needs torch 2.3 or later, and this is {torch.__version__}")
        if settings["scratch"]:
            from .dry.watcher import DryWatcher

            DryWatcher(deliver).install()
        else:
            from .watcher import Watcher

            Watcher(deliver).install()
    except Exception as error:
        deliver({"gave_up": str(error)})
