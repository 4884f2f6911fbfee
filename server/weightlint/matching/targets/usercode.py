"""`file.py:callable`: the one place where weightlint runs the user's code, in a process made for it."""

import importlib.util
import os
import sys
import traceback
from operator import attrgetter
from types import ModuleType
from typing import Any

from weightlint.matching.comparison import Keys
from weightlint.matching.target import Target
from weightlint.matching.targets.hooks import with_hooks
from weightlint.matching.targets.models import describe
from weightlint.records import UsageError, WeightlintError
from weightlint.runtime import files
from weightlint.wording import listed, quoted


def build_from_code(script: str, name: str, keys: Keys) -> Target:
    """Runs the user's file as an import would, and calls its `name` with no arguments."""
    import torch

    files.stamp(script)
    sys.path[:0] = [os.path.dirname(os.path.abspath(script)), os.getcwd()]
    sys.argv = [script]
    try:
        made = _member(_imported(script), name)
        model = made if isinstance(made, torch.nn.Module) else made()
    except WeightlintError:
        raise
    except (Exception, SystemExit) as error:
        place = _place_of(error, script)
        raise WeightlintError(f"Building {quoted(name)} failed in {place}: {type(error).__name__}: {error}") from None
    if not isinstance(model, torch.nn.Module):
        raise UsageError(f"{quoted(name)} must give a `torch.nn.Module`, but gave a {quoted(type(model).__name__)}.")
    return with_hooks(describe(model), model, keys)


def _place_of(error: BaseException, script: str) -> str:
    """The last line of the script that the error passed through."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if os.path.exists(frame.filename) and os.path.samefile(frame.filename, script):
            return f"{script}, line {frame.lineno}"
    return script


def _imported(script: str) -> ModuleType:
    folder, file = os.path.split(os.path.abspath(script))
    parts = [os.path.splitext(file)[0]]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    sys.path.append(folder)
    if len(parts) > 1:  # A file inside a package may use relative imports.
        importlib.import_module(".".join(parts[:-1]))
    spec = importlib.util.spec_from_file_location(".".join(parts), script)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _member(module: ModuleType, name: str) -> Any:
    try:
        return attrgetter(name)(module)
    except AttributeError:
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        message = f"{quoted(module.__file__)} has no {quoted(name)}."
        if own:
            message += f" It defines {listed(map(quoted, own), 8)}."
        raise UsageError(message) from None
