"""`weightlint run` puts this folder on PYTHONPATH, so that each Python of the command starts a watcher."""

import importlib
import importlib.util
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
#: Not `weightlint.watch`: the program may have a weightlint of its own, or none.
_PACKAGE = "_weightlint_watch"


def _start_watcher() -> None:
    source = os.path.join(os.path.dirname(_FOLDER), "__init__.py")
    spec = importlib.util.spec_from_file_location(_PACKAGE, source)
    assert spec
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(_PACKAGE + ".start").start()


def _run_their_sitecustomize() -> None:
    ours = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = ours


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
try:
    _start_watcher()
finally:
    _run_their_sitecustomize()
